"""Which reader a file goes to. A new format is added here."""

import gzip
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from crossward.data.delimited import read_delimited
from crossward.data.table import Table
from crossward.data.typed import TYPED_FORMATS, read_typed
from crossward.data.workbooks import WORKBOOKS, read_workbook
from crossward.errors import Refusal

_UNREAD_FORMATS = {".feather", ".json", ".jsonl", ".rds", ".rdata", ".pkl", ".npy", ".zip", ".pdf"}


def holds_arrays(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def stem(path: Path) -> str:
    """The name of `leeds.csv` or `leeds.csv.gz`: leeds."""
    return _unzipped(path).stem


def require_file(path: Path) -> None:
    if path.is_dir():
        raise Refusal(f"{path} is a folder. Name the files in it, as in {path / '*.csv'}.")
    if not path.exists():
        raise Refusal(f"{path} does not exist. Check the name and the folder.")


def read_file(
    path: Path, names: Sequence[str] = (), needed: Sequence[str] = ()
) -> list[tuple[str, Table]]:
    """The file's table under the file's name, or its like sheets under theirs.

    `names` are the column names of a file with no header. Sheets are picked by `needed` columns.
    """
    require_file(path)
    suffix = _unzipped(path).suffix.lower()
    if suffix in _UNREAD_FORMATS:
        raise Refusal(f"{path}: Crossward does not read {suffix} files. Save the table as CSV.")
    if suffix in (*WORKBOOKS, *TYPED_FORMATS) and _unzipped(path) != path:
        raise Refusal(f"{path}: only text is read through gzip. Unzip the file first.")
    if suffix in WORKBOOKS:
        found = read_workbook(path, names, needed)
    else:
        found = [("", read_typed(path) if suffix in TYPED_FORMATS else _read_text(path, names))]
    return [
        (sheet if len(found) > 1 else stem(path), replace(table, folder=path.parent))
        for sheet, table in found
    ]


def _read_text(path: Path, names: Sequence[str]) -> Table:
    try:
        content = path.read_bytes()
        if _unzipped(path) != path:
            content = gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        raise Refusal(
            f"{path} cannot be read: {error}. Check the file, or copy it again."
        ) from None
    return read_delimited(content, str(path), names)


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path
