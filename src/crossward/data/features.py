"""Decides whether a column holds numbers or categories, and reads it as such."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossward import limits
from crossward.data.dates import look_like_dates, read_days
from crossward.data.numbers import Numbers, read_numbers
from crossward.data.problems import Problems
from crossward.data.spelling import canonical, listing, natural_order
from crossward.data.table import Column, Mask, Table
from crossward.errors import Finding, Refusal
from crossward.schema import Kind

# Among numbers a dash is a gap. Among categories it may be the opposite of +.
_DASHES = frozenset({"-", "--", "---", "\u2013", "\u2014"})
_AMOUNT = r"[-+]?\d[\d.,' ]*"
_MONEY = r"(?:[A-Z]{0,2}[$€£¥₹]|USD|EUR|GBP|CHF)"
# Unlike the 1a of a stage, these are quantities however few their values.
_MONEY_OR_PERCENT = re.compile(rf"[-+(]?(?:{_MONEY} ?{_AMOUNT}|{_AMOUNT}(?:{_MONEY}|%))\)?")
_WITH_UNIT = re.compile(
    rf"{_MONEY_OR_PERCENT.pattern}|" r"[-+]?\d[\d.,]* ?(?:[^\W\d]|[%°$€£/]){1,8}[23]?"
)
_MANY_VALUES = 10
_LARGEST = float(np.finfo(np.float32).max)

_NOTES = {
    "bounds-read": "Limits such as '> 89' were read as the number alone, in: {}.",
    "dates-read": "Dates were read as days since 1970, in: {}.",
    "empty-columns": "Columns with no values were left out: {}.",
    "mostly-unique-text": (
        "Most values are different in: {}. Such a column (an identifier, a time or free text) "
        "adds nothing as a category: consider --exclude."
    ),
}


@dataclass(frozen=True)
class _Reading:
    """What each of a column's values looks like, in one table. Masks cover values in use."""

    table: Table
    name: str
    numbers: Numbers
    counts: NDArray[np.intp]
    numeric: Mask
    dated: Mask
    text: Mask
    measured: Mask
    """Text that is a number with a unit."""


def read_features(
    tables: Sequence[Table], kinds: dict[str, Kind | None]
) -> tuple[pd.DataFrame, tuple[str, ...], list[Finding]]:
    """The tables' rows, end to end, and the columns that hold dates.

    A column whose kind is `None` gets the kind of its values.
    """
    problems = Problems()
    features: dict[str, pd.Categorical[str] | NDArray[np.float64]] = {}
    noted: dict[str, list[str]] = {code: [] for code in _NOTES}
    for name, kind in kinds.items():
        readings = [] if kind == "category" else [_read(table, name) for table in tables]
        if kind is None and not any((r.numeric | r.dated | r.text).any() for r in readings):
            noted["empty-columns"].append(name)
        elif (kind or _kind(readings)) == "category":
            features[name] = levels = _categories(Column.joined([t.columns[name] for t in tables]))
            if len(levels.categories) > max(50, len(levels) / 3):
                noted["mostly-unique-text"].append(name)
        else:
            dated = sum(int(r.counts[r.dated].sum() - r.counts[r.numeric].sum()) for r in readings)
            dates = kind == "date" if kind else dated > 0
            with problems.gathered():
                parts = [_quantities(reading, dates, kind is not None) for reading in readings]
                features[name] = np.concatenate(parts)
            noted["dates-read"] += [name] * dates
            noted["bounds-read"] += [name] * any(
                (r.numbers.bounded & r.numeric).any() for r in readings
            )
    problems.refuse_if_any()
    findings = [
        Finding(code, _NOTES[code].format(listing(names, limit=20)))
        for code, names in noted.items()
        if names
    ]
    frame = pd.DataFrame(features, index=pd.RangeIndex(sum(map(len, tables))), copy=False)
    return frame, tuple(noted["dates-read"]), findings


def check_inputs(features: pd.DataFrame, min_cell: int) -> None:
    """A category too rare to fill a cell is no input."""
    coded = [cells for _, cells in features.select_dtypes("category").items()]
    numbers = features.shape[1] - len(coded)
    if numbers + sum(len(cells.cat.categories) for cells in coded) > limits.INPUTS.most:
        levels = sum(int((cells.value_counts() >= min_cell).sum()) for cells in coded)
        limits.INPUTS.check(numbers + levels, "The data")


def read_quantity(tables: Sequence[Table], name: str) -> tuple[NDArray[np.float64], list[Finding]]:
    """A column that can only be numbers: a regression's outcome, or follow-up times."""
    readings = [_read(table, name) for table in tables]
    for reading in readings:
        gaps = (reading.counts > 0) & ~reading.numeric
        if gaps.any():
            raise Refusal(
                f"{reading.table.first(name, gaps)}, but a plain number is needed there. Correct "
                f"it or, if it means missing, add {_as_missing(reading, gaps)}."
            )
    values = np.concatenate([_quantities(reading, False, False) for reading in readings])
    bounded = any((r.numbers.bounded & r.numeric).any() for r in readings)
    message = _NOTES["bounds-read"].format(listing([name]))
    return values, [Finding("bounds-read", message)] * bounded


def _read(table: Table, name: str) -> _Reading:
    column = table.columns[name]
    numbers, counts = read_numbers(table, name), column.counts()
    numeric = (counts > 0) & (~np.isnan(numbers.values) | numbers.unclear)
    others = np.flatnonzero((counts > 0) & ~numeric)
    texts = [column.values[position] for position in others.tolist()]
    dated, text, measured = np.zeros((3, len(counts)), dtype=bool)
    dated[others] = look_like_dates(texts)
    text[others] = [bool(value) and value not in _DASHES for value in texts]
    measured[others] = [bool(_WITH_UNIT.fullmatch(value)) for value in texts]
    return _Reading(table, name, numbers, counts, numeric, dated, text & ~dated, measured)


def _tally(readings: list[_Reading], pick: Callable[[_Reading], Mask]) -> Counter[str]:
    """The rows that hold each of the picked values."""
    tally: Counter[str] = Counter()
    for reading in readings:
        picked = pick(reading)
        values = compress(reading.table.columns[reading.name].values, picked)
        tally.update(dict(zip(values, reading.counts[picked].tolist(), strict=True)))
    return tally


def _kind(readings: list[_Reading]) -> Kind:
    """Leans to `number`, which refuses stray text, where `category` would hide it."""
    if not any((r.text | (r.numeric & r.numbers.bounded)).any() for r in readings):
        return "number"
    # Limits alone, like <65 and >=65, name groups.
    exact = _tally(readings, lambda r: (r.numeric & ~r.numbers.bounded) | r.dated)
    text = _tally(readings, lambda r: r.text)
    amounts = sum(rows for value, rows in text.items() if _MONEY_OR_PERCENT.fullmatch(value))
    if exact.total() + amounts > text.total() - amounts:
        return "number"
    measured = len(_tally(readings, lambda r: r.measured))
    return (
        "number" if len(exact) + measured > max(_MANY_VALUES, len(text) - measured) else "category"
    )


def _categories(column: Column) -> "pd.Categorical[str]":
    spellings = [canonical(value) for value in column.values]
    used = {spellings[position] for position in np.flatnonzero(column.counts())} - {""}
    levels = pd.Index(sorted(used, key=natural_order), dtype=str)
    codes = levels.get_indexer(pd.Index(spellings, dtype=str))[column.codes]
    return pd.Categorical.from_codes(codes, categories=levels)


def _quantities(reading: _Reading, dates: bool, fixed: bool) -> NDArray[np.float64]:
    table, name = reading.table, reading.name
    column = table.columns[name]
    stray = reading.text | (reading.numeric if dates else reading.dated)
    if stray.any():
        raise Refusal(_stray_values(reading, stray, "dates" if dates else "numbers", fixed))
    if dates:
        return read_days(table, name)[column.codes]
    if (unclear := reading.numbers.unclear & reading.numeric).any():
        raise Refusal(
            f"{table.first(name, unclear)}, and the file does not show whether a comma or a point "
            "marks decimals there. Save it with commas between cells, decimal points and no "
            "thousands separators."
        )
    if (huge := reading.numeric & (np.abs(reading.numbers.values) > _LARGEST)).any():
        remedy = "empty the cell" if fixed else f"add {_as_missing(reading, huge)}"
        raise Refusal(
            f"{table.first(name, huge)}, which is infinite or too large. Correct it, or {remedy}."
        )
    return reading.numbers.values[column.codes]


def _stray_values(reading: _Reading, stray: Mask, expected: str, fixed: bool) -> str:
    table, name = reading.table, reading.name
    found = table.first(name, stray)
    if fixed:
        return f"{found}, but the model takes {expected} there. Correct it, or empty the cell."
    categorical = f"if the column holds codes, add --categorical '{name}'"
    if reading.measured[stray].all():
        return f"{found}, a number with a unit or a letter. Write the number alone; {categorical}."
    others = [table.columns[name].values[position] for position in np.flatnonzero(stray)[1:]]
    also = f" (also {listing(others, limit=4)})" if others else ""
    return (
        f"{found} among {expected}{also}. If that means missing, add "
        f"{_as_missing(reading, stray)}; {categorical}."
    )


def _as_missing(reading: _Reading, values: Mask) -> str:
    column = reading.table.columns[reading.name]
    first = column.codes[values[column.codes].argmax()]
    return f"--missing '{reading.name}={column.values[first][:60]}'"
