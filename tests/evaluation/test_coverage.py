"""Intervals from cross-validation cover the truth at their stated rate or above."""

import numpy as np
import pandas as pd
import pytest
from helpers import COLUMNS, clinic, figure

import crossward
from crossward.report.answer import answer
from crossward.report.comparison import Comparison, Verdict

pytestmark = pytest.mark.slow
SETTINGS = {"rounds": 10, "learning_rate": 0.03, "weight_decay": 0.01, "audit_runs": 0}


@pytest.mark.parametrize("within_sites", [False, True])
def test_mean_auc_covers_a_half_when_hearts_outcome_is_shuffled(real_data, within_sites):
    heart = pd.read_csv(real_data / "heart.csv").drop(columns="num")
    rows = []
    for seed in range(100):
        shuffle = np.random.default_rng(seed).permutation
        outcome = heart.groupby("hospital")["disease"].transform(shuffle)
        frame = heart.assign(disease=outcome if within_sites else shuffle(heart["disease"]))
        results = crossward.study(
            frame, outcome="disease", site="hospital", schemes="pooled", seed=seed, **SETTINGS
        )
        rows.append(figure(results.utility, scope="mean", metric="auc"))
    covered = sum(row.low <= 0.5 <= row.high for row in rows)
    width = np.median([row.high - row.low for row in rows])
    print(f"covered {covered} of 100, median width {width:.3f}")
    assert covered >= 90
    assert width < 0.15


@pytest.mark.parametrize("signal", [0.0, 0.7])
def test_gain_covers_at_sites_of_100_and_500(signal):
    """The truth is the recipe's mean gain over fresh data sets: zero, without signal."""
    gains, winners = [], 0
    for seed in range(100):
        frame = clinic((100, 500), seed, signal)
        noise = np.random.default_rng([seed, 1]).normal(size=(600, 8))
        frame[[f"noise {n}" for n in range(8)]] = noise
        results = crossward.study(frame, **COLUMNS, schemes="alone,fedavg", seed=seed, **SETTINGS)
        gains.append(results.utility[results.utility["metric"] == "auc_gain"])
        winners += Comparison(results).verdict("fedavg") is Verdict.GAIN
    for group, own in pd.concat(gains).groupby("group"):
        truth = own["value"].mean() if signal else 0.0
        covered = ((own["low"] <= truth) & (truth <= own["high"])).sum()
        print(f"{group or 'mean'}: covered {covered} of 100")
        assert covered >= 90
    assert signal or winners <= 5


def test_on_noise_the_report_seldom_names_a_winner():
    """With the default schemes, and their tuning of everything but the rounds."""
    named = 0
    for seed in range(100):
        frame = clinic((150, 100, 60), seed, signal=0)
        results = crossward.study(frame, **COLUMNS, rounds=3, audit_runs=0, seed=seed)
        named += answer(results)[0].startswith("Train together")
    print(f"named a winner in {named} of 100")
    assert named <= 5
    frame = clinic((60,) * 12)
    frame[[f"noise {n}" for n in range(25)]] = np.random.default_rng(1).normal(size=(720, 25))
    helped = crossward.study(frame, **COLUMNS, rounds=5, audit_runs=0)
    assert answer(helped)[0].startswith("Train together")
