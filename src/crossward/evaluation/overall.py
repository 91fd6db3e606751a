"""Figures over all sites' records together, from sums."""

from dataclasses import dataclass

import numpy as np

from crossward.arrays import ratio
from crossward.evaluation.intervals import Estimate
from crossward.evaluation.metrics import Metric, why_not
from crossward.evaluation.rows import Measured
from crossward.protocol.describe import Census
from crossward.protocol.evaluate import ScoreMoments, Selection, Spread, Total, Totals
from crossward.protocol.sites import Sites


def select(name: str, moments: ScoreMoments) -> Selection:
    centre = ratio(moments.total, moments.rows)
    spread = np.sqrt(np.maximum(ratio(moments.squares, moments.rows) - centre**2, 1e-18))
    return Selection(name, centre, spread)


@dataclass(frozen=True)
class Overall:
    sites: Sites
    metrics: list[Metric]
    inflation: float
    min_cell: int

    def totals(self, selection: Selection) -> Totals:
        return self.sites.sum(Total(selection))

    def measure(self, selection: Selection, totals: Totals, census: Census) -> dict[str, Measured]:
        means = {name: total / max(totals.rows, 1) for name, total in totals.sums.items()}
        usable = (totals.sides.min(1) >= self.min_cell) & np.isfinite(totals.score_sums).all(1)
        values, tables = {}, {}
        for metric in self.metrics:
            if metric.of_means:
                values[metric.name], _ = metric.from_means(means)
            else:
                values[metric.name], tables[metric.name] = metric.from_histogram(
                    totals.histogram, totals.score_sums, usable
                )
        variances = self.sites.sum(Spread(selection, means, max(totals.rows, 1), tables))
        measured = {}
        for metric in self.metrics:
            cases, note = why_not(
                metric, totals.patients, totals.events, totals.sides, self.min_cell
            )
            estimate = Estimate(values[metric.name], variances[metric.name], max(cases - 1, 1))
            effective = 0 if note else cases / self.inflation
            measured[metric.name] = Measured(
                estimate.widened(self.inflation), effective, census, note
            )
        return measured
