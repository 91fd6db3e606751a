"""Finds features that give the outcome away, singly or together."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from crossward.data.checks.giveaways import copies, settling_columns
from crossward.data.checks.probe import Floats, Ints, Probe, ranks
from crossward.data.cohort import Cohort
from crossward.data.columns import EVERY_COLUMN
from crossward.data.spelling import listing
from crossward.data.table import Mask
from crossward.errors import Finding

_MOST_ROWS = 3000
_FEWEST_ROWS = 30
_FEWEST_OF_A_CLASS = 10
_BEYOND_CHANCE = 4.5
"""Standard errors."""
_MOST_NAMED = 40
_REMEDY = (
    "Leave out, with --exclude, every column that is not known at the time of prediction. "
    "Name those that truly are in --confirm, or add --confirm all."
)


class Bar(NamedTuple):
    auc: float
    r2: float


_TOO_GOOD = Bar(0.95, 0.95)
# Honest features reach these too, so they earn a remark and hold nothing back.
_STRONG_ALONE = Bar(0.85, 0.7)
_STRONG_TOGETHER = Bar(0.9, 0.8)

Judge = Callable[[Floats, Bar], bool]


def check_leaks(features: pd.DataFrame, cohort: Cohort) -> list[Finding]:
    """Confirmed columns are set aside, so that they hide no other leak."""
    plan = cohort.plan
    if plan.confirm == (EVERY_COLUMN,) and EVERY_COLUMN not in features:
        return []
    features = features[[name for name in features if name not in plan.confirm]]
    singly: set[str] = set()
    if cohort.task != "regression":
        singly |= settling_columns(features, cohort)
    if cohort.quantity is not None:
        singly |= {n for n in features.columns if copies(features[n], cohort.quantity)}
    probes = _probes(features, cohort)
    strong: set[str] = set()
    for probe, clears in probes:
        for name in features.columns:
            if name not in singly and clears(predictions := probe.alone(name), _STRONG_ALONE):
                (singly if clears(predictions, _TOO_GOOD) else strong).add(name)
    together: list[str] = []
    for probe, clears in probes:
        named = {*singly, *together}
        rest = [name for name in features.columns if name not in named]
        while rest and len(together) < _MOST_NAMED:
            predictions, strongest = probe.together(rest)
            if not clears(predictions, _TOO_GOOD):
                strong.update([strongest] * clears(predictions, _STRONG_TOGETHER))
                break
            together.append(strongest)
            rest.remove(strongest)
    leaks = _findings([name for name in features.columns if name in singly], together, cohort)
    return leaks or _remark([name for name in features.columns if name in strong], cohort)


def _outcome(cohort: Cohort) -> str:
    return f"'{cohort.outcome_name}'" + f" or '{cohort.plan.time}'" * bool(cohort.plan.time)


def _remark(strong: list[str], cohort: Cohort) -> list[Finding]:
    message = (
        f"The features predict {_outcome(cohort)} unusually well within sites, above all "
        f"{listing(strong, limit=_MOST_NAMED)}. If one is recorded after the time of prediction, "
        f"every figure is too good. {_REMEDY}"
    )
    return [Finding("possible-leak", message)] * bool(strong)


def _findings(singly: list[str], together: list[str], cohort: Cohort) -> list[Finding]:
    outcome = _outcome(cohort)
    messages = [
        f"By its value or by being missing, each of these columns gives {outcome} away: "
        f"{listing(singly, limit=_MOST_NAMED)}."
    ] * bool(singly) + [
        f"Together, the {'other ' * bool(singly)}features predict {outcome} almost perfectly "
        f"within sites. Those that count most: {listing(together, limit=_MOST_NAMED)}."
    ] * bool(together)
    return [Finding("outcome-leak", f"{message} {_REMEDY}") for message in messages]


def _probes(features: pd.DataFrame, cohort: Cohort) -> list[tuple[Probe, Judge]]:
    # Shuffled, so that the file's order breaks no tie and sets no fold.
    order = np.random.default_rng(0).permutation(len(features))

    def probe_of(rows: Ints, targets: Floats) -> Probe:
        patient = pd.factorize(cohort.patient[rows])[0]
        return Probe(features.iloc[rows], cohort.site[rows], patient, targets)

    probes: list[tuple[Probe, Judge]] = []
    classes = np.flatnonzero(np.bincount(cohort.outcome) >= _FEWEST_OF_A_CLASS)
    if len(classes) > 1:
        # Each class has its own quota, so that a rare event is not sampled away.
        turn = pd.Series(order).groupby(cohort.outcome[order]).cumcount().to_numpy()
        rows = order[turn < _MOST_ROWS // len(classes)]
        members = cohort.outcome[rows, None] == classes
        judge = partial(_separates, members, cohort.site[rows])
        probes.append((probe_of(rows, members.astype(float)), judge))
    if cohort.quantity is not None:
        # A censored patient's time follows from the date of entry, which is no leak.
        rows = (order[cohort.outcome[order] == 1] if cohort.task == "survival" else order)[
            :_MOST_ROWS
        ]
        if len(rows) - len(np.unique(cohort.site[rows])) >= _FEWEST_ROWS:
            values = cohort.quantity[rows]
            scales = np.column_stack([values / (values.std() or 1), ranks(values) * 12**0.5])
            probe = probe_of(rows, scales)
            probes.append((probe, partial(_explains, probe.targets)))
    return probes


def _separates(members: Mask, site: Ints, predictions: Floats, bar: Bar) -> bool:
    """Whether every class has an AUC above the bar, over pairs of rows from the same site."""
    sizes = np.bincount(site)
    before = np.cumsum(sizes) - sizes
    for member, scores in zip(members.T, predictions.T, strict=True):
        order = np.lexsort((scores, site))
        rank = np.arange(len(site)) - before[site[order]]
        cases = np.bincount(site, member)
        wins = rank[member[order]].sum() - (cases * (cases - 1) / 2).sum()
        pairs = cases * (sizes - cases)
        by_chance = pairs.sum() / 2 + _BEYOND_CHANCE * np.sqrt((pairs * (sizes + 1)).sum() / 12)
        if wins <= max(bar.auc * pairs.sum(), by_chance):
            return False
    return True


def _explains(targets: Floats, predictions: Floats, bar: Bar) -> bool:
    """Whether the values, or their ranks, are predicted with an R² above the bar."""
    errors, totals = ((targets - predictions) ** 2).sum(axis=0), (targets**2).sum(axis=0)
    return bool(((errors < (1 - bar.r2) * totals) & (totals > 1e-9)).any())
