"""Tables to a cohort. Unlike a study's, it may have one site, or no features."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from crossward.data.checks.identifiers import without_identifiers
from crossward.data.cohort import Cohort
from crossward.data.columns import roles, spell_out
from crossward.data.features import check_inputs, read_features
from crossward.data.flow import ALL_SITES, usable_rows
from crossward.data.labels import Labels, read_labels, read_patients
from crossward.data.problems import failures_refused
from crossward.data.records import feature_kinds
from crossward.data.rules import apply_missing
from crossward.data.sources import read_tables
from crossward.data.spelling import canonical, listing
from crossward.data.subgroups import read_subgroups
from crossward.data.table import Table, joined
from crossward.data.target import contradictions, read_target
from crossward.errors import Finding, Refusal, refuse_if_any
from crossward.plan import Plan

Source = str | Path | pd.DataFrame


def read_table(source: Source, name: str, plan: Plan) -> Table:
    """`name` is what messages call a data frame."""
    if isinstance(source, pd.DataFrame):
        found = read_tables(plan, {name: source})
    elif isinstance(source, str | Path):
        found = read_tables(plan.changed(data=source), None)
    else:
        raise Refusal(f"Give the {name} as a path or a data frame.")
    if len(found) > 1:
        raise Refusal(f"{source} has several sheets of records. Save one in a file of its own.")
    return found[0][1]


@failures_refused()
def read_cohort(
    tables: Sequence[Table], plan: Plan, predictions: Sequence[str] = ()
) -> tuple[Cohort, list[Table]]:
    """The usable rows end to end, and the tables cut to them. `predictions` are not features."""
    refuse_if_any(contradictions(plan))
    tables = [table.spelled_like(tables[0].columns) for table in tables]
    names = dict.fromkeys(name for table in tables for name in table.columns)
    plan = spell_out(plan, names, tables[0].source if len(tables) == 1 else "the data")
    plan = plan.model_copy(update={"exclude": (*plan.exclude, *predictions)})
    _require_columns(tables, plan, predictions)

    tables, unused = apply_missing(tables, plan.missing)
    tables, _, left_out = usable_rows(tables, plan, plan.site)
    refuse_if_any(
        [
            f"No row of {table.source} is left. Check its outcomes, --where and --missing."
            for table in tables
            if not len(table)
        ]
    )
    plan, identifiers = without_identifiers(tables, plan)
    target = read_target(tables, plan)
    kinds = feature_kinds(tables, plan)
    # In the table's own order, since the user's code may pick columns by position.
    features, dates, noted = read_features(tables, {n: kinds[n] for n in names if n in kinds})
    check_inputs(features, plan.min_cell)
    sites = Labels((ALL_SITES,), np.zeros(len(features), dtype=np.int64))
    if plan.site:
        sites = read_labels(joined(tables, plan.site))
    findings = [finding for table in tables for finding in table.findings]
    findings += [*unused, *left_out, *identifiers, *target.findings, *noted]
    cohort = Cohort(
        features=_as_spelled(features, tables),
        outcome_name=str(plan.outcome),
        classes=target.labels.names,
        outcome=target.labels.codes,
        site_names=sites.names,
        site=sites.codes,
        patient=read_patients(tables, plan.patient),
        findings=tuple(dict.fromkeys(findings)),
        plan=plan,
        dates=dates,
        task=target.task,
        quantity=target.quantity,
        subgroups=read_subgroups(tables, plan),
    )
    return replace(cohort, findings=(*cohort.findings, *_small_sites(cohort))), list(tables)


def features_of(cohort: Cohort) -> pd.DataFrame:
    assert isinstance(cohort.features, pd.DataFrame)
    return cohort.features


def _small_sites(cohort: Cohort) -> list[Finding]:
    """As in a study, they are not scored: the other sites' figures would give theirs away."""
    sizes, fewest = pd.Series(cohort.patient).groupby(cohort.site).nunique(), cohort.plan.min_cell
    if cohort.plan.site and sizes.max() < fewest:
        raise Refusal(f"No site in '{cohort.plan.site}' has {fewest} patients. Leave out --site.")
    message = f"Patients at sites of fewer than {fewest} are in no figure. Without --site they are."
    return [Finding("small-sites", message)] * bool(sizes.min() < fewest)


def _require_columns(tables: Sequence[Table], plan: Plan, predictions: Sequence[str]) -> None:
    parts = [*roles(plan), *predictions]
    if len(set(parts)) < len(parts):
        raise Refusal("The outcome, site, patient and predictions must be different columns.")
    needed = dict.fromkeys([*parts, *plan.subgroups, *feature_kinds(tables, plan)])
    refuse_if_any(
        [
            f"{table.source} lacks {listing(absent)}, which the other table has. Use the same "
            "names in both, or leave a column of the records out with --exclude."
            for table in tables
            if (absent := [name for name in needed if name not in table.columns])
        ]
    )


def _as_spelled(features: pd.DataFrame, tables: Sequence[Table]) -> pd.DataFrame:
    """The readers fold case, under which the user's `sex == "F"` would silently match nobody."""
    spelled = {}
    for name in features.select_dtypes("category").columns:
        column = joined(tables, name)
        names = read_labels(column.take(column.filled())).names
        spelled[name] = features[name].cat.rename_categories({canonical(n): n for n in names})
    return features.assign(**spelled)
