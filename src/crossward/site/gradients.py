"""What is added to the data's gradient: penalties, corrections and DP's noise.

All is flat, [runs, values].
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from crossward.models.layout import Layout
from crossward.randomness import is_seeded
from crossward.site.jobs import Job


class Penalty(NamedTuple):
    """Weight decay, a pull to an anchor (FedProx), and a constant correction (SCAFFOLD)."""

    decay: Tensor | None
    pull: Tensor | None
    anchor: Tensor | None
    correction: Tensor | None

    @classmethod
    def of(cls, jobs: list[Job], matrices: int, anchor: Tensor, correction: Tensor | None) -> Self:
        """The first `matrices` values decay. The rest are biases and gains, which do not."""
        decay = pull = None
        if any(job.settings.weight_decay for job in jobs):
            decay = anchor.new_tensor([job.settings.weight_decay for job in jobs])[:, None]
        if any(any(job.pull) for job in jobs):
            is_bias = torch.arange(anchor.shape[1], device=anchor.device) >= matrices
            pull = anchor.new_tensor([job.pull for job in jobs])[:, is_bias.long()]
        return cls(decay, pull, None if pull is None else anchor.clone(), correction)

    def first(self, runs: int) -> Self:
        return type(self)(*(None if part is None else part[:runs] for part in self))

    def add_to(self, gradients: Tensor, weights: Tensor, matrices: tuple[Tensor, Tensor]) -> None:
        """`matrices` are views of the gradients and the weights that decay."""
        if self.decay is not None:
            matrices[0].addcmul_(matrices[1], self.decay)
        if self.pull is not None and self.anchor is not None:
            # The difference first: it is exactly zero for an unused input, where Adam would
            # magnify any rounding.
            gradients.addcmul_(weights - self.anchor, self.pull)
        if self.correction is not None:
            gradients += self.correction


class Noising:
    """Adds Gaussian noise to sums of clipped gradients, and divides by the expected batch."""

    def __init__(self, jobs: list[Job], layout: Layout, device: torch.device) -> None:
        noises = [job.noise for job in jobs if job.noise]
        factors = [(n.multiplier * n.clip, n.patients / n.steps) for n in noises]
        self._spread, self._expected = torch.tensor(factors, device=device).T[..., None]
        self._draws = torch.empty(len(jobs), layout.size)
        self._drawers = [
            _drawer(job, row, layout) for job, row in zip(jobs, self._draws, strict=True)
        ]

    def add_to(self, sums: Tensor) -> None:
        runs = len(sums)
        for draw in self._drawers[:runs]:
            draw()
        noise = self._draws[:runs].to(sums.device)
        sums[:, : noise.shape[1]].addcmul_(noise, self._spread[:runs]).div_(self._expected[:runs])


def _drawer(job: Job, row: Tensor, layout: Layout) -> Callable[[], object]:
    """Fills the row with standard normal noise."""
    if not is_seeded(job.stream):
        views = layout.views(row[None]).values()

        def draw() -> None:
            # Weight by weight, whatever the layout: a site's replay must repeat its noise.
            for view in views:
                view.copy_(torch.from_numpy(job.stream.standard_normal(view.shape, np.float32)))

        return draw
    # A seeded run is never released. PyTorch draws three times as fast, but can be predicted.
    generator = torch.Generator().manual_seed(int(job.stream.integers(2**63)))
    return partial(row.normal_, generator=generator)
