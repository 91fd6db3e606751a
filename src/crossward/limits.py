"""The most that Crossward takes. Each limit is far above real studies; docs/limits.md says why."""

from dataclasses import dataclass
from pathlib import Path

from crossward.errors import Refusal


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str
    remedy: str

    def check(self, count: int, source: object) -> None:
        """`count` may be a count so far, or the one that a file declares."""
        if count > self.most:
            raise self.refusal(source)

    def refusal(self, source: object) -> Refusal:
        return Refusal(
            f"{source} has too many {self.unit}: the limit is {self.most:,}. {self.remedy}"
        )


_SMALLER_TABLE = "Save only the rows and columns that you need."

ROWS = Limit(100_000_000, "rows", "Use a sample of the patients, or predict in parts.")
COLUMNS = Limit(250_000, "columns", "Save only the columns that you need, and one record a line.")
CELLS = Limit(2_000_000_000, "cells (rows times columns)", _SMALLER_TABLE)
TABLE_BYTES = Limit(10_000_000_000, "bytes once unpacked", _SMALLER_TABLE)
LINE_BYTES = Limit(20_000_000, "bytes in one line", "Check that it is text, one record a line.")
WORKBOOK_BYTES = Limit(4_000_000_000, "bytes once unpacked", "Save the records as CSV.")
SHEET_CELLS = Limit(
    60_000_000,
    "cells from A1 to its last value",
    "Delete stray cells far from the records, or save the records as CSV.",
)
INPUTS = Limit(
    500_000,
    "inputs (numbers and categories)",
    "Group the categories, or leave the columns with the most out with --exclude.",
)
CLASSES = Limit(100, "classes", "Group them, or name the event with --positive.")
DECLARED_CLASSES = Limit(1000, "classes", "Group them.")
SITES = Limit(10_000, "sites", "--site should name each row's hospital, not its patient or ward.")
SIMULATED_SITES = 1000
SUBGROUPS = Limit(50, "different values", "Name a column with fewer.")
IMAGES = Limit(10_000_000, "images", "Use a sample of the patients, or predict in parts.")
# Where Pillow itself stops.
PIXELS = Limit(178_956_970, "pixels in one image", "Shrink it, or cut it into tiles.")
IMAGE_BYTES = Limit(1_200_000_000, "bytes once unpacked", "Save one image a file, and shrink it.")
ARRAY_BYTES = Limit(200_000_000_000, "bytes once unpacked", "Save fewer or smaller images.")
IMAGE_SIDE = 1024
SETTINGS_BYTES = Limit(100_000_000, "bytes", "Check that it is the right file.")


def read_settings(path: Path) -> bytes:
    """A plan, or a list of names."""
    with path.open("rb") as file:
        content = file.read(SETTINGS_BYTES.most + 1)
    SETTINGS_BYTES.check(len(content), path)
    return content


def check_table(rows: int, columns: int, source: object) -> None:
    COLUMNS.check(columns, source)
    ROWS.check(rows, source)
    CELLS.check(rows * columns, source)
