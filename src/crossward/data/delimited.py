"""CSV and its relatives: from bytes to a table, whatever the encoding, delimiter and margins."""

import csv
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import charset_normalizer
import numpy as np
from numpy.typing import NDArray

from crossward.data.cells import split_cells
from crossward.data.grid import table_of_grid
from crossward.data.table import Table, check_size, empty_source
from crossward.errors import Refusal

# Among all code pages, a table's few accented letters are too little to choose by.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_DELIMITERS = [",", ";", "\t", "|"]
_OPENING = re.compile(r"\n*(.*(?:\n.*){0,29})")
_MOST_SNIFFED = 2**20
_EXCEL_HINT = re.compile(r"\Asep=.(?=\n)")


def read_delimited(content: bytes, source: str, names: Sequence[str] = ()) -> Table:
    """`names` are the column names of a file with no header."""
    text = _EXCEL_HINT.sub("", decode(content, source))
    if not re.search(r"\w", text):
        raise empty_source(source)
    delimiter = _delimiter(text)
    lines, widths = _records(text, delimiter, source)
    check_size(len(lines) - 1, int(widths.max()), source)
    columns = split_cells(text, delimiter, int(widths.max()))
    table = table_of_grid(source, columns, lines, widths, names)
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
    opening = _OPENING.match(text)
    assert opening
    sample = text[opening.start(1) : min(opening.end(1), opening.start(1) + _MOST_SNIFFED)]
    if not any(other in sample for other in _DELIMITERS[1:]):
        return ","
    # Imported late: it takes a tenth of a second, and most files leave nothing to decide.
    import clevercsv

    dialect = clevercsv.Detector().detect(sample, delimiters=_DELIMITERS)
    return dialect.delimiter if dialect and dialect.delimiter else ","


def _records(text: str, delimiter: str, source: str) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each record's first line and its number of cells, which no fast parser reports."""
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    if '"' not in text and max(map(len, lines), default=0) < csv.field_size_limit():
        counts = [line.count(delimiter) + 1 if line else 0 for line in lines]
        return np.arange(len(lines)) + 1, np.array(counts)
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
