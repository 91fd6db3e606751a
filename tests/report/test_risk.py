import math
import re

import numpy as np
import pytest
from report.handmade import figure, make_results, risk, said, with_rows
from report.reading import Page

from crossward.errors import Finding
from crossward.report.answer import answer
from crossward.report.page import render

LEAKY = {("outsider", "best"): 0.7}


def private(results):
    rows = [
        risk(scheme, "any", "ceiling", metric, value)
        for scheme in ("alone", "fedavg")
        for metric, value in [("epsilon", 2.991), ("tpr_at_1pct_fpr", 0.0531)]
    ]
    return with_rows(results, "privacy", rows)


def test_no_audit_means_unknown_risk():
    assert "No privacy audit was run" in answer(make_results(attacks={}))[-1]


@pytest.mark.parametrize(("auc", "phrase"), [(0.505, "found no clear leak"), (0.7, "found a leak")])
def test_the_audit_states_its_finding_and_its_limits(auc, phrase):
    results = make_results(attacks={("outsider", "loss"): 0.5, ("outsider", "shokri"): auc})
    assert f"{phrase} (attack AUC {auc:.3f}" in said(results)
    assert "half the data" in said(results)
    text = Page(render(results)).text
    for limit in ("from below", "model inversion", "property inference"):
        assert limit in text
    assert not re.search(r"safe|anonym", text, re.IGNORECASE)


def test_a_board_reads_the_outsider_then_the_worst_observer_inside():
    aucs = {"outsider": 0.65, "insider": 0.7, "coalition": 0.9, "server": 0.9}
    attacks = {("outsider", "lira"): 0.66, **{(who, "best"): auc for who, auc in aucs.items()}}
    outside, inside, _ = answer(make_results(attacks=attacks))[-3:]
    assert outside.startswith(
        "With fedavg, at one false accusation in 100, an outsider who holds the released model "
        "identifies 7.0 in 100 training patients (95% interval 6.5 to 7.5); chance is 1."
    )
    assert "AUC 0.650" in outside
    assert "a coalition of all sites but one or the coordinating server" in inside
    assert "AUC 0.900" in inside


def test_a_small_study_is_described_at_ten_percent():
    results = make_results(attacks=LEAKY)
    rates = results.privacy["metric"] == "tpr_at_1pct_fpr"
    results.privacy.loc[rates, ["value", "note"]] = np.nan, "too few patients"
    assert "was not measured: too few patients." in said(results)
    coarse = [risk("fedavg", "outsider", "best", "tpr_at_10pct_fpr", 0.25, 0.02)]
    text = said(with_rows(results, "privacy", coarse))
    assert re.search(r"accusation in 10, .* identifies 25\.0 in 100 .*; chance is 10\.", text)


def test_controls_and_ceilings_are_never_attacks():
    results = make_results(epsilon=3)
    controls = [risk("fedavg", "control", "positive", "auc", 0.987, 0.01)]
    results = private(with_rows(results, "privacy", controls))
    assert "0.987" not in said(results)
    assert "found a leak" not in said(results)
    text = Page(render(results)).text
    assert text.count("0.987 ") == 1
    assert not {"Control", "Any"} & set(Page(render(results)).within("th"))


def test_a_failed_control_means_no_verdict_on_risk():
    findings = (Finding("control-failed", "It failed.", "fedavg"),)
    text = said(make_results(attacks=LEAKY, findings=findings))
    assert "no verdict on what fedavg reveals: the audit's controls failed." in text
    assert "identifies" not in text


def test_a_guarantee_is_rounded_up_and_needs_no_audit():
    results = private(make_results(attacks={}, epsilon=3))
    assert "epsilon 3 (delta 1e-05)" in said(results)
    assert "more than 5.4 in 100" in said(results)
    assert "No privacy audit was run" in said(results)
    text = Page(render(results)).text
    for term in ("5.99 for all 2", "not noised", "taken as public", "miscalibrate"):
        assert term in text


def test_a_broken_guarantee_is_not_promised():
    findings = (Finding("guarantee-broken", "It broke.", "fedavg"),)
    text = said(private(make_results(epsilon=3, findings=findings)))
    assert "Do not rely on the guarantee" in text
    assert "limits what" not in text


def test_the_epsilon_curve_runs_from_strict_to_none():
    rows = [
        {"epsilon": e, "scheme": "fedavg", "observer": who, "metric": m, **figure(value, 0.001)}
        for e, auc, tpr in [(3, 0.7, 0.02), (math.inf, 0.8, 0.09), (1, 0.6, 0.01)]
        for who, m, value in [(None, "auc", auc), ("outsider", "tpr_at_1pct_fpr", tpr)]
    ]
    text = Page(render(with_rows(make_results(), "tradeoff", rows))).text
    assert re.search(r"1 0\.600 .* 1\.0% .* 3 0\.700 .* 2\.0% .* no noise 0\.800 .* 9\.0%", text)


def test_the_holder_of_an_ensemble_is_an_insider():
    assert "so is an insider" in said(make_results({"ensemble": 0.06}))
    assert "so is an insider" not in said(make_results())


def test_an_audit_of_the_released_model_says_so():
    results = make_results(audit_released=True)
    assert "The audit is of the released model itself." in said(results)
    assert "half the data" not in render(results)


def test_a_leak_in_one_group_is_not_hidden_by_the_whole():
    results = make_results()
    rows = results.privacy["group"].isin(["South", "yes"]) & (results.privacy["metric"] == "auc")
    results.privacy.loc[rows, ["value", "low", "high"]] += 0.2
    most = risk("fedavg", "outsider", "loss", "auc", 0.8, 0.02, "subgroup", "most exposed tenth")
    assert "a leak at South, for disease = yes and in the most exposed tenth of patients." in said(
        with_rows(results, "privacy", [most])
    )


def test_a_leak_is_slight_only_when_every_figure_says_so():
    results = make_results(attacks={("outsider", "loss"): 0.525})
    assert "a leak, slight on average" in said(results)
    rates = results.privacy["metric"] == "tpr_at_1pct_fpr"
    results.privacy.loc[rates, ["value", "low", "high"]] += 0.05
    assert "found a leak (attack AUC" in said(results)


def test_precision_is_given_at_the_plans_prior():
    rows = [risk("fedavg", "outsider", "best", "precision_at_prior", 0.64, 0.01)]
    text = Page(render(with_rows(make_results(attacks=LEAKY, prior=0.2), "privacy", rows))).text
    assert re.search(r"Suppose that 20 in 100 .* 64\.0% \(95% interval 63\.0% to 65\.0%\)", text)


def test_an_attack_that_outscores_best_is_not_hidden():
    attacks = {("outsider", "rmia"): 0.57, ("outsider", "best"): 0.51}
    assert "rmia attack by itself scored higher (AUC 0.570)" in said(make_results(attacks=attacks))
    attacks["outsider", "best"] = 0.56
    assert "scored higher" not in said(make_results(attacks=attacks))


def test_only_the_figures_that_beat_chance_are_bold():
    bold = Page(render(make_results(attacks={("outsider", "best"): 0.55}))).within("strong")
    assert "0.550" in bold
    assert "1.0%" not in bold
