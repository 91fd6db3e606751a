"""Which reader a file goes to. A new format is added here."""

import gzip
import zlib
from collections.abc import Sequence
from pathlib import Path

from crossward.data.delimited import read_delimited
from crossward.data.table import Table
from crossward.errors import Refusal

_UNREAD_FORMATS = {
    *(".xlsx", ".xls", ".xlsm", ".xlsb", ".ods", ".parquet", ".feather", ".json", ".jsonl"),
    *(".sas7bdat", ".xpt", ".sav", ".dta", ".rds", ".rdata", ".pkl", ".npy", ".zip", ".pdf"),
}


def holds_images(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def stem(path: Path) -> str:
    """The name of `leeds.csv` or `leeds.csv.gz`: leeds."""
    return _unzipped(path).stem


def require_file(path: Path) -> None:
    if path.is_dir():
        raise Refusal(f"{path} is a folder. Name the files in it, as in {path / '*.csv'}.")
    if not path.exists():
        raise Refusal(f"{path} does not exist. Check the name and the folder.")


def read_table(path: Path, names: Sequence[str] = ()) -> Table:
    """`names` are the column names of a file with no header."""
    require_file(path)
    suffix = _unzipped(path).suffix.lower()
    if suffix in _UNREAD_FORMATS:
        raise Refusal(f"{path}: Crossward does not read {suffix} files. Save the table as CSV.")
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
