"""A site's description of its own patients, with small cells suppressed."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from crossward.arrays import Ints
from crossward.protocol.describe import ProfileRow
from crossward.schema import Feature, Schema
from crossward.site.records import Records


def profile(records: Records, site: int, schema: Schema) -> list[ProfileRow]:
    """Each patient counts once, by their first row."""
    table, rows = records.cohort.features, records.site_rows[site]
    if not isinstance(table, pd.DataFrame) or records.too_small[site]:
        return []
    own = table.iloc[rows[np.unique(records.cohort.patient[rows], return_index=True)[1]]]
    return [
        (feature.name, *row)
        for feature in schema.features
        for row in _describe(own[feature.name], feature, records.min_cell)
    ]


def _describe(
    column: pd.Series, feature: Feature, min_cell: int
) -> Iterator[tuple[str, str, float]]:
    cells = column.array
    if isinstance(cells, pd.Categorical):
        levels = feature.levels
        missing, *own = np.bincount(cells.codes.astype(np.intp) + 1).tolist()
        by_level = dict(zip(cells.categories.tolist(), own, strict=False))
        counts = np.array([by_level.get(level, 0) for level in levels], dtype=int)
    else:
        values = column.to_numpy()
        values = values[~np.isnan(values)]
        missing = len(column) - len(values)
        levels = ("1",) if ((values == 0) | (values == 1)).all() and values.any() else ()
        counts = np.array([(values == 1).sum()] * len(levels), dtype=int)
        if not levels:
            enough = len(values) >= min_cell
            yield "", "mean", values.mean() if enough else np.nan
            yield "", "sd", values.std(ddof=1) if enough and len(values) > 1 else np.nan
    shares = _suppressed(
        np.append(counts, [missing, len(column) - missing - counts.sum()]), min_cell
    )
    yield from ((level, "share", share) for level, share in zip(levels, shares, strict=False))
    yield "", "missing", shares[-2]


def _suppressed(counts: Ints, min_cell: int) -> list[float]:
    """Shares of the whole. The last is never shown, and so cannot be a small cell's only cover."""
    hidden = (counts > 0) & (counts < min_cell)
    unknown = hidden.copy()
    unknown[-1] |= counts[-1] > 0
    if hidden.any() and (unknown.sum() == 1 or len(counts) == 2):
        hidden[np.where((counts > 0) & ~unknown, counts, np.inf).argmin()] = True
    return np.where(hidden, np.nan, counts / counts.sum()).tolist()
