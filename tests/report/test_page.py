import dataclasses
import re

import matplotlib
import pytest
from report.handmade import make_results
from report.reading import Page

from crossward.errors import Finding
from crossward.report.answer import answer
from crossward.report.page import embed, render
from crossward.report.palette import LOOKS


def test_the_answer_comes_first_then_the_evidence():
    results = make_results(findings=(Finding("constant", "age is constant at North."),))
    page = Page(render(results))
    sentences = answer(results)
    assert page.within("p")[1 : len(sentences) + 1] == sentences
    assert page.within("h2")[2:] == [
        "Findings to check",
        "Schemes compared",
        "Gain at each site",
        "What the models reveal",
        "Training, round by round",
        "The audit's attacks and controls",
        "Data by site",
        "Methods and limits",
    ]


def test_the_page_is_self_contained_and_reproducible():
    html = render(make_results())
    page = Page(html)
    assert page.values("content")[0].startswith("default-src 'none'")
    assert "http" not in html.replace("http-equiv", "")
    assert not page.values("src")
    ids = page.values("id")
    assert len(ids) == len(set(ids))
    assert {link.removeprefix("#") for link in page.values("xlink:href")} <= set(ids)
    assert html == render(make_results())


def test_odd_names_stay_literal_in_text_and_figures():
    names = ["<script>", "$x$", "_a", r"$\frac$", 'a"&b', "北京", "{{ 1 }}"]
    results = make_results(
        sites=dict.fromkeys(names, (200, None)),
        classes=names,
        outcome='"><script>',
        findings=(Finding("note", "<script> is constant."),),
    )
    page = Page(render(results))
    assert "script" not in {tag for tag, _ in page.elements}
    assert set(names) <= set(page.within("th"))
    assert set(names) <= set(page.within("text"))
    assert page.within("h1") == ['Predicting "><script> at 7 sites']


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"site_gains": {"South": "only one class"}}, "No estimate for South: only one class."),
        ({"gains": {"fedavg": "training diverged"}}, "[1] training diverged."),
        ({"sites": {"A": (None, None), "B": (90, None)}}, "suppressed"),
        ({"alone": False}, "the scheme alone was not run"),
        ({"gains": {}}, "no collaborative scheme was run"),
        ({"attacks": {}}, "No privacy audit was run"),
        ({"attacks": {("auditor", "new"): 0.6}}, "the observer auditor"),
        ({"folds": 1}, "how much retraining"),
        ({"rounds": 5}, "Loss on validation patients"),
        ({"rounds": 5, "learning_rate": 0.1, "weight_decay": 0}, "Loss on evaluation patients"),
    ],
)
def test_what_is_missing_or_different_is_explained(settings, expected):
    text = Page(render(make_results(**settings))).text
    assert expected in text
    assert not re.search(r"\b(nan|inf|safe|anonymous)\b|<NA>", text, re.IGNORECASE)


def test_sections_with_nothing_to_show_are_left_out():
    results = make_results(alone=False, attacks={})
    page = Page(render(dataclasses.replace(results, history=results.history[:0])))
    assert page.within("h2")[2:] == ["Schemes compared", "Data by site", "Methods and limits"]


def test_every_scheme_has_its_own_colour_and_marker():
    assert len({look.colour for look in LOOKS.values()}) == 12
    assert len({look.marker for look in LOOKS.values()}) == 12


def test_the_users_matplotlib_settings_are_ignored_and_kept():
    plain = render(make_results())
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}):
        assert render(make_results()) == plain
        assert matplotlib.rcParams["font.size"] == 30


def test_a_notebook_gets_the_page_in_a_sandbox():
    results = make_results()
    [(tag, attributes)] = Page(embed(results)).elements
    assert (tag, attributes["sandbox"]) == ("iframe", "")
    assert attributes["srcdoc"] == render(results)
