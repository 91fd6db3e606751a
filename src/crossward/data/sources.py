"""Gathers a study's tables from files or data frames, with their columns matched by name."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from crossward import limits
from crossward.data.columns import given_names
from crossward.data.files import read_file
from crossward.data.problems import Problems, failures_refused
from crossward.data.spelling import canonical, listing, natural_order
from crossward.data.table import Table, require_rows, table_of_frame
from crossward.errors import Refusal
from crossward.plan import Plan

Frames = pd.DataFrame | Mapping[str, pd.DataFrame]


@failures_refused()
def read_tables(plan: Plan, frames: Frames | None) -> list[tuple[str, Table]]:
    """Each table with the site that its name stands for, in the order of those names."""
    problems, names = Problems(), given_names(plan.columns)
    found: list[tuple[str, Table]] = []
    if frames is None:
        for path in plan.data:
            with problems.gathered():
                found += _tables_of_file(path, names, plan)
    elif isinstance(frames, pd.DataFrame):
        found.append(("", table_of_frame(frames, "the data frame", names)))
    elif not isinstance(frames, Mapping) or not all(
        isinstance(f, pd.DataFrame) for f in frames.values()
    ):
        raise Refusal(
            "Give the data as a path, a data frame, or a mapping from site to data frame."
        )
    else:
        for site, frame in frames.items():
            with problems.gathered():
                found.append((str(site), table_of_frame(frame, f"the data frame '{site}'", names)))
    found = [(site, table.without_empty_rows()) for site, table in found]
    for _, table in found:
        with problems.gathered():
            require_rows(table)
    problems.refuse_if_any()
    if not found:
        raise Refusal("There is no data. Name a table, one table a site, or a folder of images.")

    widest = max(len(table.columns) for _, table in found)
    limits.check_table(sum(len(table) for _, table in found), widest, "The data")
    found.sort(key=lambda pair: natural_order(pair[0]))
    spellings = [name for _, table in reversed(found) for name in table.columns]
    return [(site, t.spelled_like(spellings).cleaned()) for site, t in found]


def _tables_of_file(path: Path, names: Sequence[str], plan: Plan) -> list[tuple[str, Table]]:
    found = read_file(path, names, [name for name in (plan.outcome, plan.site) if name])
    if len(found) > 1 and (plan.site or plan.sites or len(plan.data) > 1):
        # Stacking them would count each patient twice, if one sheet is a cleaned copy of another.
        raise Refusal(
            f"{path} has several sheets of records: {listing(sheet for sheet, _ in found)}. If "
            "each is a site, name this file alone, without --site or --sites. If not, save the "
            "one to use in a file of its own."
        )
    return found


def check_site_names(found: list[tuple[str, Table]]) -> None:
    """Tables that each stand for a site must have different names."""
    sources: dict[str, str] = {}
    for site, table in found:
        if canonical(site) in sources:
            raise Refusal(
                f"{sources[canonical(site)]} and {table.source} would both be the site '{site}'. "
                "Name each after its own site."
            )
        sources[canonical(site)] = table.source
