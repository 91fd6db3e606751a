"""Files that store their own types: Parquet, SAS, SPSS and Stata."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from crossward.data.table import Table, table_of_frame
from crossward.errors import Refusal

_READSTAT = {
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
}
TYPED_FORMATS = (".parquet", ".pq", *_READSTAT)


def read_typed(path: Path) -> Table:
    frame = _statistical(path) if path.suffix.lower() in _READSTAT else _parquet(path)
    table = table_of_frame(frame, str(path))
    return replace(table, places=table.places + 1, place_word="row")


def _parquet(path: Path) -> pd.DataFrame:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            # A named index stays a column, and a long id beside a gap keeps its last digits.
            frame = file.read().to_pandas(ignore_metadata=True, integer_object_nulls=True)
    except (pyarrow.ArrowException, OSError) as error:
        raise _unreadable(path, error) from None
    return frame.loc[:, ~frame.columns.str.startswith("__index_level_")]


def _statistical(path: Path) -> pd.DataFrame:
    """Values that the file declares as missing come as gaps: that is pyreadstat's default."""
    import pyreadstat

    try:
        frame, about = getattr(pyreadstat, _READSTAT[path.suffix.lower()])(str(path))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OSError, ValueError) as error:
        raise _unreadable(path, error) from None
    for name, labels in about.variable_value_labels.items():
        frame[name] = frame[name].map(labels).astype(object).fillna(frame[name])
    return frame


def _unreadable(path: Path, error: Exception) -> Refusal:
    return Refusal(
        f"{path} cannot be read as a {path.suffix} file: {error}. Export it again, or as CSV."
    )
