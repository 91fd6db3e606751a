"""The texts of a column of measurements, held compactly.

Nearly every cell of such a column is different, and a Python string for each would take ten times
the memory of its number.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute
from numpy.typing import NDArray

_FEWEST_VALUES = 256
_PLAIN = r"^-?[0-9]+\.[0-9]+$"
# Python writes a float of this size without an exponent.
_SMALLEST, _LARGEST = 1e-4, 1e16


@dataclass(frozen=True, eq=False)
class Fractions(Sequence[str]):
    """Distinct texts, most of which are plain: written like -12.5, with nothing to tidy."""

    numbers: NDArray[np.float64]
    """NaN where the text is not plain."""
    others: dict[int, str]
    """The texts that are not plain, by position and in order."""
    written: "pyarrow.Array | None" = None
    """Without it, a plain text is its number as Python writes it."""

    @property
    def plain(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.numbers)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return list(self)[position]
        position = range(len(self))[position]
        if position in self.others:
            return self.others[position]
        if self.written is None:
            return repr(float(self.numbers[position]))
        return self.written[position].as_py()

    def __iter__(self) -> Iterator[str]:
        texts = map(repr, self.numbers.tolist()) if self.written is None else _listed(self.written)
        return map(self.others.get, range(len(self)), texts)


def compact_texts(texts: "pyarrow.Array") -> Sequence[str]:
    if len(texts) >= _FEWEST_VALUES:
        matches = pyarrow.compute.match_substring_regex(texts, _PLAIN)
        plain = matches.to_numpy(zero_copy_only=False)
        if plain.mean() > 0.5:
            numbers = np.full(len(texts), np.nan)
            numbers[plain] = texts.filter(matches).cast(pyarrow.float64()).to_numpy()
            return Fractions(numbers, _others(plain, _listed(texts.filter(~plain))), texts)
    return _listed(texts)


def compact_floats(distinct: "pd.Index[Any]") -> Sequence[str]:
    """The texts of a data frame's distinct floats, and then a blank."""
    if distinct.dtype != np.float64:
        return compact_texts(pyarrow.array([*distinct.astype(str).tolist(), ""]))
    numbers = distinct.to_numpy()
    plain = (np.abs(numbers) >= _SMALLEST) & (np.abs(numbers) < _LARGEST)
    others = _others(np.append(plain, False), [*distinct[~plain].astype(str).tolist(), ""])
    return Fractions(np.append(np.where(plain, numbers, np.nan), np.nan), others)


def _others(plain: NDArray[np.bool_], texts: list[str]) -> dict[int, str]:
    return dict(zip(np.flatnonzero(~plain).tolist(), texts, strict=True))


def _listed(texts: "pyarrow.Array") -> list[str]:
    return texts.to_numpy(zero_copy_only=False).tolist()
