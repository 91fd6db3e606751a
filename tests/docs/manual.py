"""The README and docs/, parsed: their examples, tables, links and headings."""

import re
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import typer
from markdown_it import MarkdownIt

from crossward.cli.commands import app

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}

_LANGUAGES = {"": "sh", "bash": "sh", "shell": "sh"}
_COMMAND = re.compile(r"(crossward|make|pip|python3?|pytest|dask|git) \S")
_PLACEHOLDER = re.compile(r"(?<!\S)\[?[A-Z]{3,}\b(?!=)|\.\.\.|\[options\]")


@dataclass(frozen=True)
class Example:
    """One shell command, or one block in another language."""

    language: str
    text: str

    @property
    def words(self):
        return shlex.split(self.text)

    @property
    def is_synopsis(self):
        """Whether it is quoted in prose, as a command's name or with placeholders."""
        return self.language == "inline" and (
            self.text in commands() or self.text == "pip install" or _PLACEHOLDER.search(self.text)
        )


@cache
def commands():
    """Every command and group, by its full name."""

    def walk(name, command):
        yield name, command
        for word, child in getattr(command, "commands", {}).items():
            yield from walk(f"{name} {word}", child)

    return dict(walk("crossward", typer.main.get_command(app)))


def options(command):
    names = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
    return {name for name in names if name.startswith("--")} | {"--help"}


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


@cache
def tokens(page):
    blocks = MarkdownIt().enable("table").parse(PAGES[page].read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def spans(page):
    return [token.content for token in tokens(page) if token.type == "code_inline"]


def examples(page):
    """In the order of the page. A command inside a sentence or a table is `inline`."""
    for token in tokens(page):
        if token.type == "code_inline" and _COMMAND.match(token.content):
            yield Example("inline", token.content)
        elif token.type in ("fence", "code_block"):
            language = _LANGUAGES.get(token.info, token.info)
            if language != "sh":
                yield Example(language, token.content)
                continue
            for line in re.sub(r"\s*\\\n\s*", " ", token.content).splitlines():
                if command := re.sub(r"(^|\s+)# .*", "", line):
                    yield Example("sh", command)


def shell_commands(program):
    """Every distinct runnable command of one program, on any page."""
    found = (example for page in PAGES for example in examples(page))
    runnable = (e for e in found if e.language in ("sh", "inline") and not e.is_synopsis)
    return list(dict.fromkeys(e.text for e in runnable if e.words[0] == program))


def links(page):
    kinds = {"link_open": "href", "image": "src"}
    return [token.attrs[kinds[token.type]] for token in tokens(page) if token.type in kinds]


def anchors(page):
    """As GitHub makes them."""
    own = tokens(page)
    titles = [own[n + 1].content for n, token in enumerate(own) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def rows(page, heading):
    """The cells' Markdown, for the rows of every table whose first column has that heading."""
    tables, inside = [], False
    for token in tokens(page):
        if token.type == "table_open":
            tables.append([])
        elif token.type in ("tr_open", "tr_close"):
            if inside := token.type == "tr_open":
                tables[-1].append([])
        elif token.type == "inline" and inside:
            tables[-1][-1].append(token.content)
    return [row for head, *body in tables if head[0] == heading for row in body]


def quoted(text):
    return re.findall(r"`([^`]+)`", text)
