"""Files that store their own types: Parquet, SAS, SPSS and Stata."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from crossward import limits
from crossward.data.isolation import isolated
from crossward.data.table import Table, check_size, table_of_frame
from crossward.errors import Refusal

if TYPE_CHECKING:
    from pyarrow.parquet import FileMetaData

_READSTAT = {
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
}
TYPED_FORMATS = (".parquet", ".pq", *_READSTAT)


def read_typed(path: Path) -> Table:
    if path.suffix.lower() in _READSTAT:
        import pyreadstat

        read = partial(getattr(pyreadstat, _READSTAT[path.suffix.lower()]), str(path))
        frame = isolated(partial(_statistical, read, path), partial(_unreadable, path))
    else:
        frame = _parquet(path)
    table = table_of_frame(frame, str(path))
    return replace(table, places=table.places + 1, place_word="row")


def _parquet(path: Path) -> pd.DataFrame:
    import pyarrow
    import pyarrow.parquet

    try:
        about = pyarrow.parquet.read_metadata(path)
        _check_parquet(about, path)
        # Text stays coded, or one long value in every row would be spelled out each time.
        texts = [
            column.path
            for column in about.schema
            if column.physical_type == "BYTE_ARRAY" and column.path == column.name
        ]
        with pyarrow.parquet.ParquetFile(path, read_dictionary=texts) as file:
            table = file.read()
        # Arrow trusts a file's codes and text, and would crash on damaged ones.
        table.validate(full=True)
        # A named index stays a column, and a long id beside a gap keeps its last digits.
        frame = table.replace_schema_metadata().to_pandas(integer_object_nulls=True)
    except (Refusal, MemoryError):
        raise
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise _unreadable(path, str(error)) from None
    return frame.loc[:, ~frame.columns.str.startswith("__index_level_")]


def _check_parquet(about: "FileMetaData", path: Path) -> None:
    groups = [about.row_group(n) for n in range(about.num_row_groups)]
    check_size(sum(group.num_rows for group in groups), about.num_columns, path)
    limits.TABLE_BYTES.check(sum(group.total_byte_size for group in groups), path)
    lists = [n for n, column in enumerate(about.schema) if column.max_repetition_level]
    limits.CELLS.check(sum(group.column(n).num_values for group in groups for n in lists), path)


def _statistical(read: Callable[..., Any], path: Path) -> pd.DataFrame:
    """Values that the file declares as missing come as gaps: that is pyreadstat's default."""
    _, about = read(metadataonly=True)
    # An .xpt does not count its rows.
    check_size(about.number_rows or 0, about.number_columns, path)
    frame, about = read()
    for name, labels in about.variable_value_labels.items():
        frame[name] = frame[name].map(labels).astype(object).fillna(frame[name])
    return frame


def _unreadable(path: Path, cause: str) -> Refusal:
    return Refusal(
        f"{path} cannot be read as a {path.suffix} file: {cause}. Export it again, or as CSV."
    )
