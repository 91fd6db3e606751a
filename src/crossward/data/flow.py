"""Picks the rows that a study can use, and accounts for the others, site by site."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from crossward import limits
from crossward.data.labels import read_labels
from crossward.data.rules import meets_where
from crossward.data.spelling import count_in_public, listing
from crossward.data.table import Mask, Table, joined
from crossward.errors import Finding, Refusal
from crossward.plan import Plan

NO_SITE = "(no site)"
ALL_SITES = "(all sites)"


def usable_rows(
    tables: Sequence[Table], plan: Plan, site_column: str | None
) -> tuple[list[Table], pd.DataFrame, list[Finding]]:
    """The rows that meet --where and have a site and an outcome, and the flow table."""
    wanted = np.concatenate(meets_where(tables, plan.where))
    sited = used = _having(tables, wanted, site_column, "site")
    for setting in ("outcome", "time"):
        used = _having(tables, used, getattr(plan, setting), setting)

    names, site = [ALL_SITES], np.zeros(len(used), dtype=np.int64)
    if site_column is not None:
        column = joined(tables, site_column)
        labels = read_labels(column.take(column.filled()))
        limits.SITES.check(len(labels.names), "The data")
        names, site = [*labels.names, NO_SITE], site + len(labels.names)
        site[column.filled()] = labels.codes
    fates = {"read": wanted | True, "filtered": ~wanted, "no_outcome": sited & ~used, "used": used}
    counts = pd.DataFrame(
        {fate: np.bincount(site[rows], minlength=len(names)) for fate, rows in fates.items()},
        index=pd.Index(names, dtype=str, name="site"),
    )
    counts = counts[counts["read"] > 0]
    findings = _findings(counts, int((wanted & ~sited).sum()), plan)
    parts = np.split(used, np.cumsum([len(table) for table in tables])[:-1])
    kept = [table.take(rows) for table, rows in zip(tables, parts, strict=True)]
    return kept, suppressed(counts, plan.min_cell), findings


def suppressed(counts: pd.DataFrame, min_cell: int) -> pd.DataFrame:
    """Small counts are empty. So is `read` beside one, which would give it away by subtraction."""
    parts = counts.assign(rest=counts["read"] - counts.drop(columns="read").sum(axis=1))
    small = (parts > 0) & (parts < min_cell)
    small["read"] = small.any(axis=1)
    return counts.astype("Int64").mask(small[counts.columns]).reset_index()


def _having(tables: Sequence[Table], rows: Mask, name: str | None, setting: str) -> Mask:
    if name is None:
        return rows
    column = joined(tables, name)
    if setting != "site":
        # Among numbers a dash is a gap, but beside + it is a class.
        values = set(compress(column.values, column.counts().tolist()))
        if sum(value[:1].isdigit() for value in values) > 1:
            column = column.respelled(lambda text: text if text.strip("-\u2013\u2014") else "")
    if not (rows & column.filled()).any():
        raise Refusal(
            f"The {setting} '{name}' is missing in every row. Check --{setting} and --missing."
        )
    return rows & column.filled()


def _findings(counts: pd.DataFrame, without_site: int, plan: Plan) -> list[Finding]:
    findings = []
    if without_site:
        count = count_in_public(without_site, plan.min_cell)
        findings.append(Finding("no-site", f"Rows with no site were left out: {count}."))
    lacking = counts["no_outcome"]
    if total := int(lacking.sum()):
        count = count_in_public(total, plan.min_cell)
        # The exact total, less the sites' counts that are shown, would be a suppressed one.
        shown = int(lacking[lacking >= plan.min_cell].sum())
        if shown < total and total >= plan.min_cell:
            count = f"more than {shown:,}" if shown else f"fewer than {plan.min_cell} a site"
        what = "no outcome" if plan.time is None else "no outcome or no follow-up time"
        findings.append(Finding("no-outcome", f"Rows with {what} were left out: {count}."))
    if lost := list(counts.index[(counts["used"] == 0) & (lacking > 0)]):
        message = f"Sites where no row has an outcome were left out: {listing(lost, limit=20)}."
        findings.append(Finding("sites-without-outcome", message))
    return findings
