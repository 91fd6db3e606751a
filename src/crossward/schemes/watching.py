"""When the audit looks at the models in transit."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from crossward.arrays import Bools, Ints
from crossward.protocol.audit import Observers
from crossward.protocol.runs import Run
from crossward.protocol.train import Observation

# Scoring every round would cost several times the training.
_MOST_OBSERVED_ROUNDS = 10
_EARLY = 0.3


@cache
def _phases(rounds: int) -> dict[int, int]:
    observed = np.unique(np.linspace(1, rounds, _MOST_OBSERVED_ROUNDS).round().astype(int))
    return {int(round): int(n >= _EARLY * len(observed)) for n, round in enumerate(observed)}


@dataclass(frozen=True)
class Watch:
    observers: Observers
    once: bool
    """Whether a site's model leaves only at the end."""
    largest_sites: tuple[int, ...]
    """The two largest. A patient's insider is the largest site other than their own."""

    def observation(self, runs: list[Run], active: Bools, round: int) -> Observation | None:
        phases: Ints = np.where(active, [self._phase(run, round) for run in runs], -1)
        traces = " ".join(trace for seen in self.observers.values() for trace in seen)
        if not traces or (phases < 0).all():
            return None
        insiders = self.largest_sites if "others" in traces else ()
        return Observation(phases, before="step" in traces, insiders=insiders)

    def _phase(self, run: Run, round: int) -> int:
        split, rounds = run.subset.split, run.settings.rounds
        if split.kind != "half" or split.tuning:
            return -1
        return ({rounds: 0} if self.once else _phases(rounds)).get(round, -1)
