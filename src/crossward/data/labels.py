"""Numbers the groups that a column names: classes, sites or patients."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossward.data.spelling import canonical, label, natural_order
from crossward.data.table import Column, Table, joined
from crossward.errors import refuse_if_any
from crossward.schema import Spelling


@dataclass(frozen=True)
class Labels:
    names: tuple[str, ...]
    codes: NDArray[np.int64]
    """Each row's position in `names`."""


def read_labels(column: Column) -> Labels:
    """Groups in natural order, each under its commonest spelling. No row may be blank."""
    spellings: Counter[str] = Counter()
    for value, count in zip(column.values, column.counts(), strict=True):
        if count:
            spellings[label(value)] += int(count)
    rarest_first = sorted(spellings, key=lambda spelling: (spellings[spelling], spelling))
    names = sorted({canonical(name): name for name in rarest_first}.values(), key=natural_order)
    positions = {canonical(name): position for position, name in enumerate(names)}
    codes = np.array([positions.get(canonical(value), -1) for value in column.values])
    return Labels(tuple(names), codes[column.codes])


def spellings_of(
    tables: Sequence[Table], names: Iterable[str], fewest: int, patient: NDArray[np.int64]
) -> Iterator[Spelling]:
    """Each level's commonest spelling, among those of enough patients to be shown."""
    for name in names:
        column = joined(tables, name)
        pairs = pd.unique(patient * len(column.values) + column.codes)
        counts = np.bincount(pairs % len(column.values))
        common = sorted(
            (counts[at], column.values[at]) for at in np.flatnonzero(counts >= fewest).tolist()
        )
        by_level = {canonical(text): label(text) for _, text in common}
        yield from ((name, level, text) for level, text in by_level.items() if text != level)


def read_patients(tables: Sequence[Table], name: str | None) -> NDArray[np.int64]:
    """With no column of ids, each row is a patient."""
    if name is None:
        return np.arange(sum(map(len, tables)))
    refuse_if_any(
        [
            f"{table.place(blank)}: the patient id '{name}' is missing (rows like it: "
            f"{blank.sum():,}). Fill it in, or leave such rows out with --where '{name}!='."
            for table in tables
            if (blank := ~table.columns[name].filled()).any()
        ]
    )
    return number_patients(joined(tables, name))


def number_patients(column: Column) -> NDArray[np.int64]:
    """Patients from 0, in order of first appearance. Id 7.0 is id 7, but 7.10 is not 7.1."""
    ids = [
        value[:-2] if value.endswith(".0") and value[:-2].isdecimal() else value.casefold()
        for value in column.values
    ]
    return pd.factorize(pd.factorize(np.array(ids, dtype=object))[0][column.codes])[0]
