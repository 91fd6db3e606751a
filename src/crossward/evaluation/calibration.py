"""Calibration (Van Calster et al. 2019) and net benefit (Vickers and Elkin 2006), from bins."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from crossward.arrays import Floats, ratio
from crossward.evaluation.intervals import Estimate

_GROUPS = 10
_THRESHOLDS = np.arange(1, 40) / 40


def slope(counts: Floats, log_odds: Floats) -> tuple[float, Floats]:
    """Of a logistic regression of the outcome on the log odds; and one record's influence."""
    weights = counts.sum((0, 1))
    centre = weights @ log_odds / weights.sum()
    spread = math.sqrt(weights @ (log_odds - centre) ** 2 / weights.sum()) or math.nan
    design = np.stack([np.ones_like(log_odds), (log_odds - centre) / spread])
    value, influence = _last_coefficient(counts, design, np.zeros_like(log_odds), 0.0)
    return value / spread, influence / spread


def intercept(counts: Floats, log_odds: Floats) -> tuple[float, Floats]:
    """What must be added to every log odds for the mean risk to be right."""
    weights = counts.sum((0, 1))
    centre = weights @ log_odds / weights.sum()
    return _last_coefficient(counts, np.ones((1, len(log_odds))), log_odds, -centre)


def _last_coefficient(
    counts: Floats, design: Floats, offset: Floats, start: float
) -> tuple[float, Floats]:
    events, rows = counts[:, 1].sum(0), counts.sum((0, 1))
    coefficients = np.full(len(design), start)
    for _ in range(40):
        p = expit(coefficients @ design + offset)
        hessian = (design * (rows * p * (1 - p))) @ design.T
        if not np.isfinite(hessian).all() or np.linalg.det(hessian) < 1e-12:
            break
        inverse = np.linalg.inv(hessian)
        step = inverse @ design @ (events - rows * p)
        coefficients += step / max(np.abs(step).max() / 2, 1)
        if np.abs(step).max() < 1e-8:
            influence = inverse[-1] @ design * np.stack([-p, 1 - p])
            return float(coefficients[-1]), np.broadcast_to(influence, counts.shape)
    return math.nan, np.zeros(counts.shape)


def calibration_points(
    profile: Floats, binary: bool, min_cell: int
) -> Iterator[tuple[float, float, float, float, int]]:
    """(predicted, observed, low, high, rows) for tenths of the rows. Small cells are merged."""

    def fills_cells(sums: Floats) -> bool:
        events = sums[0] * float(ratio(sums[3], sums[1]))
        return round(min(events, sums[0] - events) if binary else sums[0] / 2) >= min_cell

    tenth = ratio(profile[0].cumsum() - profile[0] / 2, profile[0].sum()) * _GROUPS
    groups: list[Floats] = []
    for sums in np.array([np.bincount(tenth.astype(int), row) for row in profile]).T:
        if groups and not fills_cells(groups[-1]):
            sums = sums + groups.pop()
        groups.append(sums)
    if len(groups) > 1 and not fills_cells(groups[-1]):
        groups[-2:] = [groups[-2] + groups[-1]]
    for rows, weight, predicted, outcome, squares in filter(fills_cells, groups):
        mean = outcome / weight
        estimate = Estimate(mean, max(squares / weight - mean**2, 0) / rows, max(rows - 1, 1))
        bounds = estimate.proportion(rows) if binary else estimate.symmetric()
        yield predicted / weight, mean, *bounds, int(rows)


def net_benefits(profile: Floats, treat_all: bool) -> Iterator[tuple[float, float]]:
    """(threshold, true positives a patient, less false ones at the threshold's odds)."""
    _, weight, predicted, events, _ = profile
    for threshold in _THRESHOLDS.tolist() if weight.any() else ():
        treated = (ratio(predicted, weight) >= threshold) | treat_all
        harm = (weight - events)[treated].sum() * threshold / (1 - threshold)
        yield threshold, float((events[treated].sum() - harm) / weight.sum())
