import math
import re

import pytest
from report.handmade import as_task, figure, make_results, risk, utility, with_rows
from report.reading import Page

from crossward.report.page import render

HOSTILE = ["<script>", "=1+1", "$x$"]


def text_of(results):
    return Page(render(results)).text


def term(name, estimate, **more):
    ends = {"low": estimate - 0.0001, "high": estimate + 0.0001}
    ratios = {f"ratio_{end}": math.exp(value) for end, value in ends.items()}
    fit = {"estimate": estimate, "ratio": math.exp(estimate), "p_value": 1e-9, "note": ""}
    return {"term": name, **fit, **ends, **ratios, **more}


def described(site, feature, statistic, value, level=""):
    return {
        "site": site,
        "feature": feature,
        "level": level,
        "statistic": statistic,
        "value": value,
    }


def everything(name):
    """Every optional table, with `name` wherever the user's words can appear."""
    results = make_results(sites={name: (300, 120), "B": (200, 80)}, outcome=name)
    results = as_task(results, "survival", time=name, horizon=5)
    metric, group = {"metric": "c_index", **figure(0.7, 0.01)}, f"{name} = {name}"
    scopes = [("subgroup", group), ("unseen_site", name), ("unseen_mean", "")]
    setting = {"local_epochs": 2, "batch_size": 16, "overfitting": 0.04, "rounds": 7}
    tables = {
        "utility": [utility("fedavg", "c_index", 0.7, 0.01, *scope) for scope in scopes],
        "privacy": [risk("fedavg", "outsider", "loss", "auc", 0.6, 0.01, "subgroup", group)],
        "roc": [{"scheme": "fedavg", "observer": name, "fpr": r, "tpr": r} for r in (0.01, 1)],
        "flow": [{"site": name, "read": None, "filtered": 0, "no_outcome": None, "used": 300}],
        "profile": [described(name, name, "share", 0.25, name)],
        "calibration": [
            {"scheme": "fedavg", "predicted": 0.2, "observed": 0.3, **figure(0.3, 0.1)}
        ],
        "decisions": [
            {"scheme": scheme, "threshold": 0.1, "net_benefit": 0.2}
            for scheme in ("fedavg", "treat all")
        ],
        "coefficients": [term(name, 0.5, hazards_p_value=0.04)],
        "sweep": [{**setting, **metric, "bytes_sent": 2_500_000}],
        "learning": [{"fraction": fraction, **metric} for fraction in (0.5, 1)],
    }
    for table, rows in tables.items():
        results = with_rows(results, table, rows)
    return results


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_names_stay_text_in_every_table_and_figure(name):
    page, plain = Page(render(everything(name))), Page(render(everything("Qqq")))
    assert [tag for tag, _ in page.elements if tag not in ("path", "g", "use", "text")] == [
        tag for tag, _ in plain.elements if tag not in ("path", "g", "use", "text")
    ]
    assert page.within("th") == [text.replace("Qqq", name) for text in plain.within("th")]
    assert page.text.count(name) == plain.text.count("Qqq") > 15
    assert name in page.within("text")


def test_every_table_gets_its_section():
    page = Page(render(everything("A")))
    assert {
        "What more patients are worth",
        "Calibration and decisions",
        "Subgroups",
        "A hospital that joins later",
        "Coefficients",
        "Local epochs and batch size",
    } <= set(page.within("h2"))
    assert {link[1:] for link in page.values("href") if link[0] == "#"} <= set(page.values("id"))
    assert "2 16 0.700 0.690 to 0.710 +0.040 7 2.5 MB" in page.text
    assert re.search(r"Hazard ratio .* A 0\.5 .* 1\.64872 .* < 0\.001 0\.040", page.text)
    assert "For the authors to add" in page.within("dt")
    assert not re.search(r"\b(nan|inf|None)\b|<NA>", page.text)


def test_a_ratio_for_a_small_unit_is_not_rounded_to_one():
    text = text_of(with_rows(make_results(), "coefficients", [term("cholesterol", 0.0004)]))
    assert "Odds ratio" in text
    assert "1.00040 1.00030 to 1.00050" in text
    assert "not the saved model's weights" in text


def test_regression_has_no_ratio():
    results = with_rows(as_task(make_results(), "regression"), "coefficients", [term("age", 2.0)])
    assert not [name for name in Page(render(results)).within("th") if "ratio" in name]
    assert "Linear regression" in text_of(results)


def test_many_sites_and_features_are_capped_with_a_pointer():
    sites = {f"S{n:02}": (100 + n, 40) for n in range(36)}
    rows = [described(site, f"f{n}", "mean", n) for site in sites for n in range(450)]
    page = Page(render(with_rows(make_results({}, sites=sites, attacks={}), "profile", rows)))
    assert "Feature S30 S31 S32 S33 S34 S35 f0" in page.text
    assert "the first 40 of 450 rows; profile.csv holds them all" in page.text
    assert "f40" not in page.within("th")


def test_a_suppressed_share_is_not_shown_as_zero():
    rows = [described("North", "age", "missing", math.nan), described("South", "age", "missing", 0)]
    text = text_of(with_rows(make_results(), "profile", rows))
    assert "age is missing \N{EN DASH} [1] 0.0% [1] suppressed" in text


def test_a_private_study_claims_no_tuning():
    text = text_of(make_results(epsilon=3))
    assert "nothing is tuned" in text
    assert "validation patients" not in text
