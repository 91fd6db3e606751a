"""Requests about what a site holds."""

from dataclasses import dataclass, field

from crossward.arrays import Floats
from crossward.protocol.private import NoisyStatistics
from crossward.protocol.runs import Subset
from crossward.protocol.sites import Request
from crossward.schema import Schema


@dataclass(frozen=True)
class Census:
    """Counts of one site. None stands for a count under the smallest cell."""

    patients: int | None
    rows: int | None
    events: int | None


@dataclass(frozen=True)
class Description:
    schema: Schema
    """Only the categories that fill a cell at this site are named."""
    census: Census
    subgroups: dict[str, tuple[str, ...]]
    overlap: float
    """The mean number of sites at which its patients are seen. Only a simulation knows of any."""
    noisy: NoisyStatistics | None = None


@dataclass(frozen=True)
class Describe(Request[Description]):
    pass


@dataclass(frozen=True)
class Adopt(Request[None]):
    """The schema that all later requests assume."""

    schema: Schema
    subgroups: dict[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Moments:
    """Sums over each subset's training rows. All but `rows` have a second axis."""

    rows: Floats
    count: Floats
    """For each number or channel, and last the outcome: the values that are not missing."""
    total: Floats
    squares: Floats
    not_binary: Floats
    """The values other than 0 and 1."""
    patients: Floats
    """Those who have a value."""
    filled: Floats
    """For each level or missing flag, the sites at which it fills a cell."""


@dataclass(frozen=True)
class Tally(Request[Moments]):
    subsets: list[Subset]


@dataclass(frozen=True)
class Count(Request[Floats]):
    """Each subset's training rows. A site with too few patients counts none of its own."""

    subsets: list[Subset]


ProfileRow = tuple[str, str, str, float]
"""Feature, level, statistic, and its value or NaN."""


@dataclass(frozen=True)
class Profile(Request[list[ProfileRow]]):
    pass
