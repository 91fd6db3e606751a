"""Each site's own figures, their mean, and paired differences between schemes."""

import math
from collections.abc import Iterator
from itertools import compress

import numpy as np

from crossward.arrays import Bools, Floats
from crossward.evaluation.intervals import Estimate
from crossward.evaluation.metrics import Metric
from crossward.evaluation.rows import Measured, Row, together
from crossward.protocol.evaluate import Figure, Summarise
from crossward.protocol.sites import Sites


class BySite:
    def __init__(self, sites: Sites, names: list[str], inflation: float, overlap: float) -> None:
        """`names` are those of predictions that the sites keep.

        `inflation` widens every variance. `overlap`, the sites that a patient is seen at, widens
        the mean's: at worst, a patient's errors at those sites are all the same.
        """
        self._sites, self._names = sites.names, names
        self._inflation, self._overlap = inflation, overlap
        summaries = [sites.ask(site, Summarise(names)) for site in range(len(sites.names))]
        self.censuses = [summary.census for summary in summaries]
        self._figures = [summary.figures for summary in summaries]

    def rows(self, name: str, metric: Metric, scheme: str = "", prefix: str = "") -> Iterator[Row]:
        """The site and mean rows, and those of the gain over `alone`."""
        gain = name != "alone" and "alone" in self._names and metric.better
        for other, label in [(None, metric.name), ("alone", f"{metric.name}_gain")][
            : 1 + bool(gain)
        ]:
            sites, retrained = (
                self._at_sites(name, metric, other),
                self._retrained(name, metric, other),
            )
            for site, own, values in zip(self._sites, sites, retrained, strict=True):
                cells = own.with_luck(values).cells(metric, bool(other))
                yield (scheme or name, f"{prefix}site", site, label, *cells)
            mean = self.mean(name, metric, other).cells(metric, bool(other))
            yield (scheme or name, f"{prefix}mean", "", label, *mean)

    def mean(self, name: str, metric: Metric, other: str | None = None) -> Measured:
        """Weighted by patients, and over the same sites for every name that has any figure."""
        sites = self._at_sites(name, metric, other)
        counted = list(compress(sites, self._shared(metric)))
        census = together([own.census for own in counted])
        if not census.patients:
            return Measured(Estimate(math.nan, 0, 1), 0, census, "no site has this figure")
        weights = [(own.census.patients or 0) / census.patients for own in counted]
        mean = Estimate.sum([own.estimate for own in counted], weights).widened(self._overlap)
        note = f"over {len(counted)} of {len(sites)} sites" if len(counted) < len(sites) else ""
        measured = Measured(mean, sum(own.cases for own in counted), census, note)
        return measured.with_luck(self.retrained_means(name, metric, other))

    def retrained_means(self, name: str, metric: Metric, other: str | None = None) -> Floats:
        """The mean in each retraining. Sites that share a model share its luck."""
        shared = self._shared(metric)
        patients = np.array([census.patients or 0 for census in self.censuses])[shared]
        return patients @ self._retrained(name, metric, other)[shared] / max(patients.sum(), 1)

    def _shared(self, metric: Metric) -> Bools:
        known = np.isfinite([own[metric.name].values for own in self._figures])
        return np.asarray(known[:, known.any(0)].all(1) & known.any(1))

    def _retrained(self, name: str, metric: Metric, other: str | None) -> Floats:
        """[sites, runs]: the value, or the difference, when the models are trained afresh."""
        figures = [own[metric.name].retrained for own in self._figures]
        if any(own is None for own in figures):
            return np.empty((len(figures), 0))
        values = np.array(figures)
        return values[:, self._names.index(name)] - (
            values[:, self._names.index(other)] if other else 0
        )

    def _at_sites(self, name: str, metric: Metric, other: str | None) -> list[Measured]:
        figures = [own[metric.name] for own in self._figures]
        return [
            Measured(
                self._estimate(figure, name, metric, other),
                0 if figure.note else figure.cases / self._inflation,
                census,
                figure.note,
            )
            for figure, census in zip(figures, self.censuses, strict=True)
        ]

    def _estimate(self, figure: Figure, name: str, metric: Metric, other: str | None) -> Estimate:
        a = self._names.index(name)
        value, variance = figure.values[a], figure.covariance[a, a]
        if other:
            b = self._names.index(other)
            value = metric.better * (value - figure.values[b])
            variance += figure.covariance[b, b] - 2 * figure.covariance[a, b]
            if metric.scale == "proportion" and figure.cases:
                # Two models that agree on every patient here may yet differ on the next one.
                variance = max(variance, (0.5 / figure.cases) ** 2)
        estimate = Estimate(float(value), max(float(variance), 0.0), max(figure.cases - 1, 1))
        return estimate.widened(self._inflation)
