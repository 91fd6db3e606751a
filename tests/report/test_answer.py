import dataclasses

import numpy as np
from report.handmade import make_results, said

from crossward.errors import Finding
from crossward.report.answer import answer
from crossward.report.comparison import Comparison, Verdict


def test_a_clear_gain_names_the_scheme_its_figures_and_the_event():
    sentences = answer(make_results())
    assert sentences[0].startswith("Train together with fedavg: it clearly beats training alone")
    assert "has the best estimate: a mean AUC of 0.810" in sentences[1]
    assert "+0.060 (95% interval +0.040 to +0.080)" in sentences[1]
    assert "a clear gain at every site" in sentences[2]
    assert "The event predicted is disease = yes. The primary metric is the AUC" in " ".join(
        sentences
    )


def test_pooled_is_never_the_way_to_collaborate():
    sentences = answer(make_results({"pooled": 0.2, "fedavg": 0.01}))
    assert sentences[0].startswith("There is no clear difference")
    assert "0.950 for pooling all records in one place" in sentences[1]
    assert "no collaborative scheme was run" in answer(make_results({"pooled": 0.2}))[0]


def test_a_loss_is_called_a_loss():
    sentences = answer(make_results({"fedavg": -0.06}))
    assert "fedavg is clearly worse than training alone" in sentences[0]
    assert "a clear loss at every site" in " ".join(sentences)
    mixed = said(make_results({"fedavg": 0.0, "transfer": -0.06}))
    assert mixed.startswith("No collaborative scheme clearly beats")
    assert "transfer is clearly worse" in mixed


def test_more_schemes_and_sites_need_more_evidence():
    one = Comparison(make_results({"fedavg": 0.021}))
    assert one.verdict("fedavg") is Verdict.GAIN
    assert one.verdict("fedavg", "North") is Verdict.UNCLEAR
    many = said(make_results({"fedavg": 0.021, "cyclic": 0.0, "ensemble": 0.0}))
    assert many.startswith("There is no clear difference")
    assert "could be chance, given how many schemes" in many


def test_noise_names_a_winner_in_under_one_study_in_twenty():
    results = make_results(dict.fromkeys(["fedavg", "cyclic", "ensemble", "average"], 0.0))
    utility = results.utility[results.utility["metric"].isin(["auc", "auc_gain"])]
    is_gain, random = utility["metric"] == "auc_gain", np.random.default_rng(0)
    winners = 0
    for _ in range(300):
        noise = random.normal(0, 0.02 / 1.96, len(utility)) * is_gain
        noisy = utility.assign(**{end: utility[end] + noise for end in ("value", "low", "high")})
        comparison = Comparison(dataclasses.replace(results, utility=noisy))
        winners += any(comparison.verdict(scheme) is Verdict.GAIN for scheme in comparison.ranked)
    assert 0 < winners <= 15


def test_an_interval_of_no_width_is_no_evidence():
    assert said(make_results(half_width=0)).startswith("There is no clear difference")


def test_sites_gain_lose_or_get_no_verdict():
    sites = dict.fromkeys("ABC", (200, 80))
    sites |= {"D": (200, 9), "E": (200, 191), "F": (200, None), "G": (50, 0), "H": (20, 10)}
    site_gains = {"B": -0.1, "C": 0.0, "G": "only one class"}
    assert answer(make_results(sites=sites, site_gains=site_gains))[2] == (
        "Site by site, fedavg against training alone shows a clear gain at A and H; "
        "a clear loss at B; no clear difference at C; "
        "no verdict at D (under 10 events evaluated); "
        "no verdict at E (under 10 non-events evaluated); "
        "no verdict at F (counts too small to show); no verdict at G (only one class)."
    )


def test_multiclass_sites_need_no_event_count():
    text = said(make_results(classes=("a", "b", "c"), sites={"A": (200, None), "B": (19, None)}))
    assert "a clear gain at A; no verdict at B (under 20 patients evaluated)" in text
    assert "disease, which has 3 classes" in text


def test_log_loss_stands_in_for_auc_and_lower_is_better():
    results = make_results()
    results.utility.loc[results.utility["metric"].str.startswith("auc"), "value"] = np.nan
    assert "the best estimate: a mean log loss of 0.440" in said(results)
    assert "fedavg: it clearly beats" in said(results)


def test_a_model_no_better_than_guessing_is_pointed_out():
    assert "not clearly better than guessing" in said(make_results({"fedavg": -0.24}))
    assert "than guessing" not in said(make_results())


def test_without_alone_there_is_no_verdict():
    text = said(make_results(alone=False))
    assert text.startswith("This study cannot say")
    assert "has the best estimate" in text
    assert "Its gain" not in text


def test_simulated_sites_are_the_first_thing_said():
    results = make_results()
    simulated = dataclasses.replace(results, plan=results.plan.changed(sites=2))
    assert "does not estimate the gain from real partners" in answer(simulated)[0]
    assert "simulated" not in said(results)


def test_a_diverged_scheme_gives_its_reason_and_is_not_called_private():
    findings = (Finding("diverged", "fedavg diverged."),)
    text = said(make_results({"fedavg": "training diverged"}, findings=findings))
    assert text.startswith("This study cannot say")
    assert "There is no mean AUC for fedavg: training diverged." in text
    assert "A failed model can look private" in text


def test_sites_left_out_of_the_mean_are_named():
    assert "The means leave out South" in said(make_results(site_gains={"South": "one class"}))
    assert "leave out" not in said(make_results())


def test_a_mean_that_rests_on_few_events_needs_more_evidence():
    gains = {"fedavg": 0.025, "cyclic": 0.0, "ensemble": 0.0}
    assert Comparison(make_results(gains)).verdict("fedavg") is Verdict.GAIN
    rare = make_results(gains, sites={"North": (300, 6), "South": (200, 80)})
    assert Comparison(rare).verdict("fedavg") is Verdict.UNCLEAR


def test_a_leader_with_worse_probabilities_gets_a_warning():
    results = make_results()
    assert "calibration" not in said(results)
    rows = results.utility["metric"] == "log_loss_gain"
    results.utility.loc[rows, ["value", "low", "high"]] -= 0.1
    assert "probabilities from fedavg appear to fit worse" in said(results)


def test_a_diverged_scheme_with_ordinary_figures_gets_no_verdict():
    text = said(make_results(findings=(Finding("diverged", "It diverged.", "fedavg"),)))
    assert text.startswith("There is no clear difference")
    assert "round the sites repeatedly), the mean AUC is 0.760" in text
    assert "Training diverged in fedavg" in text


def test_beating_a_diverged_alone_is_no_gain():
    text = said(make_results(findings=(Finding("diverged", "It diverged.", "alone"),)))
    assert text.startswith("This study cannot say")
    assert "clear gain" not in text
    assert "+0.060" not in text


def test_a_numbered_site_does_not_read_as_a_count():
    results = make_results(sites=dict.fromkeys("23", (200, 80)), site_gains={"3": 0.0})
    assert "a clear gain at site 2; no clear difference at site 3." in said(results)
