"""Requests that train, and those that watch training."""

from dataclasses import dataclass, field
from typing import Literal

from crossward.arrays import Bools, Floats, Ints
from crossward.protocol.runs import Models, Run, Scaling, Weights
from crossward.protocol.sites import Request


@dataclass(frozen=True)
class Update:
    """Sums of share x value. A site that did not train a run has no share in it."""

    weights: Weights
    optimiser: Weights
    share: Floats
    failed: Ints
    """[runs, sites]: 1 where training gave a value that is not finite."""
    parts: "dict[int, Update]" = field(default_factory=dict)
    """What each insider added to the sum."""


@dataclass(frozen=True)
class Observation:
    """The site adds its model's signals to the audit's `local` trace."""

    phases: Ints
    """For each run; -1 leaves it out."""
    before: bool
    """Whether it also scores the model that it received."""
    insiders: tuple[int, ...]


@dataclass(frozen=True)
class Adaptation:
    """The kept model moves as the given weights have moved, and then trains on."""

    rate: float
    """Adam's learning rate at one step an epoch."""
    precision: float
    """Of the prior on each weight's difference from the given one."""


@dataclass(frozen=True)
class Train(Request[Update]):
    name: str
    """The scheme's."""
    runs: list[Run]
    scaling: Scaling
    active: Bools
    round: int
    epochs: int
    batch_size: int
    passes: int
    """How many times the scheme asks for these epochs in a round. DP's noise allows for it."""
    weights: Weights | None
    """None goes on from the state kept under `name`."""
    optimiser: Weights | None = None
    """Adam's state, where it travels with the weights. It then comes back in the update."""
    keep: bool = False
    """Whether the site keeps its weights and optimiser for the next round."""
    share: Literal["size", "equal"] | None = "equal"
    """None sends no weights back."""
    absence: float = 0.0
    """The chance that the site sits a run's round out."""
    pull: float = 0.0
    """FedProx's mu."""
    control: Weights | None = None
    """SCAFFOLD's shared control variate. The site's new one comes back as the optimiser."""
    adaptation: Adaptation | None = None
    observation: Observation | None = None


@dataclass(frozen=True)
class Release(Request[Models]):
    """A simulated site's own model of one run, as a stack of one."""

    models: Models
    run: int


@dataclass(frozen=True)
class Deliver(Request[None]):
    """A real site saves one run's model, or its own of that run, as the scheme's final one."""

    name: str
    models: Models
    run: int


@dataclass(frozen=True)
class Forget(Request[None]):
    """Drops the training and tuning state kept under `name`."""

    name: str


@dataclass(frozen=True)
class Losses:
    """Sums for each run."""

    loss: Floats
    correct: Floats
    rows: Floats


@dataclass(frozen=True)
class Validate(Request[Losses]):
    models: Models
    active: Bools
    rows: Literal["training", "held_out"] = "held_out"
    remember: str | None = None
    """The name under which the site keeps each row's loss, for `Mark` and `Contrast`."""


@dataclass(frozen=True)
class Mark(Request[None]):
    """The losses last remembered under `name` are the best so far of the `improved` runs."""

    name: str
    improved: Bools


@dataclass(frozen=True)
class Differences:
    """For each pair, sums over patients of their loss differences d and their row counts n."""

    patients: Floats
    d: Floats
    n: Floats
    dd: Floats
    dn: Floats
    nn: Floats


@dataclass(frozen=True)
class Contrast(Request[Differences]):
    """Each incumbent's last losses minus its challenger's best."""

    name: str
    incumbents: Ints
    challengers: Ints
