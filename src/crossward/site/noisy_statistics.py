"""Under DP, what a site says of its columns: from the plan, or from noisy counts.

Each patient adds one to the count of patients, and one to a single count for each column. Names,
types (0/1 is a type) and the outcome's classes are taken as public.
"""

import math

import numpy as np
import pandas as pd

from crossward.arrays import Bools, Floats, Ints
from crossward.dp.budget import Budget
from crossward.plan import Plan
from crossward.protocol.private import MAGNITUDES, NoisyStatistics, Sketch
from crossward.schema import Feature, Schema
from crossward.site.records import Records


def noisy_description(
    records: Records, site: int, exact: Schema, plan: Plan, budget: Budget
) -> tuple[Schema, NoisyStatistics]:
    """Takes nothing from `exact` but names and types."""
    cohort = records.cohort
    rows = records.site_rows[site]
    rows = rows[records.patients.trainable[cohort.patient[rows]]]
    first_rows: Ints = rows[np.unique(cohort.patient[rows], return_index=True)[1]]
    table = cohort.features if isinstance(cohort.features, pd.DataFrame) else pd.DataFrame()
    columns = {
        feature.name: table[feature.name].iloc[first_rows]
        for feature in exact.features
        if not _declared(feature.name, plan) and not _is_binary(table[feature.name])
    }
    if exact.task == "regression" and not _declared(exact.outcome, plan):
        columns[exact.outcome] = pd.Series(records.truth.quantity[first_rows])

    noise = budget.statistics_multiplier * math.sqrt(1 + len(columns))
    draws = records.entropy.stream()

    def noisy(counts: Ints | int) -> Floats:
        return np.asarray(counts + draws.normal(0, noise, np.shape(counts)))

    def shown(counts: Ints | int) -> Bools:
        threshold = plan.min_cell + noise * budget.naming_margin(len(columns))
        return (np.asarray(counts) >= plan.min_cell) & (noisy(counts) >= threshold)

    def private(feature: Feature) -> Feature:
        flags_missing = _declared(feature.name, plan)
        levels = plan.dictionary[feature.name].levels if flags_missing else ()
        if feature.name in columns:
            column = columns[feature.name]
            flags_missing = bool(shown(int(column.isna().sum())))
            if feature.kind == "category":
                counts = column.value_counts(sort=False)
                levels = tuple(counts.index[shown(counts.to_numpy())])
        return feature.model_copy(update={"levels": levels, "flags_missing": flags_missing})

    sketches = {
        name: Sketch(float(noisy(int((column == 0).sum()))), noisy(_sizes(column)), noise)
        for name, column in columns.items()
        if column.dtype != "category"
    }
    schema = exact.model_copy(update={"features": tuple(map(private, exact.features))})
    return schema, NoisyStatistics(max(float(noisy(len(first_rows))), noise), sketches)


def _declared(name: str, plan: Plan) -> bool:
    entry = plan.dictionary.get(name)
    return entry is not None and bool(entry.levels if entry.type == "category" else entry.range)


def _is_binary(column: pd.Series) -> bool:
    return column.dtype != "category" and bool(column.dropna().isin((0, 1)).all())


def _sizes(column: pd.Series) -> Ints:
    values = column.to_numpy(float).clip(-MAGNITUDES[-1], MAGNITUDES[-1])
    return np.array([np.histogram(s[s > 0], MAGNITUDES)[0] for s in (-values, values)])
