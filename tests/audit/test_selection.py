"""Choosing among attacks, or among patients, must not find a leak in noise."""

import numpy as np
import pytest
from audit.simulated import as_signals, coins, figures, signals, suite_of

from crossward.protocol.audit import View
from crossward.site.attacks.combining import combine
from crossward.site.attacks.suite import Signals

BEST, OUTSIDER = View("outsider", "best"), {"outsider": ()}


def on_noise_attacks(random, runs, patients):
    member = coins(random, runs, patients)
    return figures(combine(random.normal(size=(20, runs, patients)), member, 2), member)["auc"]


def on_null_signals(random, runs, patients):
    member = coins(random, runs, patients)
    scores = suite_of(random, member).scores(as_signals(signals(random, member)), OUTSIDER)
    return figures(scores[BEST], member)["auc"]


def most_exposed(random, runs, patients, memory=0.0):
    """Who is chosen, and their AUC on the runs that the choice did not see."""
    member = coins(random, runs, patients)
    suite, seen = suite_of(random, member), as_signals(signals(random, member, memory))
    chosen = suite.most_exposed(seen, OUTSIDER)["outsider"]
    cells = np.ix_(np.arange(runs) // 2 % 2 == 0, chosen)
    return chosen, figures(suite.scores(seen, OUTSIDER)[BEST][cells], member[cells])["auc"]


def on_the_most_exposed(random, runs, patients):
    return most_exposed(random, runs, patients)[1]


NULLS = [on_noise_attacks, on_null_signals, on_the_most_exposed]


def misses(audit, trials, runs, patients):
    """How often the interval is wholly above 0.5, how often it misses 0.5, and the mean AUC."""
    random = np.random.default_rng(0)
    aucs = [audit(random, runs, patients) for _ in range(trials)]
    return np.mean([(a.low > 0.5, not a.low <= 0.5 <= a.high, a.value) for a in aucs], axis=0)


@pytest.mark.parametrize("audit", NULLS)
def test_false_alarms_stay_rare(audit):
    alarms, _, mean = misses(audit, trials=60, runs=8, patients=200)
    assert alarms <= 0.085 and mean == pytest.approx(0.5, abs=0.025)


@pytest.mark.slow
@pytest.mark.parametrize("audit", NULLS)
@pytest.mark.parametrize(("runs", "patients"), [(4, 300), (8, 300), (32, 300)])
def test_false_alarms_stay_near_5_in_100(audit, runs, patients):
    alarms, missed, mean = misses(audit, 300, runs, patients)
    print(f"\n{audit.__name__}, {runs} runs: alarms {alarms:.3f}, missed {missed:.3f}, {mean:.4f}")
    assert alarms <= 0.06 and missed <= 0.1


def test_one_real_attack_is_found_among_twenty_of_noise():
    random = np.random.default_rng(0)
    member = coins(random, 8, 1000)
    attacks = random.normal(size=(21, *member.shape))
    attacks[7] += member
    alone = figures(attacks[7], member)["auc"].value
    assert figures(combine(attacks, member, 2), member)["auc"].value > alone - 0.02


def test_planted_outliers_are_found():
    planted = np.arange(500) % 25 == 3
    chosen, auc = most_exposed(np.random.default_rng(0), 16, 500, memory=5.0 * planted)
    assert chosen[planted].all() and chosen.sum() == 50 and auc.low > 0.6


def test_the_choice_of_the_most_exposed_ignores_the_runs_that_score_them():
    random = np.random.default_rng(0)
    member = coins(random, 8, 200)
    suite, signal = suite_of(random, member), signals(random, member)
    changed = signal + (np.arange(8) // 2 % 2 == 0)[:, None] * signals(random, member)
    before, after = (
        suite.most_exposed(as_signals(own), OUTSIDER)["outsider"] for own in (signal, changed)
    )
    np.testing.assert_array_equal(before, after)


def test_best_is_as_strong_as_a_simple_attack_that_is_perfect():
    """A tree fits its members exactly, and the others with errors of very different sizes."""
    random = np.random.default_rng(0)
    member = coins(random, 8, 1000)
    errors = random.normal(size=member.shape) * random.lognormal(size=1000) * ~member
    seen = Signals(-np.sqrt(np.abs(errors)), -(errors**2), {})
    scores = suite_of(random, member).scores(seen, OUTSIDER)
    assert figures(scores[BEST], member)["tpr_at_1pct_fpr"].value > 0.99
