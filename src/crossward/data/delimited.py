"""CSV and its relatives: from bytes to a table, whatever the encoding, delimiter and margins."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import charset_normalizer
import clevercsv
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossward.data.spelling import name_key
from crossward.data.table import Column, Mask, Table, named_table
from crossward.errors import Finding, Refusal

# Among all code pages, a table's few accented letters are too little to choose by.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_DELIMITERS = [",", ";", "\t", "|"]
_SAMPLE_LINES = 30
_EXCEL_HINT = re.compile(r"\Asep=.(?=\n)")


def read_delimited(content: bytes, source: str, names: Sequence[str] = ()) -> Table:
    """`names` are the column names of a file with no header."""
    text = _EXCEL_HINT.sub("", decode(content, source))
    if not re.search(r"\w", text):
        raise Refusal(f"{source} is empty. Give a table with a header and a row for each record.")
    delimiter = _delimiter(text)
    lines, widths = _records(text, delimiter, source)
    columns = _columns(text, delimiter, int(widths.max()))
    filled = np.sum([column.filled() for column in columns], axis=0)

    # A title or a note fills few cells, and a header nearly all.
    top = int(np.argmax(filled > filled.max() / 2))
    header = [column.values[column.codes[top]] for column in columns]
    if names and not _is_header(header, names):
        header = _given_header(names, columns, int(widths[top]), source)
        top = int(np.argmax((filled > 0) & (widths == widths[top])))
        body = np.arange(len(lines)) >= top
    else:
        body = np.arange(len(lines)) > top
    body &= (filled > 0) & ~_repeats_of(header, columns)
    width = max(
        position + 1 for position, name in enumerate(header) if name.strip() or not position
    )
    body &= ~_footnotes(filled, widths < width, body)
    records = [column.take(body) for column in columns]
    _refuse_ragged(source, lines[body], widths[body], width, records[width:])

    table = named_table(source, header, records, lines[body])
    if ((filled > 0) & ~body & ~_repeats_of(header, columns)).any():
        message = "Lines above the header or below the last record were read as notes and skipped."
        table = replace(table, findings=(*table.findings, Finding("notes-skipped", message)))
    return replace(table, delimiter=delimiter)


def decode(content: bytes, source: str) -> str:
    # The library's own ranking looks for prose, and reads a table's UTF-8 "≥65" as Windows text.
    matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    text = str(match)
    if match is None or "\0" in text:
        raise Refusal(f"{source} cannot be read as text. Save it as CSV in UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _delimiter(text: str) -> str:
    sample = "\n".join(text.lstrip("\n").split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES])
    dialect = clevercsv.Detector().detect(sample, delimiters=_DELIMITERS)
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _records(text: str, delimiter: str, source: str) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each record's first line and its number of cells, neither of which pandas reports."""
    lines = text.removesuffix("\n").split("\n")
    read = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    # The added line shows up a quotation mark that is left open in the last record.
    reader = read([*lines, ""])
    ends, widths = [0], []
    try:
        for record in reader:
            if reader.line_num > ends[-1] + 1:
                # A stray quotation mark would swallow rows up to the next one.
                next(read(lines[ends[-1] : reader.line_num], strict=True))
            ends.append(reader.line_num)
            widths.append(len(record))
    except csv.Error:
        raise Refusal(
            f"{source}, line {ends[-1] + 1}: a quotation mark is not closed, or a cell is far "
            "too long. Correct that line."
        ) from None
    return np.array(ends[:-2]) + 1, np.array(widths[:-1])


def _columns(text: str, delimiter: str, width: int) -> list[Column]:
    cells = pd.read_csv(
        # A full first line fixes the width, which pandas would take from a title.
        io.BytesIO((delimiter * width + "\n" + text).encode()),
        sep=delimiter,
        header=0,
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    factorised = (pd.factorize(cells.iloc[:, position].to_numpy()) for position in range(width))
    return [Column(values.tolist(), codes.astype(np.int32)) for codes, values in factorised]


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
        same = [name_key(column.values[code]) == name_key(name) for code in column.codes[rows]]
        rows = rows[np.array(same, dtype=bool)]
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
