"""Reads a column's texts as days since 1970, where they can mean only one day."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossward.data.table import Mask, Table
from crossward.errors import Refusal

_TIME = r"(?P<time>(?:[T ]|, )\d\d?:\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = re.compile(rf"\d{{4}}([-/.])\d\d?\1\d\d?{_TIME}")
_YEAR_LAST = re.compile(rf"(?P<a>\d\d?)([-/.])(?P<b>\d\d?)\2(?P<year>\d{{4}}|\d\d){_TIME}")
_NAMED_MONTH = re.compile(
    rf"(?:\d\d?[- /]?{_MONTH}|{_MONTH} \d\d?\b),?[- /]?(?P<year>\d{{4}}|\d\d){_TIME}", re.IGNORECASE
)
_REMEDY = "Write its dates as YYYY-MM-DD, or name the column in --exclude or --categorical."


def look_like_dates(texts: Sequence[str]) -> Mask:
    forms = (_YEAR_FIRST, _YEAR_LAST, _NAMED_MONTH)
    return np.array([any(form.fullmatch(text) for form in forms) for text in texts])


def read_days(table: Table, name: str) -> NDArray[np.float64]:
    """One entry for each of the column's `values`; NaN where the text is no date."""
    column = table.columns[name]
    dated = look_like_dates(column.values)
    in_use = dated & (column.counts() > 0)
    matches = [_YEAR_LAST.fullmatch(text) or _NAMED_MONTH.fullmatch(text) for text in column.values]
    short_year = in_use & np.array([bool(match and len(match["year"]) < 4) for match in matches])
    if short_year.any():
        raise Refusal(f"{table.first(name, short_year)}, a date with no century. {_REMEDY}")

    texts = np.where(dated, np.array(_year_first(table, name, in_use), dtype=object), "")
    moments = pd.to_datetime(texts, format="mixed", errors="coerce", utc=True)
    days = (moments.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "D")
    if (impossible := in_use & np.isnan(days)).any():
        raise Refusal(f"{table.first(name, impossible)}, which is no real date. {_REMEDY}")
    return days


def _year_first(table: Table, name: str, in_use: Mask) -> list[str]:
    """The texts with 31/01/2024 or 01/31/2024 rewritten, in the one order that fits them all."""
    texts = table.columns[name].values
    matches = [_YEAR_LAST.fullmatch(text) for text in texts]
    day_first, month_first = (any(m and int(m[part]) > 12 for m in matches) for part in "ab")
    in_doubt = in_use & np.array([bool(m and int(m["a"]) != int(m["b"])) for m in matches])
    if day_first == month_first and in_doubt.any():
        raise Refusal(
            f"{table.first(name, in_doubt)}, and its dates do not show whether the day or the "
            f"month comes first. {_REMEDY}"
        )
    month, day = "ba" if day_first else "ab"
    return [
        f"{m['year']}-{m[month]:0>2}-{m[day]:0>2}{m['time'] or ''}" if m else text
        for m, text in zip(matches, texts, strict=True)
    ]
