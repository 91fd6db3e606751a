"""Cuts delimited text into columns, without ever holding every cell as a Python string."""

import io
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

from crossward.data.fractions import compact_texts
from crossward.data.table import Column

_BYTES_AT_ONCE = 2**22
_CELLS_AT_ONCE = 2**21
_CODED = pyarrow.dictionary(pyarrow.int32(), pyarrow.string())


def split_cells(text: str, delimiter: str, width: int) -> list[Column]:
    """Short rows are filled with blanks, and spaces before a cell are dropped."""
    # Arrow is several times faster, but refuses a short row and keeps those spaces.
    padded = text.startswith(" ") or "\n " in text or f"{delimiter} " in text
    if not padded:
        with suppress(pyarrow.ArrowInvalid):
            return _by_arrow(text, delimiter, width)
    return _by_pandas(text, delimiter, width)


def _by_arrow(text: str, delimiter: str, width: int) -> list[Column]:
    names = [str(position) for position in range(width)]
    # Arrow's own pool would keep the memory that training needs.
    pool = pyarrow.system_memory_pool()
    table = pyarrow.csv.read_csv(
        pyarrow.BufferReader(text.encode()),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=_BYTES_AT_ONCE, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, _CODED)),
        memory_pool=pool,
    )
    # Taken off a list, so that each column's memory is freed as it is copied.
    remaining = table.columns
    del table
    columns = [_column(remaining.pop(0), pool) for _ in names]
    for used in (pool, pyarrow.default_memory_pool()):
        used.release_unused()
    return columns


def _column(cells: "pyarrow.ChunkedArray", pool: "pyarrow.MemoryPool") -> Column:
    coded = cells.unify_dictionaries(pool).chunks
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in coded])
    return Column(compact_texts(coded[0].dictionary), codes)


def _by_pandas(text: str, delimiter: str, width: int) -> list[Column]:
    parts: list[list[Column]] = [[] for _ in range(width)]
    with pd.read_csv(
        # A full first line fixes the width, which pandas would take from a title.
        io.BytesIO((delimiter * width + "\n" + text).encode()),
        sep=delimiter,
        header=0,
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
        chunksize=max(_CELLS_AT_ONCE // width, 1),
    ) as reader:
        for chunk in reader:
            for own, (_, cells) in zip(parts, chunk.items(), strict=False):
                own.append(Column.of_texts(cells.to_numpy()))
    return [_merged(parts.pop(0)) for _ in range(width)]


def _merged(parts: list[Column]) -> Column:
    whole = Column.joined(parts)
    distinct = Column.of_texts(whole.values)
    return Column(compact_texts(pyarrow.array(distinct.values)), distinct.codes[whole.codes])
