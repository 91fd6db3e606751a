"""Requests that measure how well models predict held-out patients."""

from dataclasses import dataclass

from crossward.arrays import Floats, Ints
from crossward.protocol.describe import Census
from crossward.protocol.runs import Models
from crossward.protocol.sites import Request

ROW_METRICS = ("accuracy", "log_loss", "brier")
METRICS = ("auc", *ROW_METRICS)


@dataclass(frozen=True)
class ScoreMoments:
    rows: float
    total: Floats
    """Of each ranked class's log odds."""
    squares: Floats


@dataclass(frozen=True)
class Score(Request[ScoreMoments]):
    """The site predicts each fold's held-out rows, and keeps the predictions under `name`."""

    name: str
    models: Models


@dataclass(frozen=True)
class Figure:
    """One metric at one site, for each of the names asked about."""

    values: Floats
    covariance: Floats
    """Between the names, over the site's patients."""
    cases: int
    """The patients that limit its precision: for AUC, those of the rarer outcome."""
    note: str = ""


@dataclass(frozen=True)
class Summary:
    census: Census
    figures: dict[str, Figure]


@dataclass(frozen=True)
class Summarise(Request[Summary]):
    names: list[str]


@dataclass(frozen=True)
class Grid:
    """Where each ranked class's scores lie, so that fixed bins can resolve them."""

    centre: Floats
    spread: Floats


@dataclass(frozen=True)
class Totals:
    rows: float
    totals: Floats
    """Of ROW_METRICS."""
    histogram: Ints
    """[ranked classes, folds, outcome, bins]."""
    patients: Ints
    """[ranked classes, outcome]."""


@dataclass(frozen=True)
class Total(Request[Totals]):
    name: str
    grid: Grid


@dataclass(frozen=True)
class Spread(Request[Floats]):
    """The sum of the patients' squared influence on each of METRICS, taken over all sites."""

    name: str
    grid: Grid
    rows: float
    means: Floats
    influence: Floats
    """Of one row on AUC, shaped as the histogram."""
