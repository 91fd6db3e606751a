"""What is added to the data's gradient: penalties, corrections and DP's noise."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from crossward.protocol.runs import Weights, by_run, first
from crossward.site.jobs import Job


@dataclass(frozen=True)
class Penalty:
    """Weight decay, a pull to an anchor (FedProx), and a constant correction (SCAFFOLD)."""

    decays: Weights
    pulls: Weights
    anchor: Weights
    correction: Weights

    @classmethod
    def of(
        cls, anchor: Weights, trainable: list[str], jobs: list[Job], correction: Weights
    ) -> "Penalty":
        values = [(job.settings.weight_decay, *job.pull) for job in jobs]
        decay, weight_pull, bias_pull = anchor[trainable[0]].new_tensor(values).T.contiguous()
        decays, pulls = {}, {}
        for name in trainable:
            # Biases and normalisation gains, which have one axis of their own, do not decay.
            is_bias = anchor[name].ndim <= 2
            if decay.any() and not is_bias:
                decays[name] = by_run(decay, anchor[name])
            if (pull := bias_pull if is_bias else weight_pull).any():
                pulls[name] = by_run(pull, anchor[name])
        return cls(decays, pulls, {name: anchor[name].clone() for name in pulls}, correction)

    def first(self, runs: int) -> "Penalty":
        return Penalty(*(first(part, runs) for part in vars(self).values()))

    def add_to(self, gradient: Tensor, name: str, weight: Tensor) -> None:
        if name in self.decays:
            gradient.addcmul_(weight, self.decays[name])
        if name in self.pulls:
            # The difference first: it is exactly zero for an unused input, where Adam would
            # magnify any rounding.
            gradient.addcmul_(weight - self.anchor[name], self.pulls[name])
        if name in self.correction:
            gradient += self.correction[name]


def noised(sums: list[Tensor], jobs: list[Job]) -> list[Tensor]:
    """Adds Gaussian noise to sums of clipped gradients, and divides by the expected batch."""
    sizes = [total[0].numel() for total in sums]
    draws = np.empty((len(jobs), sum(sizes)), dtype=np.float32)
    factors = np.empty((2, len(jobs)), dtype=np.float32)
    for n, job in enumerate(jobs):
        assert job.noise
        job.stream.standard_normal(out=draws[n], dtype=np.float32)
        factors[:, n] = job.noise.multiplier * job.noise.clip, job.noise.patients / job.noise.steps
    spread, expected = torch.from_numpy(factors).to(sums[0].device)
    noise = torch.from_numpy(draws).to(sums[0].device).mul_(spread[:, None]).split(sizes, 1)
    return [
        total.add_(own.view_as(total)).div_(by_run(expected, total))
        for total, own in zip(sums, noise, strict=True)
    ]
