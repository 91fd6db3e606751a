"""Requests of the membership audit. Coins and per-patient scores stay at the site."""

from dataclasses import dataclass
from typing import Literal

from crossward.arrays import Floats, Ints
from crossward.protocol.runs import Models
from crossward.protocol.sites import Request

PHASES = 2
"""Early and late rounds are summed apart, since they leak differently."""

Observers = dict[str, tuple[str, ...]]
"""The traces that each observer sees beside the released model.

`before` is the model that a site receives, `local` the one it sends, and `others` the average of
all sites but the insider. `local step` and `others step` are their changes from `before`.
`leverage` is how much of a record's direction the site's Hessian covers.
"""


@dataclass(frozen=True)
class Observe(Request[None]):
    """The `sites` add these models' signals to their `others` trace."""

    models: Models
    phases: Ints
    """For each run; -1 leaves it out."""
    sites: tuple[int, ...]


@dataclass(frozen=True)
class Attack(Request[None]):
    """The site attacks the audit's runs, and keeps every attack's scores."""

    models: Models
    observers: Observers


@dataclass(frozen=True)
class View:
    """Names one set of kept scores."""

    observer: str
    attack: str


NEGATIVE_CONTROL = View("control", "negative")
POSITIVE_CONTROL = View("control", "positive")


@dataclass(frozen=True)
class Scope:
    """A way to group patients."""

    kind: Literal["overall", "class", "subgroup"]
    groups: tuple[str, ...] = ("",)
    column: str = ""


OVERALL = Scope("overall")
MOST_EXPOSED = Scope("subgroup", ("most exposed tenth",))


@dataclass(frozen=True)
class Histogram:
    counts: Ints
    """[groups, member, bins] over all runs."""
    patients: Ints
    distinct: Ints
    """[groups, member]: the patients who are ever a non-member, and ever a member."""


@dataclass(frozen=True)
class Bin(Request[Histogram]):
    view: View
    scope: Scope


@dataclass(frozen=True)
class Variation:
    """Sums of influence on each figure, all [metrics, groups]."""

    patients: Floats
    """Squares of each patient's sum."""
    cells: Floats
    """Squares of each patient's sum within each pair of runs."""
    pairs: Floats
    """Each pair's sum, on a last axis."""


@dataclass(frozen=True)
class Vary(Request[Variation]):
    view: View
    scope: Scope
    influence: Floats
    """[metrics, groups, member, bins]."""


@dataclass(frozen=True)
class Gap:
    """Non-members' mean loss minus members', times the patients."""

    patients: int
    total: float
    variation: Variation


@dataclass(frozen=True)
class LossGap(Request[Gap]):
    pass


@dataclass(frozen=True)
class Risk:
    metric: str
    value: float
    low: float
    high: float
    patients: int | None
    note: str = ""


@dataclass(frozen=True)
class OwnRisk(Request[list[Risk]]):
    """The site's own figures, worked out at the site."""

    view: View
