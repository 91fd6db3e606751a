"""Reads a column's texts as numbers, settling what its commas and points mean."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import filterfalse
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from crossward.data.fractions import Fractions
from crossward.data.table import Mask, Table

_BOOLEANS = {"true": 1.0, "false": 0.0}
_BOUND = re.compile(r"^(?:[<>]=?|[≤≥]) ?")
_INFINITE = re.compile(r"[+-]?(?:inf|infinity|∞)", re.IGNORECASE)
_THOUSANDS_OR_DECIMAL = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPING = {".": ", '\u2019", ",": ". '\u2019"}
_NOTATION = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, grouping in _GROUPING.items()
}
_TO_PYTHON = {mark: str.maketrans(mark, ".", grouping) for mark, grouping in _GROUPING.items()}
# Every column of a table may ask, and the answer takes a pass over them all.
_PROVED_MARKS: WeakKeyDictionary[Table, set[str]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Numbers:
    """One entry for each of a column's `values`."""

    values: NDArray[np.float64]
    """NaN where the text is no number, or is unclear."""
    bounded: Mask
    """Written as a limit, like `> 89`."""
    unclear: Mask
    """A number whose size depends on what a comma or a point means."""


def read_numbers(table: Table, name: str) -> Numbers:
    texts = table.columns[name].values
    nowhere = np.zeros(len(texts), dtype=bool)
    if (plain := _plain_numbers(texts)) is not None:
        return Numbers(plain, nowhere, nowhere)
    texts = list(texts)
    bare = [_bare(text) for text in texts]
    by_point, by_comma = (np.array([_number(text, mark) for text in bare]) for mark in ".,")
    if not np.isin(by_point[~np.isnan(by_point)], (0, 1)).all():
        # Among weights, TRUE is stray text and not 1 kg.
        words = np.array([text.casefold() in _BOOLEANS for text in bare])
        by_point[words] = by_comma[words] = np.nan
    is_number = ~np.isnan(by_point) | ~np.isnan(by_comma)
    bounded = is_number & np.array([bool(_BOUND.match(text)) for text in texts])
    disputed = is_number & (by_point != by_comma)
    marks = _decimal_marks(texts) if disputed.any() else {"."}
    if not marks:
        marks = _marks_of_file(table, written=bare[disputed.argmax()])
    if len(marks) == 1:
        return Numbers(by_point if marks == {"."} else by_comma, bounded, nowhere)
    unclear = np.array([bool(_THOUSANDS_OR_DECIMAL.fullmatch(text)) for text in bare])
    # 1.5 beside 2,5 is a slip of the hand or a list of codes: the rarer spelling is the one shown.
    only_point, only_comma = np.isnan(by_comma) & is_number, np.isnan(by_point) & is_number
    unclear |= min(only_comma, only_point, key=np.count_nonzero)
    return Numbers(np.where(unclear, np.nan, np.fmax(by_point, by_comma)), bounded, unclear)


def typed_number(text: str) -> float:
    """A number in an option, where the decimal mark is a point; NaN if it is none."""
    return np.nan if "," in text else _number(text.strip(), ".")


def round_step(size: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that is at most `size`."""
    power = 10.0 ** np.floor(np.log10(size))
    return float(max((f * power for f in (2, 5) if f * power <= size), default=power))


def _plain_numbers(texts: Sequence[str]) -> NDArray[np.float64] | None:
    """The fast way, for a column with nothing to settle."""
    if not isinstance(texts, Fractions):
        return _floats(list(texts))
    # One of the plain texts that proves its point stands in for them all.
    plain = (texts[position] for position in np.flatnonzero(texts.plain))
    proof = next(filterfalse(_THOUSANDS_OR_DECIMAL.fullmatch, plain), None)
    if proof is None or (others := _floats([*texts.others.values(), proof])) is None:
        return None
    numbers = texts.numbers.copy()
    numbers[~texts.plain] = others[:-1]
    return numbers


def _floats(texts: list[str]) -> NDArray[np.float64] | None:
    # A file's column starts with its name.
    if texts and not _could_be_number(texts[0]):
        texts = ["", *texts[1:]]
    dotted = (text for text in texts if "." in text)
    with suppress(ValueError):
        numbers = np.array([float(text or "nan") for text in texts])
        joined = "".join(texts)
        settled = "." not in joined or not all(map(_THOUSANDS_OR_DECIMAL.fullmatch, dotted))
        if settled and "_" not in joined:
            return numbers
    return None


def _could_be_number(text: str) -> bool:
    return not all(math.isnan(_number(_bare(text), mark)) for mark in ".,")


def _bare(text: str) -> str:
    return _BOUND.sub("", text).replace("\u2212", "-")


def _number(text: str, mark: str) -> float:
    if _NOTATION[mark].fullmatch(text):
        return float(text.translate(_TO_PYTHON[mark]))
    return np.inf if _INFINITE.fullmatch(text) else _BOOLEANS.get(text.casefold(), np.nan)


def _decimal_marks(texts: Sequence[str]) -> set[str]:
    """The decimal marks that some text proves, by being a number with that mark alone."""
    return {
        mark
        for mark, other in (".,", ",.")
        if any(
            _NOTATION[mark].fullmatch(bare) and not _NOTATION[other].fullmatch(bare)
            for bare in (_bare(text) for text in texts if "." in text or "," in text)
        )
    }


def _marks_of_file(table: Table, written: str) -> set[str]:
    """The decimal marks that remain possible for a column of numbers like 1.234 or 1,234."""
    if table not in _PROVED_MARKS:
        marks = (_decimal_marks(column.values) for column in table.columns.values())
        _PROVED_MARKS[table] = set().union(*marks)
    proved = _PROVED_MARKS[table]
    # Semicolons between cells hint at decimal commas; commas between cells, at decimal points.
    if proved == {","} and ("," in written or table.delimiter != ","):
        return proved
    if proved == {"."} and ("." in written or table.delimiter != ";"):
        return proved
    if proved != {","} and "." in written and table.delimiter != ";":
        return {"."}
    return {".", ","}
