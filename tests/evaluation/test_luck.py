"""A hold-out's intervals allow for the luck of training."""

import numpy as np
import pytest
from helpers import COLUMNS, clinic, figure

import crossward
from crossward.evaluation.intervals import Estimate

# Long strides on many patients: the figure then depends more on the run than on who is held out.
UNSTEADY = {**COLUMNS, "folds": 1, "rounds": 1, "learning_rate": 1.0, "weight_decay": 0}


def test_luck_adds_its_variance_with_satterthwaites_freedom():
    lucky = Estimate(0.8, 1.0, 100).with_luck(np.array([1, 2, 3, np.nan]))
    assert (lucky.value, lucky.variance) == (0.8, 2.0)
    assert lucky.freedom == pytest.approx(4 / (1 / 100 + 1 / 2))


def test_a_proportion_of_zero_keeps_its_luck():
    steady = Estimate(0.0, 0.0, 99)
    assert steady.proportion(100)[1] < 0.04
    assert steady.with_luck(np.array([0, 0.1, 0.2])).proportion(100)[1] > 0.4


def intervals(seeds, audit_runs):
    frame, settings = clinic((3000, 2000)), {"schemes": "alone,pooled", "audit_runs": audit_runs}
    tables = [crossward.study(frame, **UNSTEADY, **settings, seed=n).utility for n in seeds]
    return [figure(own, scheme="pooled", scope="mean", metric="log_loss_gain") for own in tables]


def test_the_audits_runs_widen_the_interval_and_leave_the_value():
    (plain,), (lucky,) = intervals([0], 0), intervals([0], 4)
    assert lucky.value == pytest.approx(plain.value, abs=1e-4)
    assert lucky.high - lucky.low > 1.5 * (plain.high - plain.low)


@pytest.mark.slow
def test_a_gains_interval_covers_the_gain_expected_over_trainings():
    plain, lucky = intervals(range(40), 0), intervals(range(40), 4)
    expected = np.mean([own.value for own in plain])
    covered = [sum(own.low <= expected <= own.high for own in each) for each in (plain, lucky)]
    # Such unsteady losses are skewed, and four retrainings show only part of their tail.
    assert covered[0] < 24 and covered[1] >= 32
