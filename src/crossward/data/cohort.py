"""The records of a study, checked and typed."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossward.errors import Finding
from crossward.plan import Plan

# A table's columns are float64 (NaN is missing) or pandas categories of text. Images are an array
# [rows, height, width, channels].
Features = pd.DataFrame | NDArray[np.generic]


@dataclass(frozen=True)
class Cohort:
    features: Features
    outcome_name: str
    classes: tuple[str, ...]
    """With two classes, the second is the event."""
    outcome: NDArray[np.int64]
    """Each row's position in `classes`."""
    site_names: tuple[str, ...]
    site: NDArray[np.int64]
    """Each row's position in `site_names`."""
    patient: NDArray[np.int64]
    """Each row's patient, numbered from 0 in order of first appearance."""
    test: NDArray[np.bool_] | None = None
    """The rows of the file's own test split, where it has one."""
    findings: tuple[Finding, ...] = ()
    plan: Plan = field(default_factory=Plan)
    """The plan with its columns named as the data names them, and no range or @file left."""
    dates: tuple[str, ...] = ()
    """The features that were dates, and are now days since 1970."""
    task: Literal["classification", "regression", "survival"] = "classification"
    quantity: NDArray[np.float64] | None = None
    """Regression's outcome (`classes` is then empty and `outcome` all 0), or follow-up time."""
    subgroups: pd.DataFrame = field(default_factory=pd.DataFrame)
    """One column of categories for each of the plan's subgroups."""
    flow: pd.DataFrame = field(default_factory=pd.DataFrame)
    """site, read, filtered, no_outcome, used: what became of each site's rows."""
