"""Signals of the models that pass during training. They are summed; no model is kept."""

from collections import defaultdict

import numpy as np

from crossward.arrays import Floats, ratio
from crossward.protocol.audit import PHASES


class Traces:
    """One site's running sums of `before`, `local` and `others`, by phase of training."""

    def __init__(self, runs: int, rows: int) -> None:
        self._sums: dict[str, Floats] = defaultdict(lambda: np.zeros((PHASES, runs, rows), "f4"))
        self._counts: dict[str, Floats] = defaultdict(lambda: np.zeros((PHASES, runs, 1)))

    def add(self, kind: str, phase: int, run: int, signal: Floats) -> None:
        self._sums[kind][phase, run] += signal
        self._counts[kind][phase, run] += 1

    def read(self, trace: str) -> list[Floats]:
        """[runs, rows] signals. `KIND step` is the change from `before`, for each phase."""
        kind = trace.removesuffix(" step")
        if kind == trace:
            return [ratio(self._sums[kind].sum(0), self._counts[kind].sum(0))]
        means = [ratio(self._sums[name], self._counts[name]) for name in (kind, "before")]
        seen = (self._counts[kind] > 0) & (self._counts["before"] > 0)
        return list((means[0] - means[1]) * seen)
