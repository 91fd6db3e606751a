"""A table as text, whatever it was read from. Work is done on distinct values, not on cells."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossward import limits
from crossward.data.fractions import Fractions, compact_floats
from crossward.data.spelling import name_key, tidy, value_or_blank
from crossward.errors import Finding, Refusal, refuse_if_any
from crossward.memory import require_memory

Mask = NDArray[np.bool_]

# What pandas calls a column with no name when it reads a file.
_UNNAMED = re.compile(r"(Unnamed: \d+)?")


@dataclass(frozen=True)
class Column:
    values: Sequence[str]
    """The texts of the whole column. Some may be in no row that remains."""
    codes: NDArray[np.int32]
    """Each row's position in `values`."""

    @classmethod
    def of(cls, cells: "pd.Series[Any]") -> Self:
        # As they are, objects 1 and True would be one value, and float32's 0.1 would gain digits.
        as_text = cells.dtype == object or str(cells.dtype).lower() in ("float16", "float32")
        codes, distinct = pd.factorize(cells.astype(str) if as_text else cells)
        values: Sequence[str]
        if cells.dtype.kind == "f":
            values = compact_floats(distinct)
        else:
            values = [*distinct.astype(str).tolist(), ""]
        return cls(values, (codes % len(values)).astype(np.int32))

    @classmethod
    def of_texts(cls, cells: Sequence[str] | NDArray[np.object_]) -> Self:
        codes, values = pd.factorize(np.asarray(cells, dtype=object))
        return cls(values.tolist(), codes.astype(np.int32))

    @classmethod
    def joined(cls, columns: Sequence[Self]) -> Self:
        if len(columns) == 1:
            return columns[0]
        values: list[str] = []
        codes = []
        for column in columns:
            codes.append(column.codes + len(values))
            values += column.values
        return cls(values, np.concatenate(codes))

    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=len(self.values))

    def respelled(self, spell: Callable[[str], str]) -> Self:
        return replace(self, values=[spell(value) for value in self.values])

    def cleaned(self) -> Self:
        """Tidy, and blank where a word means missing."""
        if not isinstance(self.values, Fractions):
            return self.respelled(value_or_blank)
        others = {at: value_or_blank(text) for at, text in self.values.others.items()}
        return replace(self, values=replace(self.values, others=others))

    def filled(self) -> Mask:
        if isinstance(self.values, Fractions):
            filled = self.values.plain
            filled[~filled] = _filled(self.values.others.values())
        else:
            filled = _filled(self.values)
        return np.ones(len(self.codes), dtype=bool) if filled.all() else filled.take(self.codes)

    def take(self, rows: Mask) -> Self:
        return replace(self, codes=self.codes[rows])

    def texts(self) -> NDArray[np.object_]:
        return np.array(list(self.values), dtype=object)[self.codes]


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    """What messages call it."""
    columns: dict[str, Column]
    places: NDArray[np.int64]
    """Each row's line in its file, or its position in its data frame."""
    place_word: str = "line"
    delimiter: str = ","
    findings: tuple[Finding, ...] = ()
    folder: Path = Path()
    """Where the paths in its cells start from."""

    def __len__(self) -> int:
        return len(self.places)

    def place(self, rows: Mask) -> str:
        """Where the first of these rows is."""
        return f"{self.source}, {self.place_word} {self.places[rows.argmax()]}"

    def first(self, name: str, values: Mask) -> str:
        """Where a column first holds one of these values, and which."""
        column = self.columns[name]
        rows = values[column.codes]
        value = column.values[column.codes[rows.argmax()]]
        return f"{self.place(rows)}: column '{name}' holds '{value[:60]}'"

    def take(self, rows: Mask) -> Self:
        if rows.all():
            return self
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, places=self.places[rows])

    def cleaned(self) -> Self:
        columns = {name: column.cleaned() for name, column in self.columns.items()}
        return replace(self, columns=columns)

    def spelled_like(self, names: Iterable[str]) -> Self:
        """The table with its columns named as in `names`, where they match."""
        known = {name_key(name): name for name in names}
        columns = {known.get(name_key(name), name): cells for name, cells in self.columns.items()}
        return replace(self, columns=columns)

    def without_empty_rows(self) -> Self:
        filled = np.zeros(len(self), dtype=bool)
        for column in self.columns.values():
            if not filled.all():
                filled |= column.filled()
        return self.take(filled)


def _filled(texts: Iterable[str]) -> Mask:
    return np.fromiter(map(bool, map(str.strip, texts)), bool)


def joined(tables: Sequence[Table], name: str) -> Column:
    return Column.joined([table.columns[name] for table in tables])


def check_size(rows: int, columns: int, source: object) -> None:
    """Before a table is read. Each cell will take a code of four bytes."""
    limits.check_table(rows, columns, source)
    require_memory(4 * rows * columns, f"Reading {source}", limits.CELLS.remedy)


def empty_source(source: object) -> Refusal:
    return Refusal(f"{source} is empty. Give a table with a header and a row for each record.")


def require_rows(table: Table) -> None:
    if not len(table):
        raise Refusal(f"{table.source} has a header but no rows. Give a table with records.")


def named_table(
    source: str, names: Sequence[str], columns: Sequence[Column], places: NDArray[np.int64]
) -> Table:
    """A table of the columns that have a name, each name being used once."""
    pairs = [(tidy(name), column) for name, column in zip(names, columns, strict=True)]
    named = [(name, column) for name, column in pairs if not _UNNAMED.fullmatch(name)]
    if not named:
        raise Refusal(f"{source} has no named columns. Give a table with a header.")
    uses = Counter(name_key(name) for name, _ in named)
    refuse_if_any(
        [
            f"{source} has {count} columns named '{key}'. Give each its own name or, "
            "if the file has no header, name its columns with --columns."
            for key, count in uses.items()
            if count > 1
        ]
    )
    findings: tuple[Finding, ...] = ()
    if any(_UNNAMED.fullmatch(name) and column.filled().any() for name, column in pairs):
        message = "Columns with no name, such as row numbers, were left out."
        findings = (Finding("unnamed-columns", message),)
    return Table(source, dict(named), places, findings=findings)


def table_of_frame(frame: pd.DataFrame, source: str, names: Sequence[str] = ()) -> Table:
    """`names` stand in for the 0, 1, 2.. of a frame that was read with no header."""
    check_size(*frame.shape, source)
    own = [str(name) for name in frame.columns]
    headless = len(names) == len(own) and all(name.isdigit() for name in own)
    columns = [_of_frame(cells, source) for _, cells in frame.items()]
    table = named_table(source, names if headless else own, columns, np.arange(len(frame)))
    return replace(table, place_word="position")


def _of_frame(cells: "pd.Series[Any]", source: str) -> Column:
    try:
        str(cells.name).encode()
        return Column.of(cells)
    except (ValueError, TypeError, NotImplementedError):
        raise Refusal(
            f"{source}: column {str(cells.name)!r} ({cells.dtype}) has a name or values that are "
            "neither numbers nor Unicode text. Convert the column, or drop it."
        ) from None
