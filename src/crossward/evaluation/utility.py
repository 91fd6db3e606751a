"""The utility table: each scheme's figures by site, as `mean` and `overall`, and its gains."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crossward.arrays import Floats, ratio
from crossward.evaluation.intervals import Estimate, shared_training_factor
from crossward.evaluation.ranking import auc_within_folds
from crossward.protocol.describe import Census
from crossward.protocol.evaluate import (
    METRICS,
    Figure,
    Grid,
    ScoreMoments,
    Spread,
    Summarise,
    Total,
)
from crossward.protocol.sites import Sites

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
_PROPORTIONS = ("auc", "accuracy")
_NOT_FINITE = "the model's predictions are not finite"

Row = tuple[object, ...]


@dataclass(frozen=True)
class Evaluation:
    sites: Sites
    scored: dict[str, ScoreMoments]
    """The schemes whose held-out predictions the sites keep."""
    folds: int
    min_cell: int

    def table(self) -> pd.DataFrame:
        request = Summarise(list(self.scored))
        summaries = [self.sites.ask(site, request) for site in range(len(self.sites.names))]
        censuses = [summary.census for summary in summaries]
        rows: list[Row] = []
        for scheme in self.scored:
            for metric in METRICS:
                figures = [summary.figures[metric] for summary in summaries]
                rows += self._site_rows(scheme, metric, figures, censuses, gain=False)
                if scheme != "alone" and "alone" in self.scored:
                    rows += self._site_rows(scheme, metric, figures, censuses, gain=True)
            rows += self._overall_rows(scheme, _together(censuses))
        return pd.DataFrame(rows, columns=COLUMNS).astype({"patients": "Int64", "events": "Int64"})

    def _site_rows(
        self, scheme: str, metric: str, figures: list[Figure], censuses: list[Census], gain: bool
    ) -> Iterator[Row]:
        contrast = np.array([name == scheme for name in self.scored], dtype=float)
        if gain:
            contrast[list(self.scored).index("alone")] = -1
            contrast *= 1 if metric in _PROPORTIONS else -1
        label = f"{metric}_gain" if gain else metric
        counted = []
        for site, figure, census in zip(self.sites.names, figures, censuses, strict=True):
            estimate = self._estimate(figure, contrast, floor=gain and metric in _PROPORTIONS)
            cells = self._cells(label, estimate, figure.cases, census, figure.note)
            yield (scheme, "site", site, *cells)
            # A note depends on the outcomes alone, so every scheme has the same sites.
            if not figure.note:
                counted.append((estimate, census, figure.cases))
        together = _together([census for _, census, _ in counted])
        mean, note = Estimate(math.nan, 0, 1), "no site has this figure"
        if together.patients:
            weights = [(census.patients or 0) / together.patients for _, census, _ in counted]
            mean = Estimate.sum([estimate for estimate, _, _ in counted], weights)
            left_out = len(figures) - len(counted)
            note = f"over {len(counted)} of {len(figures)} sites" if left_out else ""
        cases = sum(cases for _, _, cases in counted)
        yield (scheme, "mean", "", *self._cells(label, mean, cases, together, note))

    def _estimate(self, figure: Figure, contrast: Floats, floor: bool) -> Estimate:
        used = contrast != 0
        weights = contrast[used]
        variance = max(float(weights @ figure.covariance[np.ix_(used, used)] @ weights), 0.0)
        if floor and figure.cases:
            # Two models that agree on every patient here may yet differ on the next one.
            variance = max(variance, (0.5 / figure.cases) ** 2)
        return Estimate(
            float(weights @ figure.values[used]),
            variance * shared_training_factor(self.folds),
            max(figure.cases - 1, 1),
        )

    def _overall_rows(self, scheme: str, census: Census) -> Iterator[Row]:
        moments = self.scored[scheme]
        centre = ratio(moments.total, moments.rows)
        spread = np.sqrt(np.maximum(ratio(moments.squares, moments.rows) - centre**2, 1e-18))
        grid = Grid(centre, spread)
        totals = self.sites.sum(Total(scheme, grid))
        means = ratio(totals.totals, totals.rows, np.nan)
        aucs, influence = auc_within_folds(totals.histogram)
        rarer = totals.patients.min(1)
        usable = (rarer >= self.min_cell) & ~np.isnan(aucs)
        weights = ratio(usable, usable.sum())
        influence = np.nan_to_num(influence) * weights[:, None, None, None]
        variances = self.sites.sum(Spread(scheme, grid, totals.rows, means, influence))
        auc = aucs[usable].mean() if usable.any() and np.isfinite(centre).all() else np.nan
        patients = census.patients or 0
        for metric, value, variance in zip(METRICS, [auc, *means], variances, strict=True):
            cases = min(int(rarer[usable].sum()), patients) if metric == "auc" else patients
            inflated = variance * shared_training_factor(self.folds)
            estimate = Estimate(float(value), float(inflated), max(cases - 1, 1))
            note = "" if cases else "too few patients to evaluate"
            yield (scheme, "overall", "", *self._cells(metric, estimate, cases, census, note))

    def _cells(self, metric: str, estimate: Estimate, cases: int, census: Census, note: str) -> Row:
        if not math.isfinite(estimate.value):
            reason = _NOT_FINITE if cases else note
            return (metric, math.nan, math.nan, math.nan, census.patients, census.events, reason)
        if metric in _PROPORTIONS:
            bounds = estimate.proportion(cases / shared_training_factor(self.folds))
        else:
            bounds = estimate.symmetric() if metric.endswith("_gain") else estimate.positive()
        return (metric, estimate.value, *bounds, census.patients, census.events, note)


def _together(censuses: list[Census]) -> Census:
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
