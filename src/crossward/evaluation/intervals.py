"""95% intervals from an estimate and its variance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from crossward.arrays import Floats


@dataclass(frozen=True)
class Estimate:
    value: float
    variance: float
    freedom: float
    """The degrees of freedom of the variance."""

    @classmethod
    def sum(cls, parts: Sequence[Self], weights: Sequence[float]) -> Self:
        """A weighted sum of independent estimates, with Satterthwaite's degrees of freedom."""
        variances = [w**2 * part.variance for w, part in zip(weights, parts, strict=True)]
        noise = sum(v**2 / part.freedom for v, part in zip(variances, parts, strict=True))
        return cls(
            sum(w * part.value for w, part in zip(weights, parts, strict=True)),
            sum(variances),
            sum(variances) ** 2 / noise if noise else sum(part.freedom for part in parts),
        )

    def widened(self, factor: float) -> Self:
        return type(self)(self.value, self.variance * factor, self.freedom)

    def with_luck(self, retrained: Floats) -> Self:
        """Adds the variance between the values that training afresh gave."""
        values = retrained[np.isfinite(retrained)]
        if len(values) < 2:
            return self
        return self.sum([self, type(self)(0.0, float(values.var(ddof=1)), len(values) - 1)], [1, 1])

    @property
    def _quantile(self) -> float:
        return float(stdtrit(self.freedom, 0.975))

    def symmetric(self) -> tuple[float, float]:
        margin = self._quantile * math.sqrt(self.variance)
        return self.value - margin, self.value + margin

    def positive(self) -> tuple[float, float]:
        """For a loss, on the log scale."""
        if self.value <= 0:
            return self.value, self.value
        factor = math.exp(min(self._quantile * math.sqrt(self.variance) / self.value, 50))
        return self.value / factor, self.value * factor

    def proportion(self, cases: float) -> tuple[float, float]:
        """Wilson's interval at the effective sample size (Korn and Graubard 1998).

        At 0 or 1 the variance is zero and says nothing, so `cases` is the sample size.
        """
        p = min(max(self.value, 0.0), 1.0)
        informative = self.variance > 0 and 1e-12 < p < 1 - 1e-12
        pull = self._quantile**2 * (self.variance / (p * (1 - p)) if informative else 1 / cases)
        centre, margin = p + pull / 2, math.sqrt(pull * p * (1 - p) + pull**2 / 4)
        low, high = (centre - margin) / (1 + pull), (centre + margin) / (1 + pull)
        if not informative:
            # Any variance at 0 or 1 is the luck of training.
            below, above = self.symmetric()
            low, high = min(low, below), max(high, above)
        return max(low, 0.0), min(high, 1.0)


def shared_training_factor(folds: int) -> float:
    """How much to inflate a patient-level variance, since folds share training rows.

    Nadeau and Bengio 2003: 1 + folds x (test size / training size). A hold-out needs none: see
    `Estimate.with_luck`.
    """
    return 1 + folds / (folds - 1) if folds > 1 else 1.0
