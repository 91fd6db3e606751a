"""Runs: repeats of a scheme that differ only in their rows, seed and settings."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
import torch

from crossward.arrays import Floats, Ints
from crossward.plan import Plan

Weights = dict[str, torch.Tensor]
"""Named tensors with a leading run axis."""

EVERY_SITE = -1
POOL = -2
"""All rows in one place. Only simulated sites can do this."""


@dataclass(frozen=True)
class Split:
    """Which patients a run trains on, and which it holds out.

    `fold` holds out fold `index`. `half` is the audit's run `index`: it trains on one side of its
    pair's coins or, in blocks of five, on four fifths. `without` holds out the site `index`.
    `all` is the final model's patients, and `everyone` includes any hold-out.
    With `tuning`, a fifth of the training patients are held out instead.
    """

    kind: Literal["fold", "all", "half", "without", "everyone"]
    index: int = 0
    tuning: bool = False
    fraction: float = 1.0
    """Of the training patients, for a learning curve."""

    @property
    def label(self) -> str:
        """Names the random streams. Candidates and schemes share them, which pairs them."""
        return f"{self.kind} {self.index}"


def released_split(plan: Plan) -> Split:
    if plan.audit_released:
        return Split("half")
    # With a hold-out, the model that was evaluated is the one released.
    return Split("fold" if plan.folds == 1 else "all")


def training_fraction(split: Split, plan: Plan) -> float:
    """The share of the patients outside any hold-out that a split trains on, on average."""
    parts = {
        "fold": plan.folds or 1,
        "half": plan.audit_block,
    }.get(split.kind, 1)
    return 1 - 1 / parts if parts > 1 else 1.0


@dataclass(frozen=True)
class Settings:
    learning_rate: float
    weight_decay: float
    rounds: int
    optimiser: str = "adam"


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
    """Each run sees (input - centre) * scale, and 0 for a missing number.

    Its outputs are read as offset + gain * output. All are [runs, ...].
    """

    centre: torch.Tensor
    scale: torch.Tensor
    offset: torch.Tensor
    gain: torch.Tensor

    @classmethod
    def of(cls, centre: torch.Tensor, scale: torch.Tensor, outputs: int) -> Self:
        return cls(centre, scale, torch.zeros(len(centre), outputs), torch.ones(len(centre), 1))

    @classmethod
    def left_to_site(cls, runs: int) -> Self:
        """For runs of one site's own rows, whose sums would show single patients by difference."""
        return cls.of(torch.zeros(runs, 0), torch.zeros(runs, 0), 1)

    @property
    def is_left_to_site(self) -> bool:
        return self.centre.shape[1] == 0

    def take(self, runs: Sequence[int] | Ints) -> Self:
        return type(self)(**take(vars(self), runs))

    def first(self, runs: int) -> Self:
        return type(self)(**first(vars(self), runs))

    def to(self, device: torch.device) -> Self:
        return type(self)(**moved(vars(self), device))


@dataclass(frozen=True)
class Models:
    """One model a run: a mixture of `members`' predictions, or what each site keeps by name."""

    subsets: list[Subset]
    scaling: Scaling
    members: list[Weights] = field(default_factory=list)
    shares: Floats | None = None
    """[runs, members], where there are several members."""
    kept: str | None = None
    slots: Ints | None = None
    """[runs, sites]: at a site, where in `members` its own model of each run is."""

    def only(self, run: int, site: int = 0) -> "Models":
        """One run as a stack of one: the site's own model of it, where sites have their own."""
        slot = run if self.slots is None else int(self.slots[run, site])
        members = [moved(take(member, [slot]), "cpu") for member in self.members]
        shares = None if self.shares is None else self.shares[[run]]
        return Models([self.subsets[run]], self.scaling.take([run]), members, shares)

    @classmethod
    def joined(cls, stacks: Sequence["Models"]) -> "Models":
        """Stacks of one scheme, end to end."""
        shares = [own.shares for own in stacks if own.shares is not None]
        slots, held = [], 0
        for own in stacks:
            if own.slots is not None:
                slots.append(own.slots + held)
                held += len(next(iter(own.members[0].values())))
        return Models(
            [subset for own in stacks for subset in own.subsets],
            Scaling(**joined([vars(own.scaling) for own in stacks])),
            [joined(each) for each in zip(*(own.members for own in stacks), strict=True)],
            np.concatenate(shares) if shares else None,
            stacks[0].kept,
            np.concatenate(slots) if slots else None,
        )

    def arranged(self, subsets: list[Subset]) -> "Models":
        """The same models, in the order of `subsets`."""
        places = {subset: n for n, subset in enumerate(self.subsets)}
        order = [places[subset] for subset in subsets]
        return Models(
            subsets,
            self.scaling.take(order),
            [take(own, order) for own in self.members] if self.slots is None else self.members,
            None if self.shares is None else self.shares[order],
            self.kept,
            None if self.slots is None else self.slots[order],
        )


def take(weights: Weights, runs: Sequence[int] | Ints) -> Weights:
    index = torch.as_tensor(runs, dtype=torch.long)
    return {name: tensor[index] for name, tensor in weights.items()}


def moved(weights: Weights, device: torch.device | str) -> Weights:
    return {name: tensor.to(device) for name, tensor in weights.items()}


def joined(stacks: Sequence[Weights]) -> Weights:
    return {name: torch.cat([stack[name] for stack in stacks]) for name in stacks[0]}


def first(weights: Weights, runs: int) -> Weights:
    """Views of the first runs."""
    return {name: tensor[:runs] for name, tensor in weights.items()}


def by_run(values: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """One value a run, shaped to broadcast against `like`."""
    return values.view(-1, *[1] * (like.ndim - 1))
