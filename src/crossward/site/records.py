"""The rows that a host holds, and which of them a subset means at which site."""

from collections.abc import Sequence
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd

from crossward.arrays import Ints
from crossward.data.cohort import Cohort
from crossward.plan import Plan
from crossward.protocol.describe import Census
from crossward.protocol.runs import Split, Subset
from crossward.randomness import Entropy
from crossward.site.patients import Patients
from crossward.tasks.base import Truth

Asked = tuple[int, ...]
"""The sites that a request went to."""
Role = Literal["training", "held_out"]

NO_ROWS = np.empty(0, dtype=np.int32)


class Records:
    def __init__(
        self,
        cohort: Cohort,
        secrets: list[int],
        plan: Plan,
        entropy: int | None = None,
        real: bool = False,
    ) -> None:
        assert plan.folds
        self.cohort = cohort
        self.entropy = Entropy(entropy)
        self.real = real
        self.secrets = secrets
        self.folds = plan.folds
        self.min_cell = plan.min_cell
        self.patients = Patients(cohort, secrets, plan, self.entropy)
        quantity = np.zeros(len(cohort.site)) if cohort.quantity is None else cohort.quantity
        self.truth = Truth(cohort.outcome, quantity, cohort.site)
        visits = pd.unique(cohort.patient * len(cohort.site_names) + cohort.site)
        self.sites_per_patient = np.bincount(visits // len(cohort.site_names))
        order = np.argsort(cohort.site, kind="stable").astype(np.int32)
        sizes = np.bincount(cohort.site, minlength=len(cohort.site_names))
        self.site_rows: list[Ints] = list(np.split(order, np.cumsum(sizes)[:-1]))
        self.too_small = [self.count_patients(rows) < self.min_cell for rows in self.site_rows]
        self.rows_at = cache(self._rows_at)

    def sites_of(self, subset: Subset, asked: Asked) -> Asked:
        if subset.site < 0:
            return asked
        return (subset.site,) if subset.site in asked else ()

    def rows(self, subset: Subset, asked: Asked, role: Role) -> Ints:
        parts = [self.rows_at(subset.split, site, role) for site in self.sites_of(subset, asked)]
        return np.concatenate([NO_ROWS, *parts])

    def _rows_at(self, split: Split, site: int, role: Role) -> Ints:
        rows = self.site_rows[site]
        return rows[self.patients.roles(split)[role == "held_out"][self.cohort.patient[rows]]]

    def count_patients(self, rows: Ints) -> int:
        return len(pd.unique(self.cohort.patient[rows]))

    def patient_at_site(self, rows: Ints) -> Ints:
        """Numbers the rows' patients from 0. Real sites cannot match patients, so nor does this."""
        unit = self.cohort.site[rows] * len(self.cohort.patient) + self.cohort.patient[rows]
        return np.unique(unit, return_inverse=True)[1]

    def large_enough(self, rows: Sequence[Ints]) -> Ints:
        """Joins the sites' rows, without those of a site whose patients fill no cell."""
        parts = [own for own in rows if self.count_patients(own) >= self.min_cell]
        return np.concatenate([NO_ROWS, *parts])

    def census(self, rows: Ints) -> Census:
        patients = self.count_patients(rows)
        if patients < self.min_cell:
            return Census(None, None, None)
        if len(self.cohort.classes) != 2:
            return Census(patients, len(rows), None)
        events = self.count_patients(rows[self.cohort.outcome[rows] == 1])
        # Few non-events are as telling as few events, and none gives every outcome away.
        small = any(count < self.min_cell for count in (events, patients - events))
        return Census(patients, len(rows), None if small else events)
