"""An estimate as a row of the utility table."""

import math
from typing import NamedTuple

import pandas as pd

from crossward.arrays import Floats
from crossward.evaluation.intervals import Estimate
from crossward.evaluation.metrics import Metric
from crossward.protocol.describe import Census

COLUMNS = [
    "scheme",
    "scope",
    "group",
    "metric",
    "value",
    "low",
    "high",
    "patients",
    "events",
    "note",
]

Row = tuple[object, ...]


class Measured(NamedTuple):
    estimate: Estimate
    cases: float
    """The effective sample size, where the variance cannot tell it."""
    census: Census
    note: str = ""

    def with_luck(self, retrained: Floats) -> "Measured":
        return self._replace(estimate=self.estimate.with_luck(retrained))

    def cells(self, metric: Metric, difference: bool = False) -> Row:
        """value, low, high, patients, events, note."""
        estimate, counts = self.estimate, (self.census.patients, self.census.events)
        if not (self.cases and math.isfinite(estimate.value + estimate.variance)):
            note = self.note if not self.cases else "the predictions do not allow an estimate"
            return (math.nan, math.nan, math.nan, *counts, note)
        if difference or metric.scale == "any":
            bounds = estimate.symmetric()
            if metric.scale == "proportion":
                bounds = max(bounds[0], -1.0), min(bounds[1], 1.0)
        elif metric.scale == "proportion":
            bounds = estimate.proportion(self.cases)
        else:
            bounds = estimate.positive()
        return (estimate.value, *bounds, *counts, self.note)


def together(censuses: list[Census]) -> Census:
    """A total that would give a suppressed count away, by subtraction, is suppressed too."""
    shown = [census for census in censuses if census.patients]
    if not shown:
        return Census(None, None, None)
    known = all(census.events is not None for census in shown)
    return Census(
        sum(census.patients or 0 for census in shown),
        sum(census.rows or 0 for census in shown),
        sum(census.events or 0 for census in shown) if known else None,
    )


def utility_table(rows: list[Row]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=COLUMNS).astype({"patients": "Int64", "events": "Int64"})
