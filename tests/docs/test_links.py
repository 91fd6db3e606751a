import re

import pytest
from docs.manual import PAGES, ROOT, anchors, commands, flags_in, links, options, spans

SOURCE = ROOT / "src/crossward"
OTHER_PROGRAMS_FLAGS = {"--nthreads", "--dashboard-address", "--no-dashboard"}


@pytest.mark.parametrize("page", PAGES)
def test_no_link_is_dead(page):
    dead = []
    for link in links(page):
        if not link.startswith("https://"):
            path, _, anchor = link.partition("#")
            target = PAGES[page].parent / path if path else PAGES[page]
            if not target.exists() or (anchor and anchor not in anchors(target.name)):
                dead.append(link)
    assert not dead


def test_the_readme_links_to_every_page():
    linked = {link.partition("#")[0] for link in links("README.md")}
    assert not {f"docs/{page}" for page in PAGES if page != "README.md"} - linked


def test_pages_that_the_source_cites_exist():
    text = "".join(path.read_text(encoding="utf-8") for path in SOURCE.rglob("*.py"))
    assert set(re.findall(r"docs/([\w-]+\.md)", text)) <= set(PAGES)


@pytest.mark.parametrize("page", PAGES)
def test_options_named_in_prose_exist(page):
    known = OTHER_PROGRAMS_FLAGS.union(*map(options, commands().values()))
    assert flags_in(" ".join(span for span in spans(page) if span.startswith("--"))) <= known


def test_the_architectures_paths_exist_and_cover_every_package():
    paths = [span for span in spans("architecture.md") if re.fullmatch(r"[\w/]+(/|\.py)", span)]
    assert not [path for path in paths if not ((SOURCE / path).exists() or (ROOT / path).exists())]
    assert {f"{path.parent.name}/" for path in SOURCE.glob("*/__init__.py")} <= set(paths)
