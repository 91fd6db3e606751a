"""The groups of rows that get figures of their own."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossward import limits
from crossward.data.features import read_features
from crossward.data.labels import read_labels
from crossward.data.numbers import round_step
from crossward.data.problems import Problems
from crossward.data.spelling import canonical
from crossward.data.table import Table, joined
from crossward.errors import Refusal
from crossward.plan import Plan

MISSING = "missing"
_MOST_UNCUT = 10


def read_subgroups(tables: Sequence[Table], plan: Plan) -> pd.DataFrame:
    problems, groups = Problems(), {}
    for name in plan.subgroups:
        with problems.gathered():
            groups[name] = _groups(tables, name, plan)
    problems.refuse_if_any()
    return pd.DataFrame(groups, index=pd.RangeIndex(sum(map(len, tables))))


def _groups(tables: Sequence[Table], name: str, plan: Plan) -> "pd.Categorical[str]":
    if name in (plan.outcome, plan.time, plan.patient):
        raise Refusal(f"--subgroups cannot name '{name}', the outcome or the patient. Drop it.")
    column = joined(tables, name).respelled(lambda text: "" if canonical(text) == MISSING else text)
    labels = read_labels(column.take(column.filled()))
    names, codes = list(labels.names), np.full(len(column.codes), -1)
    codes[column.filled()] = labels.codes
    entry = plan.dictionary.get(name)
    coded = name in plan.categorical or (entry is not None and entry.type == "category")
    if len(names) > _MOST_UNCUT and not coded:
        frame, dates, _ = read_features(tables, {name: None})
        if not dates and name in frame.select_dtypes(float):
            names, codes = _bands(frame[name].to_numpy())
    limits.SUBGROUPS.check(len(names), f"--subgroups: '{name}'")
    codes = np.where(codes < 0, len(names), codes)
    categories = pd.Index([*names, MISSING], dtype=str)
    return pd.Categorical.from_codes(codes, categories=categories).remove_unused_categories()


def _bands(values: NDArray[np.float64]) -> tuple[list[str], NDArray[np.int64]]:
    known = values[~np.isnan(values)]
    quartiles = np.percentile(known, [25, 50, 75])
    if quartiles[0] == quartiles[2]:
        quartiles = np.percentile(np.unique(known), [25, 50, 75])
    step = round_step((quartiles[2] - quartiles[0]) / 2)
    # Through text, so that the cut is the 0.3 that the label shows and not 0.30000000000000004.
    rounded = {float(f"{cut + 0.0:.12g}") for cut in np.round(quartiles / step) * step}
    cuts = sorted(cut for cut in rounded if known.min() < cut <= known.max())
    cuts = cuts or [float(np.median(np.unique(known)))]
    shown = [f"{cut:.12g}" for cut in cuts]
    between = [f"{low} to under {high}" for low, high in pairwise(shown)]
    names = [f"under {shown[0]}", *between, f"{shown[-1]} and over"]
    return names, np.where(np.isnan(values), -1, np.digitize(values, cuts))
