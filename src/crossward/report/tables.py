"""Tables as plain text cells, for the page and the terminal to lay out."""

from dataclasses import dataclass, replace

from crossward.report.estimates import Estimate
from crossward.report.wording import Format, decimal, interval

MOST_ROWS = 40


@dataclass(frozen=True)
class Cell:
    text: str = ""
    detail: str = ""
    """A quieter second line: an interval, or an explanation."""
    note: str = ""
    """Goes under the table. An empty figure always has one."""
    numeric: bool = False
    strong: bool = False
    scheme: str = ""
    """The scheme whose marker goes before the text."""


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[Cell]]
    caption: str = ""

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(cell.note for row in self.rows for cell in row if cell.note))

    def is_numeric(self, column: int) -> bool:
        return any(row[column].numeric for row in self.rows)


def figure_cell(estimate: Estimate, write: Format = decimal) -> Cell:
    if not estimate.known:
        return empty_cell(estimate.reason)
    note = estimate.note.rstrip(".")
    return Cell(write(estimate.value), interval(estimate, write), note, numeric=True)


def count_cell(count: int | None) -> Cell:
    return empty_cell("suppressed") if count is None else Cell(f"{count:,}", numeric=True)


def empty_cell(reason: str) -> Cell:
    return Cell("\N{EN DASH}", note=reason, numeric=True)


def capped(table: Table, file: str, most: int = MOST_ROWS) -> Table:
    """A long table's first rows, and where to find the rest."""
    if len(table.rows) <= most:
        return table
    rest = f"These are the first {most} of {len(table.rows):,} rows; {file} holds them all."
    return replace(table, rows=table.rows[:most], caption=f"{rest} {table.caption}".strip())
