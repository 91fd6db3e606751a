"""Whether members and non-members differ in their records, which an attack would take for a leak.

A classifier is cross-validated on the records alone. It adds up one ridge regression for each
column, and one for each column's relation to the outcome. Cross-validated scores have no simple
null distribution, so it is compared with itself on shuffled memberships, which is exact.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from crossward.arrays import Bools, Floats
from crossward.data.checks.probe import ranks
from crossward.data.cohort import Cohort
from crossward.data.spelling import listing
from crossward.errors import Refusal
from crossward.external.reading import features_of
from crossward.randomness import stream

_FOLDS = 5
_SHUFFLES = 399
# For each of two tests, so like groups are refused at most 4 times in 100.
_LEVEL = 0.02
_PENALTY = 10.0
_MOST_LEVELS = 50
_MOST_CLASSES = 4
_MOST_NAMED = 8


def refuse_if_different(cohort: Cohort, member: Bools) -> None:
    """`member` is by patient."""
    names, skills = _skills(cohort, member)
    if not names:
        return
    standard = (skills - skills.mean(1, keepdims=True)) / (skills.std(1, keepdims=True) + 1e-12)
    together, strongest = skills.sum(0), standard.max(0)
    if min(np.mean(own >= own[0] - 1e-6) for own in (together, strongest)) > _LEVEL:
        return
    order = np.argsort(-standard[:, 0])[:_MOST_NAMED]
    clear = [names[n] for n in order if standard[n, 0] > np.quantile(strongest, 0.95)]
    where = (
        f"in {', '.join(clear)}" if clear else f"a little in many columns, led by {names[order[0]]}"
    )
    raise Refusal(
        f"Members and non-members can be told apart by their records alone: they differ {where}. "
        "An attack would mistake that for leakage. Use non-members who were held out at random "
        "from the same sites and period, or audit the training itself with --train, which draws "
        "its own groups. If a column is the model's output or names the table, --exclude it."
    )


def inputs_of(cells: "pd.Series[Any]") -> Floats:
    """[rows, inputs]: a column's commonest categories, or its ranks and their squares."""
    if isinstance(cells.dtype, pd.CategoricalDtype) or cells.nunique(dropna=False) <= 2:
        codes = pd.factorize(cells, use_na_sentinel=False)[0]
        commonest = np.argsort(-np.bincount(codes), kind="stable")[:_MOST_LEVELS]
        return (codes[:, None] == commonest[: 1 if len(commonest) == 2 else None]).astype(float)
    known = cells.notna().to_numpy()
    middle = np.zeros(len(cells))
    middle[known] = ranks(cells.to_numpy(float)[known]) - 0.5
    return np.column_stack([middle, middle**2, ~known])


def mean_by_patient(cohort: Cohort) -> sparse.csr_array:
    """[patients, rows]."""
    shares = 1 / np.bincount(cohort.patient)[cohort.patient]
    return sparse.csr_array((shares, (cohort.patient, np.arange(len(shares)))))


def _blocks(cohort: Cohort) -> Iterator[tuple[str, Floats]]:
    """What a message calls each group of inputs, and its [rows, inputs]."""
    outcome: pd.Series[Any] = pd.Series(cohort.outcome, dtype="category")
    if cohort.quantity is not None:
        outcome = pd.Series(cohort.quantity)
    yield listing([cohort.outcome_name]), inputs_of(outcome)
    yield "their number of rows", inputs_of(pd.Series(np.bincount(cohort.patient)[cohort.patient]))
    columns = {**dict(cohort.subgroups.items()), **dict(features_of(cohort).items())}
    if cohort.plan.site:
        columns[cohort.plan.site] = pd.Series(cohort.site, dtype="category")
    response = _standardised(inputs_of(outcome)[:, :_MOST_CLASSES])
    for name, cells in columns.items():
        inputs, shown = _standardised(inputs_of(cells)), listing([str(name)])
        yield shown, inputs
        products = (inputs[:, :, None] * response[:, None]).reshape(len(inputs), -1)
        yield f"how {shown} relates to the outcome", products


def _standardised(inputs: Floats) -> Floats:
    varying = inputs[:, inputs.std(0) > 1e-9]
    return (varying - varying.mean(0)) / varying.std(0)


def _skills(cohort: Cohort, member: Bools) -> tuple[list[str], Floats]:
    """[blocks, the truth and then the shuffles]: held-out guesses' covariance with membership."""
    draws = stream(cohort.plan.seed, "comparability")
    order = draws.permutation(len(member))
    truth = ((member - member.mean()) / member.std())[order].astype(np.float32)
    targets = np.stack([truth, *(draws.permutation(truth) for _ in range(_SHUFFLES))], axis=1)
    averager = mean_by_patient(cohort)[order]
    names, skills = [], []
    for name, rows in _blocks(cohort):
        inputs = _standardised(averager @ rows).astype(np.float32)
        if not inputs.size:
            continue
        folds = np.array_split(inputs, _FOLDS)
        grams = np.array([own.T @ own for own in folds], dtype=float)
        pairs = zip(folds, np.array_split(targets, _FOLDS), strict=True)
        moments = np.array([own.T @ target for own, target in pairs], dtype=float)
        others = grams.sum(0) - grams + _PENALTY * np.eye(inputs.shape[1])
        weights = np.linalg.solve(others, moments.sum(0) - moments)
        names.append(name)
        skills.append((weights * moments).sum((0, 1)))
    return names, np.array(skills)
