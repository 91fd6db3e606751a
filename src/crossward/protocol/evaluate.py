"""Requests that measure how well models predict held-out patients."""

from dataclasses import dataclass
from typing import Literal

from crossward.arrays import Floats, Ints
from crossward.protocol.describe import Census
from crossward.protocol.runs import Models
from crossward.protocol.sites import Request


@dataclass(frozen=True)
class ScoreMoments:
    """Of the scores: the log odds of each ranked class or of the event, or the predicted value."""

    rows: float
    total: Floats
    squares: Floats


@dataclass(frozen=True)
class Score(Request[ScoreMoments]):
    """The site predicts its held-out rows with the runs of one kind, and keeps the predictions."""

    name: str
    models: Models
    kind: Literal["fold", "without"] = "fold"


@dataclass(frozen=True)
class Figure:
    """One metric at one site, for each of the names asked about."""

    values: Floats
    covariance: Floats
    """Between the names, over the site's patients."""
    cases: int
    """The patients that limit its precision: for AUC, those of the rarer outcome."""
    note: str = ""
    retrained: Floats | None = None
    """[names, runs], on a hold-out: the values of the audit's runs; NaN for a name with none."""


@dataclass(frozen=True)
class Summary:
    census: Census
    figures: dict[str, Figure]


@dataclass(frozen=True)
class Summarise(Request[Summary]):
    names: list[str]


@dataclass(frozen=True)
class Selection:
    """One name's predictions for everyone, or for one subgroup."""

    name: str
    centre: Floats
    spread: Floats
    """Where the scores lie, so that fixed bins can resolve them."""
    subgroup: tuple[str, int] | None = None
    without: int | None = None
    """A site that adds nothing."""


@dataclass(frozen=True)
class Totals:
    rows: int
    patients: int
    events: int
    sides: Ints
    """[scores, 2]: the patients without and with the outcome that each score is for."""
    sums: dict[str, float]
    """Of each row statistic."""
    histogram: Floats
    """[scores, folds, outcome, bins], weighted."""
    score_sums: Floats
    """[scores, bins], weighted."""
    profile: Floats
    """In the first score's bins: rows, and sums of weight, prediction, outcome and its square."""


@dataclass(frozen=True)
class Total(Request[Totals]):
    selection: Selection


@dataclass(frozen=True)
class Spread(Request[dict[str, float]]):
    """For each metric, the sum of the patients' squared influence on it."""

    selection: Selection
    means: dict[str, float]
    rows: int
    tables: dict[str, Floats]
    """For the metrics of the histogram, one row's influence, shaped as it is."""


@dataclass(frozen=True)
class Baseline(Request[float | None]):
    """The site's cumulative hazard at the plan's horizon, for a score of 0 from one run."""

    models: Models
    run: int
