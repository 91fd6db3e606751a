"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from crossward.data.grid import table_of_grid
from crossward.data.spelling import listing, name_key
from crossward.data.table import Column, Table
from crossward.errors import Finding, Refusal

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_workbook(
    path: Path, names: Sequence[str], needed: Sequence[str]
) -> list[tuple[str, Table]]:
    """The sheets that hold records: one, or several with the same columns."""
    grids = _grids(path)
    if not grids:
        raise Refusal(f"{path} is empty. Give a table with a header and a row for each record.")
    # A sheet of notes, or a code book, has no row with all of the needed names.
    wanted = set(map(name_key, needed)) - set(map(name_key, names))
    sheets = [sheet for sheet, rows in grids.items() if _has_header(rows, wanted)] or list(grids)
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


def _grids(path: Path) -> dict[str, list[list[str]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            merges = path.suffix.lower() != ".ods"
            texts = {
                name: _rows(book.get_sheet_by_name(name, load_merged_cells=merges), merges)
                for name in book.sheet_names
            }
    except (CalamineError, OSError) as error:
        raise Refusal(
            f"{path} cannot be read as a workbook: {error}. Save it again without a password, "
            "or as CSV."
        ) from None
    return {sheet: rows for sheet, rows in texts.items() if any("".join(r).strip() for r in rows)}


def _rows(sheet: "CalamineSheet", merges: bool) -> list[list[str]]:
    rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    # A site's name merged down its rows is stored in the first alone. A title is merged across.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if merges else ():
        if left == right and rows and left < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _has_header(rows: list[list[str]], wanted: set[str]) -> bool:
    return any(wanted <= set(map(name_key, row)) for row in rows[:100])


def _table(source: str, rows: list[list[str]], names: Sequence[str]) -> Table:
    columns = [Column.of(pd.Series(cells, dtype=str)) for cells in zip(*rows, strict=True)]
    places, widths = np.arange(len(rows)) + 1, np.full(len(rows), len(columns))
    table = table_of_grid(source, columns, places, widths, names, aligned=True)
    return replace(table, place_word="row")
