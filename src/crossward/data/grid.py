"""Finds the header and the records among the rows of a text file or a sheet."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossward.data.spelling import name_key
from crossward.data.table import Column, Mask, Table, named_table
from crossward.errors import Finding, Refusal


def table_of_grid(
    source: str,
    columns: list[Column],
    lines: NDArray[np.int64],
    widths: NDArray[np.int64],
    names: Sequence[str],
    aligned: bool = False,
) -> Table:
    """`widths` are the rows' numbers of cells. In an `aligned` grid no cell can have slipped."""
    filled = np.zeros(len(lines), dtype=np.int64)
    for column in columns:
        filled += column.filled()

    # A title or a note fills few cells, and a header nearly all.
    top = int(np.argmax(filled > filled.max() / 2))
    header = [column.values[column.codes[top]] for column in columns]
    if names and not _is_header(header, names):
        header = _given_header(names, columns, int(widths[top]), source)
        top = int(np.argmax((filled > 0) & (widths == widths[top])))
        body = np.arange(len(lines)) >= top
    else:
        body = np.arange(len(lines)) > top
    content = (filled > 0) & ~_repeats_of(header, columns)
    body &= content
    width = (
        len(header)
        if aligned
        else max(
            position + 1 for position, name in enumerate(header) if name.strip() or not position
        )
    )
    body &= ~_footnotes(filled, widths < width, body)
    records = [column.take(body) for column in columns]
    _refuse_ragged(source, lines[body], widths[body], width, records[width:])

    table = named_table(source, header, records, lines[body])
    if (content & ~body).any():
        message = "Lines above the header or below the last record were read as notes and skipped."
        table = replace(table, findings=(*table.findings, Finding("notes-skipped", message)))
    return table


def _is_header(row: Sequence[str], names: Sequence[str]) -> bool:
    cells = [name_key(cell) for cell in row if cell.strip()]
    return len(set(cells) & set(map(name_key, names))) > len(cells) / 2


def _given_header(
    names: Sequence[str], columns: list[Column], width: int, source: str
) -> list[str]:
    if len(names) > width or any(column.filled().any() for column in columns[len(names) : width]):
        raise Refusal(
            f"{source} has {width} columns, but --columns names {len(names)}. "
            "Name every column, in order, or give the file a header."
        )
    return [*names, *[""] * (len(columns) - len(names))]


def _repeats_of(header: Sequence[str], columns: list[Column]) -> Mask:
    """The header's row, and its copies in files that were joined end to end."""
    rows = np.arange(len(columns[0].codes))
    for name, column in zip(header, columns, strict=True):
        key, codes = name_key(name), column.codes[rows]
        distinct = pd.unique(codes).tolist()
        texts = list(column.values) if len(distinct) > len(column.values) / 10 else column.values
        rows = rows[np.isin(codes, [code for code in distinct if name_key(texts[code]) == key])]
    return np.isin(np.arange(len(columns[0].codes)), rows)


def _footnotes(filled: NDArray[np.int64], short: Mask, body: Mask) -> Mask:
    """Closing lines of one cell, which lack the other cells or follow an empty line."""
    closing = np.arange(len(body)) > np.flatnonzero(filled == filled.max())[-1]
    closing &= np.cumsum(filled[::-1] > 1)[::-1] == 0
    return body & closing & (short | (np.cumsum(closing & (filled == 0)) > 0))


def _refuse_ragged(
    source: str,
    lines: NDArray[np.int64],
    widths: NDArray[np.int64],
    named: int,
    beyond: list[Column],
) -> None:
    """A row with a cell too few or too many has values under the wrong names."""
    ragged = widths != max(named, np.bincount(widths, minlength=1).argmax())
    for column in beyond:
        ragged |= column.filled()
    if ragged.any():
        row = ragged.argmax()
        raise Refusal(
            f"{source}, line {lines[row]} has {widths[row]} cells under {named} column names "
            f"(lines like it: {ragged.sum():,}). Give every row one cell for each name, and put "
            "quotation marks around a value that holds the delimiter."
        )
