"""Which reader a file goes to. A new format is added here."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from crossward.data.delimited import read_delimited
from crossward.data.streams import read_text_bytes
from crossward.data.table import Table
from crossward.data.typed import TYPED_FORMATS, read_typed
from crossward.data.workbooks import WORKBOOKS, read_workbook
from crossward.errors import Refusal

_UNREAD_FORMATS = {".feather", ".json", ".jsonl", ".rds", ".rdata", ".pkl", ".npy", ".pdf"}
_ARCHIVES = {".zip", ".bz2", ".xz", ".zst", ".7z", ".rar", ".tar", ".tgz"}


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
    suffix, zipped = _unzipped(path).suffix.lower(), _unzipped(path) != path
    if suffix in _UNREAD_FORMATS:
        raise Refusal(f"{path}: Crossward does not read {suffix} files. Save the table as CSV.")
    if suffix in _ARCHIVES or (zipped and suffix in (*WORKBOOKS, *TYPED_FORMATS)):
        raise Refusal(f"{path}: only text is unpacked, and only from gzip. Unzip the file first.")
    if suffix in WORKBOOKS:
        found = read_workbook(path, names, needed)
    elif suffix in TYPED_FORMATS:
        found = [("", read_typed(path))]
    else:
        found = [("", read_delimited(read_text_bytes(path, zipped), str(path), names))]
    return [
        (sheet if len(found) > 1 else stem(path), replace(table, folder=path.parent))
        for sheet, table in found
    ]


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path
