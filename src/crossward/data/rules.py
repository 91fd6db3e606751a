"""Applies the user's --missing and --where rules, once their columns are spelled out."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from crossward.data.columns import Header
from crossward.data.dates import look_like_dates, read_days
from crossward.data.numbers import read_numbers, typed_number
from crossward.data.problems import Problems
from crossward.data.spelling import canonical, listing, name_key, suggestion, value_or_blank
from crossward.data.table import Column, Mask, Table
from crossward.errors import Finding, Refusal

_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_BOUND_SIDES = {">": 1, "≥": 1, "<": -1, "≤": -1}


def blank_missing(table: Table, rules: Sequence[str]) -> tuple[Table, set[str]]:
    """The table with the rules' values emptied, and which of those values it held.

    A rule on a column that the table lacks has nothing to do.
    """
    header, found = Header(table.columns, table.source), set()
    for rule in rules:
        columns, _, value = header.split_rule(rule, "missing")
        for name in header.expand([columns], "missing", Problems()):
            column, hits = table.columns[name], _equal(table, name, value)
            if hits.any():
                found.add(value)
                values = [
                    "" if hit else text for text, hit in zip(column.values, hits, strict=True)
                ]
                table = replace(
                    table, columns={**table.columns, name: Column(values, column.codes)}
                )
    return table, found


def apply_missing(
    tables: Sequence[Table], rules: Sequence[str]
) -> tuple[list[Table], list[Finding]]:
    results = [blank_missing(table, rules) for table in tables]
    header = Header((name for table in tables for name in table.columns), "the data")
    wanted = dict.fromkeys(header.split_rule(rule, "missing")[2] for rule in rules)
    unseen = [v for v in wanted if value_or_blank(v) and not any(v in seen for _, seen in results)]
    if lists := [value for value in unseen if "," in value]:
        raise Refusal(
            f"--missing: no cell holds {listing(lists)}. Repeat --missing for each value."
        )
    message = f"--missing changed nothing for {listing(unseen)}: no cell of its columns holds it."
    return [table for table, _ in results], [Finding("missing-unused", message)] * bool(unseen)


def meets_where(tables: Sequence[Table], rules: Sequence[str]) -> list[Mask]:
    """The rows where every rule holds. No rule holds for a missing value, apart from `COL=`."""
    header, problems = Header(tables[0].columns, "the data"), Problems()
    kept = [np.ones(len(table), dtype=bool) for table in tables]
    for rule in rules:
        name, sign, value = header.split_rule(rule, "where")
        with problems.gathered():
            if sign in _COMPARISONS:
                holds = [_compare(table, name, sign, value) for table in tables]
            else:
                holds = _among(tables, name, value, negated=sign == "!=")
            for rows, table, values in zip(kept, tables, holds, strict=True):
                rows &= values[table.columns[name].codes]
    problems.refuse_if_any()
    if not any(rows.any() for rows in kept):
        raise Refusal(f"No row meets --where {listing(rules)}. Loosen it.")
    return kept


def _equal(table: Table, name: str, value: str) -> Mask:
    # With a comma, 9,99 may be meant as a list: it must not match 9.99.
    spell = name_key if "," in value else canonical
    wanted = spell(value_or_blank(value))
    same = np.array([spell(text) == wanted for text in table.columns[name].values])
    numbers = read_numbers(table, name)
    return same | ((numbers.values == typed_number(value)) & ~numbers.bounded)


def _among(tables: Sequence[Table], name: str, listed: str, negated: bool) -> list[Mask]:
    def occurs(value: str) -> bool:
        return any(_equal(t, name, value)[t.columns[name].codes].any() for t in tables)

    # A value may hold a comma, but 1,2 is two values even where a cell holds that decimal.
    whole = any(map(str.isalpha, listed)) and occurs(listed)
    values = [listed] if whole else [value.strip() for value in listed.split(",")]
    for value in values:
        if value and not occurs(value):
            cells = Column.joined([table.columns[name] for table in tables])
            choices = compress(cells.values, cells.counts())
            raise Refusal(
                f"--where: column '{name}' never holds '{value}'. "
                + suggestion(value, filter(None, choices))
            )
    holds = [np.any([_equal(table, name, value) for value in values], axis=0) for table in tables]
    if negated:
        return [~(hit | _equal(table, name, "")) for table, hit in zip(tables, holds, strict=True)]
    return holds


def _compare(table: Table, name: str, sign: str, value: str) -> Mask:
    column = table.columns[name]
    if look_like_dates([value])[0]:
        given = Table("--where", {name: Column([value], np.zeros(1, np.int32))}, np.ones(1, int))
        limit, numbers = read_days(given, name)[0], read_days(table, name)
    else:
        limit, numbers = typed_number(value), read_numbers(table, name).values
    if np.isnan(limit):
        raise Refusal(f"--where {name}{sign}{value}: compare with a number like 1.5, or a date.")
    stray = np.isnan(numbers) & (column.counts() > 0) & ~_equal(table, name, "")
    if stray.any():
        raise Refusal(
            f"{table.first(name, stray)}, which --where cannot compare with {value}. "
            "Correct it, or declare it with --missing."
        )
    # A cell like `> 89` stands for every number from just above 89 upwards.
    side = np.array([_BOUND_SIDES.get(text[:1], 0) for text in column.values])
    strict = np.array([text[:1] in ("<", ">") and text[1:2] != "=" for text in column.values])
    far = np.where(side, np.copysign(np.inf, side), numbers)
    holds = _COMPARISONS[sign](np.where(strict, np.nextafter(numbers, far), numbers), limit)
    if (open_ended := (holds != _COMPARISONS[sign](far, limit)) & (column.counts() > 0)).any():
        raise Refusal(
            f"{table.first(name, open_ended)}, which may or may not meet --where "
            f"'{name}{sign}{value}'. Compare with that cell's own limit."
        )
    return holds
