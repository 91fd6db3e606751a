"""Drafts one column's entry in the data dictionary, showing no value of a few patients."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crossward.data.checks.sentinels import suspected_sentinels
from crossward.data.features import read_features
from crossward.data.numbers import round_step
from crossward.data.table import Table
from crossward.errors import Refusal
from crossward.plan import Entry, Plan
from crossward.schema import Kind

_UNIT = re.compile(r".+[(\[]([^()\[\]]{1,20})[)\]]")


def draft_entry(
    tables: Sequence[Table],
    name: str,
    kind: Kind | None,
    plan: Plan,
    patient: NDArray[np.int64] | None,
) -> tuple[str, Entry | None, list[str]]:
    """The column, its entry and remarks on it. With no `patient`, only its type is given."""
    if name in plan.dictionary:
        return name, plan.dictionary[name], []
    try:
        frame, dates, _ = read_features(tables, {name: kind})
    except Refusal:
        remark = (
            f"'{name}' is not plainly numbers, dates or categories. Add it to categorical or "
            "exclude, or declare its text as missing: `crossward study` names the cells."
        )
        return name, None, [remark]
    if name not in frame:
        return name, None, [f"'{name}' has no values."]
    cells = frame[name]
    if patient is None or dates:
        kind = "date" if dates else "number" if cells.dtype == float else "category"
        return name, Entry(type=kind), []
    patients = pd.Series(patient).groupby(cells, observed=True).nunique()
    common = patients.index[patients >= plan.min_cell].tolist()
    if cells.dtype != float:
        remark = f"Categories of fewer than {plan.min_cell} patients are not listed."
        return name, Entry(type="category", levels=common), [remark] * (len(common) < len(patients))

    codes = suspected_sentinels(cells.to_numpy(), plan.min_cell)
    unit = _UNIT.fullmatch(name)
    values = cells[~cells.isin(codes)].dropna()
    entry = Entry(
        type="number",
        unit=unit[1].strip() if unit else "",
        range=_outward(values.min(), values.max(), common) if len(values) else None,
    )
    listed = ", ".join(f'"{code:g}"' for code in codes)
    return name, entry, [f"missing = [{listed}]  # suspected: uncomment if so"] * bool(codes)


def _outward(low: float, high: float, common: list[float]) -> tuple[float, float]:
    """Round limits beyond the extremes, or at one only if it is 0 or many patients share it."""
    step = round_step((high - low or abs(high) or 1) / 3)

    def beyond(value: float, sign: int) -> float:
        steps = sign * value / step
        shown = value == 0 or value in common
        whole = np.ceil(steps - 1e-9) if shown else np.floor(steps + 1e-9) + 1
        return float(f"{sign * whole * step + 0.0:.15g}")

    return beyond(low, -1), beyond(high, 1)
