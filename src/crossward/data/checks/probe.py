"""A cheap model that tells how well columns predict an outcome within sites, on unseen patients.

It is ridge regression with each site's means taken out, so prevalence counts for nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_FOLDS = 3
_MOST_LEVELS = 30
_FEW_NUMBERS = 12
_MOST_INPUTS = 300
_PENALTY = 1.0


@dataclass(frozen=True)
class _Fold:
    held_out: NDArray[np.bool_]
    chosen: NDArray[np.intp]
    gram: Floats
    moments: Floats
    inputs: Floats


class Probe:
    def __init__(self, features: pd.DataFrame, site: Ints, patient: Ints, targets: Floats) -> None:
        """`targets` is [rows, outputs]. Patients must be numbered in a random order."""
        self._site, self._fold = site, patient % _FOLDS
        self.targets = self._centred(targets)
        self._blocks = {str(name): self._scaled(_inputs(cells)) for name, cells in features.items()}
        self._owners: NDArray[np.object_] = np.array([], dtype=object)
        self._folds: list[_Fold] = []

    def alone(self, name: str) -> Floats:
        """Each row's predictions from one column."""
        block = self._blocks[name]
        predictions = np.zeros_like(self.targets)
        for fold in range(_FOLDS):
            train = self._fold != fold
            seen = block[train]
            weights = _ridge(seen.T @ seen, seen.T @ self.targets[train])
            predictions[~train] = block[~train] @ weights
        return predictions

    def together(self, names: Sequence[str]) -> tuple[Floats, str]:
        """Predictions from these columns, and the one that counts most.

        A later call may only name fewer of them.
        """
        if not self._folds:
            self._prepare(names)
        predictions, weight = np.zeros_like(self.targets), dict.fromkeys(names, 0.0)
        for fold in self._folds:
            owners = self._owners[fold.chosen]
            active = np.array([owner in weight for owner in owners], dtype=bool)
            weights = _ridge(fold.gram[np.ix_(active, active)], fold.moments[active])
            predictions[fold.held_out] = fold.inputs[:, active] @ weights
            explained = (weights * fold.moments[active]).sum(axis=1)
            for owner, part in zip(owners[active], explained, strict=True):
                weight[owner] += part
        return predictions, max(weight, key=weight.__getitem__)

    def _prepare(self, names: Sequence[str]) -> None:
        inputs = np.hstack([self._blocks[name] for name in names])
        widths = [self._blocks[name].shape[1] for name in names]
        self._owners = np.repeat(np.array(names, dtype=object), widths)
        for fold in range(_FOLDS):
            train = self._fold != fold
            moments = inputs.T @ (self.targets * train[:, None])
            # Chosen on the training rows alone: among thousands of columns, some fit by chance.
            chosen = np.argsort(-np.abs(moments).max(axis=1), kind="stable")[:_MOST_INPUTS]
            few = inputs[:, chosen]
            seen = few[train]
            self._folds.append(_Fold(~train, chosen, seen.T @ seen, moments[chosen], few[~train]))

    def _centred(self, values: Floats) -> Floats:
        sizes = np.maximum(np.bincount(self._site), 1)
        means = np.array([np.bincount(self._site, column) / sizes for column in values.T])
        return values - means.T[self._site]

    def _scaled(self, inputs: Floats) -> Floats:
        centred = self._centred(inputs)
        spread = centred.std(axis=0)
        # What centring leaves of a column that is constant at each site is rounding error.
        return centred / np.where(spread > 1e-9 * (1 + inputs.std(axis=0)), spread, np.inf)


def ranks(values: Floats) -> Floats:
    """From 0 to 1, with ties sharing a rank."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[position] / len(values)


def _inputs(cells: "pd.Series[Any]") -> Floats:
    codes, distinct = pd.factorize(cells)
    known = codes >= 0
    inputs = [] if known.all() and len(distinct) > 2 else [codes != (0 if known.all() else -1)]
    if known.all() and len(distinct) <= 2:
        return np.array(inputs, dtype=float).T
    if cells.dtype != float or len(distinct) <= _FEW_NUMBERS:
        commonest = np.argsort(-np.bincount(codes[known]), kind="stable")[:_MOST_LEVELS]
        return np.array([*inputs, *(codes == code for code in commonest)], dtype=float).T
    values = cells.to_numpy()[known]
    middle = ranks(values) - 0.5
    shapes = np.zeros((3, len(codes)))
    shapes[:, known] = values - values.mean(), middle, middle**2
    return np.array([*inputs, *shapes], dtype=float).T


def _ridge(gram: Floats, moments: Floats) -> Floats:
    return np.linalg.solve(gram + _PENALTY * np.eye(len(gram)), moments).astype(float)
