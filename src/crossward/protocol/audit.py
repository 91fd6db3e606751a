"""Requests of the membership audit. Coins and per-patient scores stay at the site."""

from dataclasses import dataclass

from crossward.arrays import Floats, Ints
from crossward.protocol.runs import Models
from crossward.protocol.sites import Request


@dataclass(frozen=True)
class Attack(Request[None]):
    """The site attacks the half-sample runs, and keeps every attack's scores."""

    models: Models


@dataclass(frozen=True)
class View:
    """Names one set of kept scores."""

    observer: str
    attack: str


@dataclass(frozen=True)
class Histogram:
    counts: Ints
    """[groups, member, bins] over all runs."""
    patients: Ints


@dataclass(frozen=True)
class Bin(Request[Histogram]):
    view: View
    scope: str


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
    scope: str
    influence: Floats
    """[metrics, groups, member, bins]."""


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
