import numpy as np
import pytest
import torch
from audit.simulated import coins, figures, signals
from scipy.stats import norm

from crossward.audit.roc import score_bins
from crossward.site.attacks.combining import cross_fitting, evidence
from crossward.site.attacks.references import lira, rmia
from crossward.tasks.base import Truth
from crossward.tasks.classification import Classification


def runs_of(block, blocks=4, patients=12):
    random = np.random.default_rng(block)
    member = coins(random, blocks * block, patients, block)
    return signals(random, member, memory=1), member


def references(run, runs, block):
    return [other for other in range(runs) if other // block != run // block]


@pytest.mark.parametrize("block", [2, 5])
def test_lira_is_its_formula(block):
    signal, member = runs_of(block)
    expected = np.zeros_like(signal)
    for run in range(len(signal)):
        for sign, side in ((1, member), (-1, ~member)):
            seen = [
                np.array([signal[r, p] for r in references(run, len(signal), block) if side[r, p]])
                for p in range(signal.shape[1])
            ]
            pooled = np.mean([own.var(ddof=1) for own in seen])
            for patient, own in enumerate(seen):
                variance = (8 * pooled + ((own - own.mean()) ** 2).sum()) / (8 + len(own) - 1)
                density = norm.logpdf(signal[run, patient], own.mean(), np.sqrt(variance))
                expected[run, patient] += sign * density
    np.testing.assert_allclose(lira(signal, member, block), expected, atol=1e-8)
    np.testing.assert_allclose(lira(signal + 1e8, member, block), expected, atol=1e-5)


@pytest.mark.parametrize("block", [2, 5])
def test_rmia_is_its_formula(block):
    chance = 1 / (1 + np.exp(-runs_of(block)[0]))
    expected = [
        np.log(chance[run] / chance[references(run, len(chance), block)].mean(0))
        for run in range(len(chance))
    ]
    np.testing.assert_allclose(rmia(np.log(chance), block), expected, atol=1e-10)
    np.testing.assert_allclose(rmia(np.log(chance) - 2000, block), expected, atol=1e-8)


def test_neither_the_twin_nor_the_targets_own_coin_is_used():
    signal, member = runs_of(2)
    changed, flipped = signal.copy(), member.copy()
    changed[1] += np.arange(signal.shape[1])
    flipped[:2] = ~member[:2]
    for attack in (lambda s, m: lira(s, m, 2), lambda s, m: rmia(s, 2)):
        before, after = attack(signal, member), attack(changed, flipped)
        np.testing.assert_allclose(after[0], before[0], atol=1e-9)
        assert not np.allclose(after[2], before[2])
    for before, after in zip(
        evidence(signal, member, 2, 1.0)[:3], evidence(changed, flipped, 2, 1.0)[:3], strict=True
    ):
        np.testing.assert_allclose(after[0], before[0], atol=1e-9)


def test_with_few_runs_and_no_leak_the_count_of_references_gives_nothing_away():
    random = np.random.default_rng(0)
    member = coins(random, 6, 5000)
    signal = signals(random, member)
    for scores in (lira(signal, member, 2), rmia(signal, 2)):
        assert figures(scores, member)["auc"].value == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize(("runs", "block"), [(4, 2), (10, 2), (15, 5), (1, 1)])
def test_a_learnt_attack_scores_each_cell_once_and_never_learns_from_its_patient(runs, block):
    scored = []
    for learn, score in cross_fitting(runs, block, np.arange(23)):
        assert len(learn.cells(23)) and not set(learn.patients) & set(score.patients)
        assert runs == 1 or not set(learn.runs // block) & set(score.runs // block)
        scored += list(score.cells(23))
    assert sorted(scored) == list(range(runs * 23))


def signal_of(logits, outcome):
    task, outcome = Classification(max(logits.shape[1], 2)), np.asarray(outcome)
    predictions = task.predictions(torch.tensor(logits, dtype=torch.float64)).numpy()
    return task.signal(predictions, Truth(outcome, 0.0 * outcome, 0 * outcome))


@pytest.mark.parametrize("outputs", [1, 2, 3])
def test_margins_stay_ordered_where_probabilities_saturate(outputs):
    logits = np.zeros((4, outputs))
    logits[:, -1] = margins = [20, 40, 200, 1000]
    signal = signal_of(logits, [max(outputs - 1, 1)] * 4)
    np.testing.assert_allclose(signal, margins - np.log(max(outputs - 1, 1)))
    assert (np.diff(score_bins(signal)) > 0).all()


def test_one_logit_gives_the_signal_of_its_two_logit_form():
    z, outcome = np.array([-300.0, -1, 0.5, 40]), [0, 1, 0, 1]
    one = signal_of(z[:, None], outcome)
    np.testing.assert_allclose(one, [300, -1, -0.5, 40])
    np.testing.assert_allclose(signal_of(np.column_stack([3 - z / 2, 3 + z / 2]), outcome), one)
