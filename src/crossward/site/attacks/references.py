"""Attacks that compare a target run with reference runs, patient by patient.

Arrays are [runs, patients]. Runs come in blocks, in which each patient is left out exactly once:
pairs of twins, by default. A run's references are the runs of the other blocks, since its own
block would give the answer away through the counts.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crossward.arrays import Bools, Floats

# A record's variance leans on the pooled one as if that were worth this many runs.
_LIRA_PRIOR_RUNS = 8


def sum_of_references(values: Floats, block: int) -> Floats:
    """[blocks, 1, patients], from [blocks, block, patients] or [runs, patients]."""
    own = values.reshape(-1, block, values.shape[-1]).sum(1, keepdims=True)
    return own.sum(0) - own


@dataclass(frozen=True)
class Side:
    """A record's signal in the references that trained on it, or in those that did not."""

    mean: Floats
    squares: Floats
    count: int

    @classmethod
    def of(cls, signal: Floats, chosen: Bools, block: int) -> Self:
        blocks = len(signal) // block
        count = int(chosen[:, 0].sum()) // blocks * (blocks - 1)
        # Centred first, since sums of squares of large margins would cancel.
        centre = signal.mean(0)
        centred = (signal - centre) * chosen
        mean = sum_of_references(centred, block) / count
        squares = sum_of_references(centred**2, block) - count * mean**2
        return cls(mean + centre, np.maximum(squares, 0), count)

    def variance(self, prior_runs: int) -> Floats:
        freedom = self.count - 1
        pooled = self.squares.mean(-1, keepdims=True) / freedom if freedom else 1.0
        return (prior_runs * pooled + self.squares) / (prior_runs + freedom) + 1e-12


def sides(signal: Floats, member: Bools, block: int) -> tuple[Side, Side]:
    return Side.of(signal, member, block), Side.of(signal, ~member, block)


def lira(signal: Floats, member: Bools, block: int) -> Floats:
    """Carlini et al. 2022: the log ratio of two Gaussians fitted to each record."""
    target = signal.reshape(-1, block, signal.shape[-1])
    log_density = []
    for side in sides(signal, member, block):
        variance = side.variance(_LIRA_PRIOR_RUNS)
        log_density.append(-((target - side.mean) ** 2 / variance + np.log(variance)) / 2)
    return (log_density[0] - log_density[1]).reshape(signal.shape)


def rmia(log_likelihood: Floats, block: int) -> Floats:
    """Zarifzadeh et al. 2024: the log of the target's likelihood over the references' mean."""
    target = log_likelihood.reshape(-1, block, log_likelihood.shape[-1])
    own = np.logaddexp.reduce(target, axis=1, keepdims=True)
    # Sums before and after each block: subtracting one from the total would cancel.
    nothing = np.full_like(own[:1], -np.inf)
    before = np.logaddexp.accumulate(np.concatenate([nothing, own[:-1]]))
    after = np.logaddexp.accumulate(np.concatenate([nothing, own[:0:-1]]))[::-1]
    mean = np.logaddexp(before, after) - np.log(len(log_likelihood) - block)
    return (target - mean).reshape(log_likelihood.shape)


def exposure(signal: Floats, member: Bools) -> Floats:
    """How far training on each patient moves their signal, in units of its spread."""
    inside = np.where(member, signal, 0).sum(0) / member.sum(0)
    outside = np.where(member, 0, signal).sum(0) / (~member).sum(0)
    variance = ((signal - np.where(member, inside, outside)) ** 2).mean(0)
    return (inside - outside) / np.sqrt(variance + variance.mean() + 1e-12)
