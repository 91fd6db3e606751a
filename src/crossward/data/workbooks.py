"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from crossward import limits
from crossward.data.grid import table_of_grid
from crossward.data.isolation import isolated
from crossward.data.spelling import listing, name_key
from crossward.data.table import Column, Table, empty_source
from crossward.errors import Finding, Refusal

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

# A sheet is laid out in full, empty cells too, before Calamine tells its size.
_BYTES_FOR_A_CELL = 48
_BYTES_FOR_A_STORED_BYTE = 200
_ROWS_ABOVE_HEADER = 100


def read_workbook(
    path: Path, names: Sequence[str], needed: Sequence[str]
) -> list[tuple[str, Table]]:
    """The sheets that hold records: one, or several with the same columns."""
    # Imported late, yet before the fork: once, however many files there are.
    from python_calamine import CalamineWorkbook

    most_bytes = _BYTES_FOR_A_CELL * limits.SHEET_CELLS.most
    most_bytes += _BYTES_FOR_A_STORED_BYTE * path.stat().st_size
    grids = isolated(
        partial(_grids, CalamineWorkbook, path), partial(_unreadable, path), most_bytes
    )
    if not grids:
        raise empty_source(path)
    # A sheet of notes, or a code book, has no row with all of the needed names.
    wanted = set(map(name_key, needed)) - set(map(name_key, names))
    sheets = [sheet for sheet, grid in grids.items() if _has_header(grid, wanted)] or list(grids)
    found = [(sheet, _table(f"{path}, sheet '{sheet}'", grids[sheet], names)) for sheet in sheets]
    if len({frozenset(map(name_key, table.columns)) for _, table in found}) > 1:
        raise Refusal(
            f"{path} has sheets with different columns: {listing(sheets)}. Give each site's sheet "
            "the same columns, or save the one to use in a file of its own."
        )
    if skipped := [sheet for sheet in grids if sheet not in sheets]:
        message = (
            f"Of the workbook's sheets, {listing(sheets, limit=20)} held the columns asked for. "
            f"Not read: {listing(skipped, limit=20)}."
        )
        note = Finding("sheets-skipped", message)
        return [(sheet, replace(t, findings=(*t.findings, note))) for sheet, t in found]
    return found


def _unreadable(path: Path, cause: str) -> Refusal:
    return Refusal(
        f"{path} cannot be read as a workbook: {cause}. Save it again, without a password or "
        "stray cells far from the records; or save it as CSV."
    )


def _grids(reader: type["CalamineWorkbook"], path: Path) -> dict[str, list[Column]]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            limits.WORKBOOK_BYTES.check(sum(part.file_size for part in archive.infolist()), path)
    with reader.from_path(path) as book:
        merges = path.suffix.lower() != ".ods"
        grids = {
            name: _columns(book.get_sheet_by_name(name, load_merged_cells=merges), merges, path)
            for name in book.sheet_names
        }
    return {sheet: grid for sheet, grid in grids.items() if any(c.filled().any() for c in grid)}


def _columns(sheet: "CalamineSheet", merges: bool, path: Path) -> list[Column]:
    last_row, last_column = sheet.end or (0, 0)
    source = f"{path}, sheet '{sheet.name}'"
    limits.SHEET_CELLS.check((last_row + 1) * (last_column + 1), source)
    limits.check_table(last_row, last_column + 1, source)
    rows = sheet.to_python(skip_empty_area=False)
    # A site's name merged down its rows is stored in the first alone. A title is merged across.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else ():
        if left == right and rows and left < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return [Column.of_texts(list(map(_text, cells))) for cells in zip(*rows, strict=True)]


def _text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _has_header(grid: list[Column], wanted: set[str]) -> bool:
    return any(
        wanted <= {name_key(column.values[column.codes[row]]) for column in grid}
        for row in range(min(len(grid[0].codes), _ROWS_ABOVE_HEADER))
    )


def _table(source: str, grid: list[Column], names: Sequence[str]) -> Table:
    rows = len(grid[0].codes)
    places, widths = np.arange(rows) + 1, np.full(rows, len(grid))
    table = table_of_grid(source, grid, places, widths, names, aligned=True)
    return replace(table, place_word="row")
