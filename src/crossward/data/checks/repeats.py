"""Finds records that appear twice, as when a file is joined to a copy of itself."""

import numpy as np
import pandas as pd

from crossward.data.cohort import Cohort
from crossward.errors import Finding

_SMALLEST_PART = 0.05
# Far below chance, since features are not independent.
_PAIRS_BY_CHANCE = 1e-3


def check_repeats(features: pd.DataFrame, cohort: Cohort) -> list[Finding]:
    if cohort.plan.patient:
        return []
    fewest = max(_SMALLEST_PART * len(features), cohort.plan.min_cell)
    rows, group = np.arange(len(features)), cohort.outcome
    pairs_by_chance = len(features) ** 2 / 2
    for _, cells in features.items():
        codes, distinct = pd.factorize(cells.iloc[rows], use_na_sentinel=False)
        pairs_by_chance *= ((np.bincount(codes) / len(rows)) ** 2).sum()
        group = pd.factorize(group * len(distinct) + codes)[0]
        # Only rows that still have a twin go on, so a few columns settle it.
        twinned = np.bincount(group)[group] > 1
        rows, group = rows[twinned], group[twinned]
        if len(rows) < fewest:
            return []
    message = (
        "Many rows equal another in every feature and the outcome, which chance does not explain. "
        "A copy can be trained on while its twin is tested, so figures may be too good. Remove "
        "the copies, or name the patient's id with --patient."
    )
    return [Finding("repeated-rows", message)] * bool(pairs_by_chance < _PAIRS_BY_CHANCE)
