"""Runs: repeats of a scheme that differ only in their rows, seed and settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import torch

from crossward.arrays import Floats, Ints

Weights = dict[str, torch.Tensor]
"""Named tensors with a leading run axis."""

EVERY_SITE = -1
POOL = -2
"""All rows in one place. Only simulated sites can do this."""


@dataclass(frozen=True)
class Split:
    """Which patients a run trains on, and which it holds out.

    `fold` holds out fold `index`. `half` is the audit's run `index`: it trains on one side of
    its pair's coins or, in blocks of five, on four fifths. With `tuning`, a fifth of the training patients are held out instead.
    """

    kind: Literal["fold", "all", "half"]
    index: int = 0
    tuning: bool = False

    @property
    def label(self) -> str:
        """Names the random streams. Candidates and schemes share them, which pairs them."""
        return f"{self.kind} {self.index}"


@dataclass(frozen=True)
class Settings:
    learning_rate: float
    weight_decay: float
    rounds: int


@dataclass(frozen=True)
class Subset:
    """A split of every site's patients, of one site's, or of the pool."""

    split: Split
    site: int = EVERY_SITE


@dataclass(frozen=True)
class Run:
    subset: Subset
    settings: Settings


@dataclass(frozen=True)
class Scaling:
    """Each run sees (input - centre) * scale, and 0 for a missing number. Both [runs, inputs]."""

    centre: torch.Tensor
    scale: torch.Tensor

    def take(self, runs: Sequence[int] | Ints) -> Self:
        index = torch.as_tensor(runs, dtype=torch.long)
        return type(self)(self.centre[index], self.scale[index])


@dataclass(frozen=True)
class Models:
    """One model a run: a mixture of `members`' predictions, or what each site keeps by name."""

    subsets: list[Subset]
    scaling: Scaling
    members: list[Weights] = field(default_factory=list)
    shares: Floats | None = None
    """[runs, members], where there are several members."""
    kept: str | None = None


def take(weights: Weights, runs: Sequence[int] | Ints) -> Weights:
    index = torch.as_tensor(runs, dtype=torch.long)
    return {name: tensor[index] for name, tensor in weights.items()}


def by_run(values: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """One value a run, shaped to broadcast against `like`."""
    return values.view(-1, *[1] * (like.ndim - 1))
