"""Finds numbers that are likely to stand for "missing", such as -1 or 999."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossward.data.spelling import listing
from crossward.errors import Finding

_NEGATIVE = (-1, -7, -8, -9, -88, -99, -888, -999, -9999, -99999)
_HIGH = (88, 99, 99.9, 777, 888, 998, 999, 999.9, 8888, 9998, 9999, 99999, 999999)


def suspected_sentinels(values: NDArray[np.float64], min_cell: int) -> list[float]:
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    ordinary = ~np.isin(distinct, (*_NEGATIVE, *_HIGH))
    suspect = ~ordinary | (distinct == 0)
    rows = dict(zip(distinct[suspect].tolist(), counts[suspect].tolist(), strict=True))
    rest = distinct[ordinary]
    if len(rest) < 2:
        return []
    reach, negatives = np.ptp(rest) / 2, counts[ordinary & (distinct < 0)].sum()
    found: list[float] = [code for code in _HIGH if code in rows and code > rest[-1] + reach]
    for code in _NEGATIVE:
        # -1, 0, 1 is a scale, and so is a run of small numbers on both sides of 0.
        spike = rows.get(code, 0) > 20 * negatives and (len(rest) > 2 or rest[0] > 0)
        if code in rows and (spike or code < min(rest[0] - 2 * reach, -1)):
            found.append(code)
    if rows.get(0, 0) >= min_cell and rest[0] == 0 and len(rest) > 10:
        # A count or a dose runs down to 0. A cholesterol stops far short of it.
        positive = values[(values > 0) & (values <= rest[-1])]
        lowest, lower, upper = np.percentile(positive, [1, 25, 75])
        found += [0] * bool(lowest > upper - lower > 0)
    return sorted(found)


def check_sentinels(features: pd.DataFrame, dates: Sequence[str], min_cell: int) -> list[Finding]:
    columns: dict[float, list[str]] = {}
    for name in features.select_dtypes(float).columns.difference(list(dates), sort=False):
        for code in suspected_sentinels(features[name].to_numpy(), min_cell):
            columns.setdefault(code, []).append(name)
    return [
        Finding(
            "suspected-sentinel",
            f"{code:g} stands apart from the other values of {listing(names, limit=30)}, and was "
            f"read as a number. If it means missing, add --missing '{','.join(names)}={code:g}'.",
        )
        for code, names in sorted(columns.items())
    ]
