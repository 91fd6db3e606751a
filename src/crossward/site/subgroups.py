"""Which subgroup each row is in. Sites match subgroups by name."""

from itertools import compress

import numpy as np
import pandas as pd

from crossward.arrays import Ints
from crossward.site.records import Records


def levels_that_fill_a_cell(column: pd.Series, rows: Ints, records: Records) -> tuple[str, ...]:
    """`column` holds the categories of `rows`."""
    values = column.array
    assert isinstance(values, pd.Categorical)
    known, levels = values.codes >= 0, len(values.categories)
    pairs = np.sort(records.cohort.patient[rows[known]] * levels + values.codes[known])
    patients = np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] % levels, minlength=levels)
    return tuple(compress(values.categories.tolist(), patients >= records.min_cell))


class Subgroups:
    def __init__(self, records: Records, agreed: dict[str, tuple[str, ...]]) -> None:
        table = records.cohort.subgroups
        self._codes = {
            name: table[name].cat.set_categories(levels).cat.codes.to_numpy(np.int64)
            for name, levels in agreed.items()
        }

    def codes(self, column: str) -> Ints:
        """Each row's position in the column's agreed levels, or -1."""
        return self._codes[column]
