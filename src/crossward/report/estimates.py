"""Looks up figures in the tidy tables of a study."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval, or the reason that there is none."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    patients: int | None = None
    events: int | None = None
    note: str = ""

    @property
    def known(self) -> bool:
        return math.isfinite(self.value)

    @property
    def has_interval(self) -> bool:
        return self.known and math.isfinite(self.low) and math.isfinite(self.high)

    @property
    def reason(self) -> str:
        return self.note.rstrip(".") or "not estimated"


class Estimates:
    """A tidy table, indexed by the columns that name a figure."""

    def __init__(self, table: pd.DataFrame, keys: tuple[str, ...]) -> None:
        self._keys = keys
        self._distinct: dict[tuple[object, ...], list[str]] = {}
        names = [map(text_of, table[key].tolist()) for key in keys] if len(table) else []
        self._rows = {key: row for row, key in enumerate(zip(*names, strict=True))}
        # Few of the rows are ever asked for.
        self._cells = {name: cells.tolist() for name, cells in table.items() if name not in keys}

    def get(self, **key: str) -> Estimate:
        """The figure, or an unknown one. `group` may be left out where the scope has none."""
        wanted = {"group": "", **key}
        row = self._rows.get(tuple(wanted[name] for name in self._keys))
        if row is None:
            return Estimate()
        return estimate_of({name: cells[row] for name, cells in self._cells.items()})

    def distinct(self, column: str, **where: str) -> list[str]:
        """A column's values among the matching rows, in the table's order."""
        question = (column, *where.items())
        if question not in self._distinct:
            self._distinct[question] = self._scan(column, where)
        return list(self._distinct[question])

    def _scan(self, column: str, where: dict[str, str]) -> list[str]:
        keys = list(self._rows)
        for name, value in where.items():
            position = self._keys.index(name)
            keys = [key for key in keys if key[position] == value]
        position = self._keys.index(column)
        return list(dict.fromkeys(key[position] for key in keys))


def utility_estimates(table: pd.DataFrame) -> Estimates:
    return Estimates(table, ("scheme", "scope", "group", "metric"))


def privacy_estimates(table: pd.DataFrame) -> Estimates:
    return Estimates(table, ("scheme", "observer", "attack", "scope", "group", "metric"))


def estimate_of(row: Any) -> Estimate:
    """From a table's row, as a mapping."""
    return Estimate(
        number_of(row["value"]),
        number_of(row["low"]),
        number_of(row["high"]),
        count_of(row.get("patients")),
        count_of(row.get("events")),
        text_of(row.get("note")),
    )


def number_of(cell: Any) -> float:
    return math.nan if pd.isna(cell) else float(cell)


def count_of(cell: Any) -> int | None:
    return None if pd.isna(cell) else int(cell)


def text_of(cell: Any) -> str:
    return str(cell) if isinstance(cell, str) or not pd.isna(cell) else ""
