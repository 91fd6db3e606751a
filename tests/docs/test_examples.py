"""Every example in the README and docs/, taken from the Markdown and run.

`conftest.py` and `samples.py` say how they are shortened.
"""

import re
import subprocess

import pytest
from docs.manual import PAGES, ROOT, Example, examples, quoted, rows, shell_commands
from docs.reader import ClusterReader, ConsortiumReader, Reader, TutorialReader, check_syntax

NOT_RUN = {
    r"make test(-slow)?|pytest .*": "it is this suite",
    r"make lint": ".ci/run runs it",
    r"make bench.*": "it takes many minutes; tests/benchmarks runs the comparison with peers",
}
INSTALLS = r"make demo|pip .*"
"""Run by tests/install, in environments of their own."""

READERS = {"cluster.md": ClusterReader, "consortium.md": ConsortiumReader}
SLOW = {"cluster.md", "consortium.md", "paper.md", "images.md", "export.md"}


def to_run(page):
    elsewhere = "|".join([*NOT_RUN, INSTALLS])
    return [e for e in examples(page) if not (e.is_synopsis or re.fullmatch(elsewhere, e.text))]


def follow(page, reader):
    with reader:
        for example in to_run(page):
            print(example.text)
            reader.follow(example)


@pytest.mark.parametrize(
    "page",
    [pytest.param(p, marks=[pytest.mark.slow] * (p in SLOW)) for p in PAGES if to_run(p)],
)
def test_every_example_succeeds(page, shortened):
    follow(page, READERS.get(page, Reader)())


@pytest.mark.slow
def test_the_tutorial_in_full_prints_what_it_shows(empty_folder):
    follow("tutorial.md", TutorialReader())
    assert (empty_folder / "results/report.html").is_file()


@pytest.mark.slow
@pytest.mark.parametrize("option", [quoted(row[1])[0] for row in rows("study.md", "Question")])
def test_each_further_question_can_be_asked(option, shortened, empty_folder):
    study = "crossward study patients.csv --outcome died --site hospital --out out"
    with Reader() as reader:
        reader.follow(Example("sh", f"{study} {option}"))
    assert (empty_folder / "out/report.html").is_file()


def test_commands_that_are_only_described_exist():
    described = [e.text for page in PAGES for e in examples(page) if e.is_synopsis]
    own = [line for line in described if line.startswith("crossward")]
    assert own
    for line in own:
        check_syntax(line)


@pytest.mark.parametrize("line", shell_commands("make"))
def test_make_knows_the_target(line):
    dry = subprocess.run(f"{line} --dry-run", shell=True, cwd=ROOT, capture_output=True, text=True)
    assert dry.returncode == 0, dry.stderr


@pytest.mark.parametrize("line", shell_commands("pytest"))
def test_the_tests_that_a_page_cites_exist(line):
    paths = [word.partition("::")[0] for word in line.split() if word.startswith("tests")]
    assert paths and all((ROOT / path).exists() for path in paths)


@pytest.mark.parametrize(
    "example",
    [
        Example("sh", "crossward study patients.csv --outcome dead --site hospital --out out"),
        Example("sh", "false"),
        Example("toml", "round = 3"),
        Example("python", "import crossward; crossward.studies"),
        Example("text", "crossward demo"),
        Example("ruby", "puts 1"),
    ],
    ids=lambda example: example.language,
)
def test_a_wrong_example_fails(example, shortened):
    with pytest.raises((AssertionError, AttributeError, ValueError)), Reader() as reader:
        reader.follow(example)
