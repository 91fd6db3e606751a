"""Leaks that touch only some of the rows, and so escape an AUC or an R²."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossward.data.cohort import Cohort
from crossward.data.table import Mask

_FEW_NUMBERS = 12
_FEWEST_ROWS = 5
_PURE = 0.95
_RARE, _COMMON = 0.15, 0.6
_SMALLEST_PART = 0.02
_PART_OF_CLASS = 0.2
_CHANCE = 1e-10


def settling_columns(features: pd.DataFrame, cohort: Cohort) -> set[str]:
    """Columns whose values or gaps, between them, make the outcome certain for much of a class.

    Death in intensive care does so for death in hospital, and misses those who die later.
    """
    classes = len(cohort.classes)
    by_site = np.bincount(
        cohort.site * classes + cohort.outcome, minlength=len(cohort.site_names) * classes
    ).reshape(-1, classes)
    chance = by_site[cohort.site, cohort.outcome] / by_site.sum(axis=1)[cohort.site]
    settled = np.zeros(len(features), dtype=bool)
    columns: dict[int, set[str]] = {}
    for name in features.columns:
        for group in _groupings(features[name]):
            for label, rows in _pure_groups(group, chance, cohort):
                settled |= rows
                columns.setdefault(label, set()).add(name)
    enough = _PART_OF_CLASS * by_site.sum(axis=0)
    covered = np.bincount(cohort.outcome[settled], minlength=classes) >= enough
    return {name for label, names in columns.items() if covered[label] for name in names}


def _groupings(cells: "pd.Series[Any]") -> Iterator[NDArray[np.intp]]:
    codes, distinct = pd.factorize(cells)
    if codes.min() < 0:
        yield (codes >= 0).astype(np.intp)
    if cells.dtype != float or len(distinct) <= _FEW_NUMBERS:
        yield codes + 1


def _pure_groups(
    group: NDArray[np.intp], chance: NDArray[np.float64], cohort: Cohort
) -> Iterator[tuple[int, Mask]]:
    """Groups of nearly one class, where `chance` (that class's share at the site) says not."""
    classes, outcome = len(cohort.classes), cohort.outcome
    cells = (group.max() + 1) * classes
    counts = np.bincount(group * classes + outcome, minlength=cells).reshape(-1, classes)
    pure = counts >= _PURE * counts.sum(axis=1, keepdims=True)
    large = counts >= np.maximum(_FEWEST_ROWS, _SMALLEST_PART * counts.sum(axis=0))
    for value, label in np.argwhere(pure & large):
        rows = (group == value) & (outcome == label)
        expected = chance[rows][np.unique(cohort.patient[rows], return_index=True)[1]]
        # Being free of a rare event is no surprise: honest low-risk groups are, too.
        if expected.mean() >= _COMMON:
            continue
        # Nor is a group 95% pure where half the patients have the event anyway.
        strays = 1 - rows.sum() / counts[value].sum()
        if np.log(expected).sum() < np.log(_CHANCE) and (strays <= 0.01 or expected.mean() < _RARE):
            yield int(label), rows


def copies(cells: "pd.Series[Any]", quantity: NDArray[np.float64]) -> bool:
    """Whether many rows hold the outcome itself, as relapse-free time does survival time."""
    if cells.dtype != float:
        return False
    same = cells.to_numpy() == quantity
    shares = np.unique(quantity, return_counts=True)[1] / len(quantity)
    # On a coarse scale, a score at baseline honestly equals the later one.
    fine = (shares**2).sum() < 0.01
    return bool(fine and same.mean() > 0.25)
