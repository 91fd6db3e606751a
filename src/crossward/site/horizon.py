"""Survival at a horizon: absolute risk, and weights that allow for censoring."""

import numpy as np

from crossward.arrays import Floats
from crossward.tasks.base import Truth
from crossward.tasks.risk_sets import RiskSets


def baseline_hazard(scores: Floats, truth: Truth, horizon: float) -> float:
    """One site's cumulative hazard for a score of 0."""
    sets = RiskSets(scores, truth)
    hazard = sets.baseline_hazards()[truth.quantity[sets.event_rows] <= horizon].sum()
    # With no event yet, half of one: a risk of exactly zero would wreck every later figure.
    return float(hazard or 0.5 / np.exp(np.minimum(scores, 50)).sum())


def risk_log_odds(scores: Floats, baseline: float) -> Floats:
    """Of 1 - exp(-baseline x exp(score))."""
    hazard = np.clip(baseline * np.exp(np.minimum(scores, 50)), 1e-12, 500)
    return np.log(np.expm1(hazard))


def censoring_weights(truth: Truth, horizon: float) -> Floats:
    """For one site's rows, the inverse of the chance that the outcome at the horizon is known.

    That chance is Kaplan and Meier's, with an event taken to precede a censoring at the same time
    (Graf et al. 1999). A row censored before the horizon has no weight.
    """
    time, event = truth.quantity, truth.outcome == 1
    if time.max(initial=-1) < horizon:
        return np.zeros(len(time))
    times, position, leaving = np.unique(time, return_inverse=True, return_counts=True)
    censored = np.bincount(position, ~event)
    at_risk = len(time) - leaving.cumsum() + censored
    followed = np.r_[1, np.cumprod(1 - censored / np.maximum(at_risk, 1))]
    just_before = followed[np.searchsorted(times, np.minimum(time, horizon))]
    return (event | (time >= horizon)) / just_before
