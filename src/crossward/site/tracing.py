"""Signals of the models that pass during training. They are summed; no model is kept."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from crossward.arrays import Floats, Ints, ratio
from crossward.protocol.audit import PHASES


@dataclass(frozen=True)
class Trace:
    """One kind of signal at one site, for the runs that were observed."""

    kind: str
    runs: Ints
    sums: Floats
    """[phases, runs, rows]."""
    counts: Floats


class Traces:
    """One site's running sums of `before`, `local` and `others`, by phase of training."""

    def __init__(self, runs: int, rows: int) -> None:
        self._sums: dict[str, Floats] = defaultdict(lambda: np.zeros((PHASES, runs, rows), "f4"))
        self._counts: dict[str, Floats] = defaultdict(lambda: np.zeros((PHASES, runs, 1)))

    def add(self, kind: str, phase: int, run: int, signal: Floats) -> None:
        self._sums[kind][phase, run] += signal
        self._counts[kind][phase, run] += 1

    def portable(self) -> list[Trace]:
        observed = {kind: np.flatnonzero(n.any((0, 2))) for kind, n in self._counts.items()}
        return [
            Trace(kind, runs, self._sums[kind][:, runs], self._counts[kind][:, runs])
            for kind, runs in observed.items()
        ]

    def absorb(self, trace: Trace) -> None:
        self._sums[trace.kind][:, trace.runs] += trace.sums
        self._counts[trace.kind][:, trace.runs] += trace.counts

    def read(self, trace: str) -> list[Floats]:
        """[runs, rows] signals. `KIND step` is the change from `before`, for each phase."""
        kind = trace.removesuffix(" step")
        if kind == trace:
            return [ratio(self._sums[kind].sum(0), self._counts[kind].sum(0))]
        means = [ratio(self._sums[name], self._counts[name]) for name in (kind, "before")]
        seen = (self._counts[kind] > 0) & (self._counts["before"] > 0)
        return list((means[0] - means[1]) * seen)
