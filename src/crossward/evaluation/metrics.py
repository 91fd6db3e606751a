"""Each task's metrics, as functions of what sums: means of row statistics, or a histogram."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from crossward.arrays import Bools, Floats, Ints, ratio
from crossward.evaluation import calibration
from crossward.evaluation.ranking import auc_within_folds, average_precision_within_folds
from crossward.plan import Plan
from crossward.schema import Schema


@dataclass(frozen=True)
class Metric:
    name: str
    scale: Literal["proportion", "positive", "any"]
    better: Literal[1, -1, 0]
    """The sign of an improvement; 0 where there is a target instead, and so no gain."""
    needs: Literal["patients", "counts", "events", "both outcomes"] = "patients"
    """What must fill a cell. `counts` could give a small count of events away."""
    of_means: Callable[[Mapping[str, Any]], Any] | None = None
    of_histogram: Callable[[Floats, Floats], tuple[Any, Floats]] | None = None
    """From counts [folds, outcome, bins] and the bins' scores, to a value and its influence."""
    rows_in_a_term: int = 1
    """2 for a mean over pairs of rows, which doubles a row's influence."""

    def from_means(self, means: Mapping[str, float]) -> tuple[float, dict[str, float]]:
        """The value, and the weight of each statistic in a row's influence (the delta method)."""
        assert self.of_means
        # A tiny imaginary step gives each derivative exactly.
        steps = np.array([*means.values()])[:, None] + 1e-30j * np.eye(len(means))
        nudged = dict(zip(means, steps, strict=True))
        with np.errstate(all="ignore"):
            value = float(self.of_means({name: np.float64(mean) for name, mean in means.items()}))
            slopes = np.nan_to_num(self.of_means(nudged).imag) * 1e30 * self.rows_in_a_term
        if not np.isfinite(value):
            return np.nan, {}
        return value, {name: float(s) for name, s in zip(means, slopes, strict=True) if s}

    def from_histogram(
        self, counts: Floats, score_sums: Floats, usable: Bools
    ) -> tuple[float, Floats]:
        """The mean over the usable classes, from counts [classes, folds, outcome, bins]."""
        assert self.of_histogram
        values, influence = np.full(len(counts), np.nan), np.zeros(counts.shape)
        for n in np.flatnonzero(usable):
            scores = ratio(score_sums[n], counts[n].sum((0, 1)))
            values[n], influence[n] = self.of_histogram(counts[n], scores)
        known = np.isfinite(values)
        if not known.any():
            return np.nan, np.zeros(counts.shape)
        influence[~known] = 0
        return float(values[known].mean()), influence / known.sum()


def _covariance(m: Mapping[str, Any], a: str, b: str) -> Any:
    return m[f"{a} x {b}"] - m[a] * m[b]


_AUC = Metric("auc", "proportion", 1, "both outcomes", None, lambda c, _: auc_within_folds(c))
_RANKING = [
    _AUC,
    Metric(
        "average_precision",
        "proportion",
        1,
        "both outcomes",
        of_histogram=lambda counts, _: average_precision_within_folds(counts),
    ),
    Metric("calibration_slope", "any", 0, "both outcomes", None, calibration.slope),
]
# `weight` is 1, or under censoring the inverse of the chance of being followed up.
_BRIER = Metric("brier", "positive", -1, "counts", lambda m: m["brier"] / m["weight"])
_CLASSES = [
    Metric("accuracy", "proportion", 1, "counts", lambda m: m["correct"]),
    Metric("log_loss", "positive", -1, "counts", lambda m: m["loss"]),
]
_EVENT = [
    Metric("calibration_intercept", "any", 0, "both outcomes", None, calibration.intercept),
    Metric("sensitivity", "proportion", 1, "both outcomes", lambda m: m["hits"] / m["events"]),
    Metric("specificity", "proportion", 1, "both outcomes", lambda m: m["passes"] / m["others"]),
    Metric("net_benefit", "any", 1, "both outcomes", lambda m: m["benefit"] / m["weight"]),
]
_REGRESSION = [
    Metric("rmse", "positive", -1, of_means=lambda m: m["loss"] ** 0.5),
    Metric("mae", "positive", -1, of_means=lambda m: m["miss"]),
    Metric("r2", "any", 1, of_means=lambda m: 1 - m["loss"] / _covariance(m, "y", "y")),
    Metric(
        "calibration_slope",
        "any",
        0,
        of_means=lambda m: _covariance(m, "p", "y") / _covariance(m, "p", "p"),
    ),
    Metric("calibration_intercept", "any", 0, of_means=lambda m: m["y"] - m["p"]),
]
_C_INDEX = Metric(
    "c_index", "proportion", 1, "events", lambda m: m["concordant"] / m["pairs"], rows_in_a_term=2
)


def metrics_for(schema: Schema, plan: Plan) -> list[Metric]:
    """The primary one first."""
    if schema.task == "regression":
        return _REGRESSION
    if schema.task == "survival":
        return [_C_INDEX, *([*_RANKING, _BRIER, *_EVENT] if plan.horizon else [])]
    return [*_RANKING, *_CLASSES, _BRIER, *(_EVENT if len(schema.classes) == 2 else [])]


def why_not(
    metric: Metric, patients: int, events: int, sides: Ints, min_cell: int
) -> tuple[int, str]:
    """The patients that limit a figure's precision, and the reason if it may not be given.

    `sides` is [scores, 2]: the patients without and with each score's outcome.
    """
    rarer = sides.min(1)
    small = f"fewer than {min_cell} patients"
    if patients < min_cell:
        return 0, f"{small} to evaluate"
    if metric.needs == "events":
        return events, "" if events >= min_cell else f"{small} with the event"
    if metric.needs == "both outcomes":
        cases = min(int(rarer[rarer >= min_cell].sum()), patients)
        if not sides.any():
            return 0, "no follow-up to the horizon"
        return (
            cases,
            "" if cases else f"{small} in a class",
        )
    if metric.needs == "counts" and not sides.any():
        return 0, "no follow-up to the horizon"
    if metric.needs == "counts" and len(rarer) == 1 and rarer[0] < min_cell:
        return 0, f"{small} in a class"
    return patients, ""
