"""A site's own figures, and its part of the figures over all sites."""

from collections.abc import Iterator

import numpy as np

from crossward.arrays import Bools, Floats, Ints
from crossward.evaluation.metrics import Metric, why_not
from crossward.evaluation.ranking import BINS, fixed_bins, histogram
from crossward.protocol.evaluate import Figure, Selection, Spread, Summarise, Summary, Totals
from crossward.site.records import Asked, Records
from crossward.site.scoring import Scoring
from crossward.site.statistics import Held, Statistics
from crossward.site.subgroups import Subgroups


class Measuring:
    def __init__(
        self,
        records: Records,
        scoring: Scoring,
        statistics: Statistics,
        subgroups: Subgroups,
        metrics: list[Metric],
    ) -> None:
        self._records, self._scoring, self._statistics = records, scoring, statistics
        self._subgroups, self._metrics = subgroups, metrics

    def summarise(self, request: Summarise, asked: Asked) -> Summary:
        """Exact: each distinct score has a bin of its own."""
        rows, min_cell = self._scoring.evaluated(asked), self._records.min_cell
        patient = self._records.patient_at_site(rows)
        patients, events, sides = self._count(rows, patient)
        limits = {m.name: why_not(m, patients, events, sides, min_cell) for m in self._metrics}
        wanted = [metric for metric in self._metrics if not limits[metric.name][1]]
        values = {name: np.full(len(request.names), np.nan) for name in limits}
        effects = {name: np.zeros((len(request.names), patients)) for name in limits}
        runs = max(map(len, self._scoring.retrained.values()), default=0)
        retrained = {name: np.full((len(request.names), runs), np.nan) for name in limits}
        for n, name in enumerate(request.names if wanted else ()):
            for metric, value, influence in self._exact(
                self._scoring.held[name], rows, wanted, sides
            ):
                values[metric][n], effects[metric][n] = value, np.bincount(patient, influence)
            for run, held in enumerate(self._scoring.retrained.get(name, ())):
                for metric, value, _ in self._exact(held, rows, wanted, sides):
                    retrained[metric][n, run] = value
        figures = {}
        for name, (cases, note) in limits.items():
            covariance = effects[name] @ effects[name].T * cases / max(cases - 1, 1)
            figures[name] = Figure(
                values[name], covariance, cases, note, retrained[name] if runs else None
            )
        return Summary(self._records.census(rows), figures)

    def _exact(
        self, held: Held, rows: Ints, metrics: list[Metric], sides: Ints
    ) -> Iterator[tuple[str, float, Floats]]:
        """Each metric's name, its value, and each row's influence on it."""
        statistics = self._statistics.of(held, rows)
        means = {key: float(column.mean()) for key, column in statistics.items()}
        bins = np.column_stack([np.unique(s, return_inverse=True)[1] for s in held.scores[rows].T])
        counts, score_sums = self._histogram(held, rows, bins, int(bins.max()) + 1)
        usable = (sides.min(1) >= self._records.min_cell) & np.isfinite(score_sums).all(1)
        for metric in metrics:
            if metric.of_means:
                value, slopes = metric.from_means(means)
                yield metric.name, value, _linear(statistics, means, slopes, len(rows))
            else:
                value, table = metric.from_histogram(counts, score_sums, usable)
                yield metric.name, value, self._look_up(table, rows, bins)

    def total(self, selection: Selection, asked: Asked) -> Totals:
        held, rows, bins = self._select(selection, asked)
        sums = {key: float(column.sum()) for key, column in self._statistics.of(held, rows).items()}
        profile = [
            np.bincount(bins[:, 0], own, BINS) for own in self._statistics.profile(held, rows)
        ]
        counts = self._count(rows, self._records.patient_at_site(rows))
        histograms = self._histogram(held, rows, bins, BINS)
        return Totals(len(rows), *counts, sums, *histograms, np.array(profile, dtype=float))

    def spread(self, request: Spread, asked: Asked) -> dict[str, float]:
        held, rows, bins = self._select(request.selection, asked)
        statistics, patient = self._statistics.of(held, rows), self._records.patient_at_site(rows)
        squares = {}
        for metric in self._metrics:
            if metric.of_means:
                _, slopes = metric.from_means(request.means)
                influence = _linear(statistics, request.means, slopes, request.rows)
            else:
                influence = self._look_up(request.tables[metric.name], rows, bins)
            squares[metric.name] = float((np.bincount(patient, influence) ** 2).sum())
        return squares

    def _select(self, selection: Selection, asked: Asked) -> tuple[Held, Ints, Ints]:
        sites = tuple(site for site in asked if site != selection.without)
        held, rows = self._scoring.held[selection.name], self._scoring.evaluated(sites)
        if selection.subgroup:
            column, level = selection.subgroup
            rows = rows[self._subgroups.codes(column)[rows] == level]
        standard = (held.scores[rows] - selection.centre) / selection.spread
        return held, rows, fixed_bins(standard, finest=0.02, largest=100)

    def _count(self, rows: Ints, patient: Ints) -> tuple[int, int, Ints]:
        """Patients; those with the event; and those on each side of each score's outcome."""

        def having(chosen: Bools) -> int:
            return int(np.count_nonzero(np.bincount(patient, chosen)))

        known = self._statistics.weight[rows] > 0
        labels = self._statistics.labels[rows].T
        sides = np.array([[having(known & (own == side)) for side in (0, 1)] for own in labels])
        return (
            int(patient.max(initial=-1)) + 1,
            having(self._records.truth.outcome[rows] == 1),
            sides,
        )

    def _histogram(self, held: Held, rows: Ints, bins: Ints, size: int) -> tuple[Floats, Floats]:
        own = self._statistics
        fold, weight, shape = own.fold[rows], own.weight[rows], (self._records.folds, size)
        columns = list(zip(own.labels[rows].T, bins.T, held.scores[rows].T, strict=True))
        counts = [histogram(fold, labels, cells, shape, weight) for labels, cells, _ in columns]
        sums = [np.bincount(cells, weight * scores, size) for _, cells, scores in columns]
        return np.array(counts, dtype=float), np.array(sums, dtype=float)

    def _look_up(self, table: Floats, rows: Ints, bins: Ints) -> Floats:
        own = self._statistics
        effects = table[np.arange(len(table)), own.fold[rows, None], own.labels[rows], bins]
        return effects.sum(1) * own.weight[rows]


def _linear(
    statistics: dict[str, Floats], means: dict[str, float], slopes: dict[str, float], rows: int
) -> Floats:
    terms = (slope / rows * (statistics[name] - means[name]) for name, slope in slopes.items())
    return sum(terms, np.zeros(len(next(iter(statistics.values())))))
