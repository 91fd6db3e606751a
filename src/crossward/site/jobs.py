"""One run at one site, and how jobs are grouped into chunks that train together."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from crossward.arrays import Ints
from crossward.protocol.runs import Settings

# Floats that a chunk's step may touch. Larger chunks save dispatch and lose the cache.
CHUNK_FLOATS = {"cpu": 3 * 2**19, "cuda": 2**27}
# Below this, a step is mostly Python, and a second thread only fights for the GIL.
_WORTH_A_CORE = 2**19


class Noise(NamedTuple):
    """DP-SGD: each step takes each patient with probability 1 / steps."""

    steps: int
    multiplier: float
    clip: float
    patients: float
    """A noisy count, which stands in for the true one wherever that would reach the model."""
    patient: Ints
    """That of each of the job's rows."""


class Job(NamedTuple):
    start: int
    """Its position in the starting weights."""
    run: int
    """Its position in the scaling."""
    site: int
    rows: Ints
    stream: np.random.Generator
    settings: Settings
    noise: Noise | None = None
    pull: tuple[float, float] = (0.0, 0.0)
    """The strength of a pull to the anchor: on weights, and on biases."""

    @property
    def size(self) -> float:
        return self.noise.patients if self.noise else len(self.rows)

    def steps(self, batch_size: int) -> int:
        """In an epoch."""
        return self.noise.steps if self.noise else -(-len(self.rows) // batch_size)


def chunks(
    jobs: list[Job], batch_size: int, floats: int, device: str, cores: int
) -> list[list[Job]]:
    """Longest first, so that the runs that still have rows are always a chunk's first.

    One job's step touches `floats` values.
    """
    order = sorted(
        (job.settings.optimiser, -job.steps(batch_size), job.settings.learning_rate, n)
        for n, job in enumerate(jobs)
    )
    most = CHUNK_FLOATS[device] // floats
    share = -sum(key[1] for key in order) / cores
    cut: list[list[Job]] = []
    for _, alike in groupby(order, lambda key: key[0]):
        cut.append([])
        steps = 0
        for _, minus_steps, _, n in alike:
            size = len(cut[-1])
            if size and (size >= most or (steps >= share and size * floats >= _WORTH_A_CORE)):
                cut.append([])
                steps = 0
            cut[-1].append(jobs[n])
            steps -= minus_steps
    return cut
