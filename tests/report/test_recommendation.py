import dataclasses
import io
import re
from dataclasses import replace

import pytest
from report.handmade import as_task, figure, make_results, said, utility, with_rows
from report.reading import Page
from rich.console import Console

from crossward.errors import Finding
from crossward.report.answer import answer
from crossward.report.page import render
from crossward.report.terminal import summary


def compared(results, **differences):
    rows = [
        {"scheme": "fedavg", "other": other, "metric": "auc", **figure(value, 0.02)}
        for other, value in differences.items()
    ]
    return with_rows(results, "comparisons", rows)


def with_attack_aucs(results, **aucs):
    privacy = results.privacy
    for scheme, auc in aucs.items():
        rows = (privacy["scheme"] == scheme) & (privacy["metric"] == "auc")
        privacy.loc[rows, ["value", "low", "high"]] = auc, auc - 0.02, auc + 0.02
    return results


@pytest.mark.parametrize(
    ("half_width", "phrase"),
    [(0.01, "Nothing here justifies collaborating"), (0.05, "The study is too small to tell")],
)
def test_no_difference_is_either_no_gain_or_too_few_patients(half_width, phrase):
    assert phrase in answer(make_results({"fedavg": 0.0}, half_width=half_width))[0]


def test_a_site_that_gains_is_not_told_that_nothing_justifies_it():
    results = make_results({"fedavg": 0.0}, half_width=0.01, site_gains={"South": 0.1})
    assert answer(results)[0].endswith("though some sites gain.")


def test_a_negligible_error_is_relative_to_the_error_alone():
    results = as_task(make_results({"fedavg": 0.0}, half_width=0.015), "regression")
    assert "too small to tell" in answer(results)[0]
    results.utility[["value", "low", "high"]] *= 1000
    assert "too small to tell" in answer(results)[0]
    narrow = as_task(make_results({"fedavg": 0.0}, half_width=0.005), "regression")
    assert "under 2.0% of the RMSE" in answer(narrow)[0]


def test_a_clear_gain_is_recommended_over_a_higher_one_that_could_be_chance():
    results = make_results({"cyclic": 0.07, "fedavg": 0.06})
    rows = (results.utility["scheme"] == "cyclic") & (results.utility["metric"] == "auc_gain")
    results.utility.loc[rows, ["low", "high"]] = -0.03, 0.17
    assert answer(results)[0].startswith("Train together with fedavg")
    assert "best estimate" not in said(results)


def test_rivals_are_tested_allowing_for_every_pair():
    results = make_results({"fedavg": 0.09, "cyclic": 0.069, "ensemble": 0.04, "average": 0.03})
    assert (
        "fedavg cannot be told from cyclic; it clearly beats ensemble; it was not tested against "
        "average."
    ) in said(compared(results, cyclic=0.021, ensemble=0.05))


def test_the_least_leaky_of_the_tied_schemes_is_named():
    results = make_results({"fedavg": 0.09, "cyclic": 0.08, "ensemble": 0.01})
    results = compared(results, cyclic=0.01, ensemble=0.08)
    assert "lowest measured risk" not in said(results)
    results = with_attack_aucs(results, fedavg=0.7, cyclic=0.6, ensemble=0.5)
    assert (
        "cyclic has the lowest measured risk (highest attack AUC 0.600, against 0.700 for fedavg)."
    ) in said(results)
    close = said(with_attack_aucs(results, cyclic=0.69))
    assert "0.690, against 0.700 for fedavg, which could be chance" in close
    failed = dataclasses.replace(results, findings=(Finding("control-failed", "No.", "cyclic"),))
    assert "lowest measured risk" not in said(failed)


def test_a_private_rival_with_no_clear_gain_is_not_oversold():
    results = compared(make_results({"fedavg": 0.03, "cyclic": 0.015}), cyclic=0.015)
    assert "its own gain over training alone is not clear" in said(
        with_attack_aucs(results, fedavg=0.7)
    )


def test_a_feature_that_gives_the_outcome_away_stops_every_verdict():
    findings = (Finding("outcome-leak", "death_date gives it away."),)
    results = make_results(attacks={("outsider", "best"): 0.7}, findings=findings)
    terminal = io.StringIO()
    Console(file=terminal, width=300).print(summary(results))
    for text in (Page(render(results)).text, terminal.getvalue()):
        assert re.search("No recommendation.*--confirm", text)
        opening_and_tables = text.split("Methods and limits")[0]
        verdicts = (
            "Train together|clear gain|no clear diff|best estimate|found a leak|identifies \\d"
        )
        assert not re.search(verdicts, opening_and_tables)
    assert not Page(render(results)).within("strong")


def test_simulated_sites_get_no_advice_to_collaborate():
    results = make_results()
    sentences = answer(dataclasses.replace(results, plan=results.plan.changed(sites=2)))
    assert sentences[1].startswith("On this split, fedavg clearly beats")


def test_regression_prefers_the_lowest_error():
    results = as_task(make_results(), "regression")
    assert answer(results)[0].startswith("Train together with fedavg")
    for phrase in ("a mean RMSE of 0.440", "+0.060", "the value of disease", "gain at every site"):
        assert phrase in said(results)
    assert "than guessing" not in said(results)
    poor = with_rows(results, "utility", [utility("fedavg", "r2", 0.01)])
    assert "not clearly better than guessing each site's average" in said(poor)


def test_survival_is_judged_on_the_c_index_even_beside_an_auc():
    results = as_task(make_results(), "survival", time="months", horizon=60)
    results = with_rows(results, "utility", [utility("cyclic", "auc", 0.99)])
    assert "a mean C-index of 0.810" in said(results)
    assert "disease = yes, over months." in said(results)
    assert "by months = 60, weighted for censoring" in Page(render(results)).text


def test_a_site_that_gains_but_is_miscalibrated_is_told_so():
    rows = [
        utility("fedavg", "calibration_intercept", value, 0.2, scope, site)
        for scope, site, value in [
            ("site", "North", 0.21),
            ("site", "South", 0.9),
            ("mean", "", 0.5),
        ]
    ]
    results = with_rows(make_results(), "utility", rows)
    assert "clearly miscalibrated at South:" in said(results)
    assert re.search(
        r"South clear gain miscalibrated \+0\.060 \S+ to \S+ 0\.900", Page(render(results)).text
    )


def test_a_gain_over_a_noised_alone_says_so():
    assert "alone is trained with differential privacy too" in said(make_results(epsilon=3))
    assert said(make_results(epsilon=3)).startswith("If the sites' own models would need")
    assert "differential" not in said(make_results())


def test_a_scheme_that_fits_worse_than_guessing_is_not_recommended():
    def with_unfit(*schemes):
        results = make_results(gains={"fedavg": 0.08, "cyclic": 0.06})
        kept = results.utility.query("scope != 'overall'")
        rows = [utility(scheme, "log_loss", 0.8, scope="overall") for scheme in schemes]
        return said(with_rows(replace(results, utility=kept), "utility", rows))

    assert with_unfit("fedavg").startswith("Train together with cyclic")
    assert with_unfit("fedavg", "cyclic").startswith("No scheme can be recommended as trained")


def test_a_gain_over_an_untuned_alone_says_so():
    assert "the gain is inflated" in said(make_results(rounds=3))
    assert "inflated" not in said(make_results())


def test_among_many_sites_the_answer_counts_those_without_a_verdict():
    sites = {f"S{n}": (200, [80, 9, 195][n % 3]) for n in range(36)}
    assert "a clear gain at 12 sites; no verdict at 24 sites." in said(make_results(sites=sites))
