"""The records of a study, checked and typed."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossward.errors import Finding
from crossward.plan import Plan
from crossward.schema import Spelling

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
    places: NDArray[np.int64] | None = None
    """Each row's line in its file."""
    spellings: tuple[Spelling, ...] = ()

    def of_site(self, site: int) -> Self:
        """Only that site's rows, as it would hold them itself."""
        own = self.site == site

        def rows(column: Any) -> Any:
            if isinstance(column, pd.DataFrame):
                return column[own].reset_index(drop=True) if len(column) else column
            return None if column is None else column[own]

        by_row = ("features", "outcome", "site", "test", "quantity", "subgroups", "places")
        patient = pd.factorize(self.patient[own])[0].astype(np.int64)
        return replace(
            self, patient=patient, **{name: rows(getattr(self, name)) for name in by_row}
        )
