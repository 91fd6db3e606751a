import numpy as np
import pytest
from audit.simulated import coins, figures
from scipy.stats import norm
from sklearn.metrics import precision_score, recall_score, roc_auc_score, roc_curve

from crossward.audit.roc import FALSE_POSITIVE_RATES, curve, precision_at, score_bins
from crossward.protocol.audit import Risk
from crossward.site.attacks.tallying import Scored, loss_gap


@pytest.mark.parametrize(("step", "tolerance"), [(0.25, 1e-12), (1e-9, 0.003)])
def test_figures_agree_with_scikit_learn_exactly_on_ties_and_closely_without(step, tolerance):
    random = np.random.default_rng(0)
    member = coins(random, 2, 12_000)
    scores = np.round((random.normal(size=member.shape) + member - 0.7) / step) * step
    found, truth, flat = figures(scores, member, guesses=True), member.ravel(), scores.ravel()
    fpr, tpr, _ = roc_curve(truth, flat, drop_intermediate=False)
    expected = {metric: tpr[fpr <= rate].max() for metric, rate in FALSE_POSITIVE_RATES.items()}
    expected |= {"auc": roc_auc_score(truth, flat), "recall": recall_score(truth, flat > 0)}
    expected["precision"] = precision_score(truth, flat > 0)
    assert {m: risk.value for m, risk in found.items()} == pytest.approx(expected, abs=tolerance)
    points = curve(Scored(score_bins(scores), member, np.zeros(12_000, int), 1).histogram())
    assert len(points) > 10
    for point in points:
        assert np.abs(np.column_stack([fpr, tpr]) - point).max(1).min() < 1e-12


def test_a_constant_model_is_at_chance_with_a_value_or_a_reason_for_every_figure():
    member = coins(np.random.default_rng(0), 4, 1000)
    found = figures(np.zeros(member.shape), member, guesses=True)
    assert found["auc"].value == 0.5
    # The curve has no point between accusing nobody and accusing everybody.
    assert found["tpr_at_1pct_fpr"].value == 0
    assert found["precision"].note == "the attack called nobody a member"
    for risk in found.values():
        assert np.isfinite([risk.value, risk.low, risk.high]).all() != bool(risk.note)


def test_high_means_member():
    member = coins(np.random.default_rng(0), 4, 1000)
    found = figures(1.0 * member, member)
    assert found["auc"].value == found["tpr_at_1pct_fpr"].value == 1 > found["auc"].low
    assert figures(-1.0 * member, member)["auc"].value == 0


def test_many_runs_do_not_make_up_for_too_few_non_members():
    random = np.random.default_rng(0)
    member = coins(random, 64, 200)
    found = figures(random.normal(size=member.shape), member)
    assert found["tpr_at_10pct_fpr"].value == pytest.approx(0.1, abs=0.02)
    for metric, needed in (("tpr_at_1pct_fpr", "1,000"), ("tpr_at_0.1pct_fpr", "10,000")):
        assert np.isnan(found[metric].value) and f"needs {needed} non-" in found[metric].note


def test_a_small_group_is_empty_and_the_other_sizes_do_not_give_it_away():
    member = coins(np.random.default_rng(0), 4, 50)
    large, small = Scored(1 * member, member, 1 * (np.arange(50) < 3), 2).risks(False, min_cell=5)
    assert large[0].value == 1 and np.isnan(small[0].value)
    assert {risk.patients for risk in large + small} == {None}


def test_precision_at_a_prior_by_hand():
    found = precision_at(0.1, [Risk("tpr_at_1pct_fpr", 0.09, 0.01, 0.21, 1000)])
    assert (found.value, found.low, found.high) == pytest.approx((0.5, 0.1, 0.7))


def test_the_loss_gap_is_within_sites_and_skips_a_site_with_no_non_member():
    losses = np.array([[1.0, 3, 10, 14, 14, 50, 50]])
    member = np.array([[1, 0, 1, 0, 0, 1, 1]], dtype=bool)
    gap = loss_gap(losses, member, np.array([0, 0, 1, 1, 1, 2, 2]))
    assert gap.total / gap.patients == pytest.approx((2 * 2 + 3 * 4) / 5)


def coverage(trials, runs, patients, by_patient, by_run):
    """Training lifts a score by 1, and more for some patients and in some pairs of runs."""
    spread = np.sqrt(1 + by_patient**2 + by_run**2)
    truth = {"auc": norm.cdf(1 / np.hypot(1, spread))}
    truth |= {
        m: norm.cdf((1 + norm.ppf(rate)) / spread) for m, rate in FALSE_POSITIVE_RATES.items()
    }
    random, covered = np.random.default_rng(0), {}
    for _ in range(trials):
        member = coins(random, runs, patients)
        lift = 1 + by_patient * random.normal(size=patients)
        lift = lift + by_run * random.normal(size=(runs // 2, 1)).repeat(2, axis=0)
        own = 0.6 * random.normal(size=patients) + 0.8 * random.normal(size=member.shape)
        for metric, risk in figures(own + lift * member, member).items():
            if not risk.note:
                covered.setdefault(metric, []).append(risk.low <= truth[metric] <= risk.high)
    return {metric: float(np.mean(hits)) for metric, hits in covered.items()}


def test_intervals_cover_at_about_their_rate_with_patient_and_run_effects():
    rates = coverage(200, runs=16, patients=1000, by_patient=1.0, by_run=0.15)
    assert len(rates) == 3 and all(0.9 <= rate <= 0.99 for rate in rates.values()), rates


@pytest.mark.slow
@pytest.mark.parametrize("runs", [4, 8, 32])
@pytest.mark.parametrize(("by_patient", "by_run"), [(0, 0), (1, 0), (0, 0.2), (1, 0.2)])
def test_intervals_cover_whichever_effect_is_the_larger(runs, by_patient, by_run):
    rates = coverage(400, runs, 1500, by_patient, by_run)
    print(f"\n{runs} runs, patient effect {by_patient}, run effect {by_run}: {rates}")
    assert all(rate >= 0.92 for rate in rates.values())
