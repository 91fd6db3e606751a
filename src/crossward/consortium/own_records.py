"""A site's own file, read in the plan's names, codes and units, and checked against the plan."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from crossward.consortium.agreement import Agreement
from crossward.consortium.site_folder import LocalColumn
from crossward.data.cohort import Cohort
from crossward.data.columns import roles, spell_out
from crossward.data.files import holds_arrays
from crossward.data.load import load_cohort
from crossward.data.records import cohort_of_tables
from crossward.data.sources import read_tables
from crossward.data.spelling import canonical, name_key
from crossward.data.table import Table
from crossward.errors import Finding, Refusal, refuse_if_any
from crossward.plan import Plan

# More than this outside the dictionary is another coding or unit, not a few odd patients.
_MOST_OUTSIDE = 0.5


def read_own_records(
    path: Path, agreement: Agreement, site: int, local: dict[str, LocalColumn]
) -> Cohort:
    # The reader wants sites. These two are thrown away.
    plan = agreement.plan.changed(data=path, site=None, sites=2, split="equal", horizon=None)
    if holds_arrays(path) or path.is_dir():
        cohort = load_cohort(plan)
    else:
        (_, table), *others = read_tables(plan.changed(outcome=None), None)
        if others:
            raise Refusal(f"{path} has several sheets. Keep only the one with your records.")
        table = _translated(table, local)
        table = table.spelled_like([*roles(plan), *plan.dictionary, *plan.exclude])
        plan = plan.changed(exclude=[name for name in plan.exclude if name in table.columns])
        # Ranges are in the plan's units, so they are looked at after the conversion.
        entries = {n: e.model_copy(update={"range": None}) for n, e in plan.dictionary.items()}
        plan = spell_out(plan.changed(dictionary=entries), table.columns, table.source)
        cohort = _converted(cohort_of_tables([("", table)], plan), local)
    if isinstance(cohort.features, pd.DataFrame) != bool(agreement.plan.features):
        raise Refusal(f"{path} is not the kind of data that the plan is for: a table, or images.")
    refuse_if_any(
        [finding.message for finding in cohort.findings if finding.code == "outcome-leak"]
    )
    findings = [finding for finding in cohort.findings if not finding.code.endswith("-at-site")]
    horizon = agreement.plan.horizon
    if horizon and cohort.quantity is not None and cohort.quantity.max() < horizon:
        message = f"Nobody here is followed to the horizon, {horizon:g}. Check the unit of time."
        findings.append(Finding("short-follow-up", message))
    return replace(
        cohort,
        site_names=tuple(member.name for member in agreement.roster),
        site=np.full(len(cohort.site), site),
        findings=(*findings, *_against_dictionary(cohort, agreement.plan)),
    )


def _translated(table: Table, local: dict[str, LocalColumn]) -> Table:
    columns, own_names = dict(table.columns), {name_key(name): name for name in table.columns}
    for name, rule in local.items():
        own = own_names.get(name_key(rule.name or name))
        if own is None:
            raise Refusal(
                f"{table.source} has no column '{rule.name or name}', which site.toml names."
            )
        codes = {canonical(mine): theirs for mine, theirs in rule.codes.items()}
        if columns.get(own) is table.columns[own]:
            del columns[own]
        values = [codes.get(canonical(value), value) for value in table.columns[own].values]
        columns[name] = replace(table.columns[own], values=values)
    return replace(table, columns=columns)


def _converted(cohort: Cohort, local: dict[str, LocalColumn]) -> Cohort:
    features, quantity, plan = cohort.features, cohort.quantity, cohort.plan
    for name, rule in local.items():
        if (rule.multiply, rule.add) == (1, 0):
            continue
        if quantity is not None and name == (plan.time or plan.outcome):
            quantity = quantity * rule.multiply + rule.add
        elif (
            isinstance(features, pd.DataFrame)
            and name in features
            and features[name].dtype == float
        ):
            features = features.assign(**{name: features[name] * rule.multiply + rule.add})
        else:
            raise Refusal(f"site.toml converts '{name}', which is not one of the plan's numbers.")
    return replace(cohort, features=features, quantity=quantity)


def _against_dictionary(cohort: Cohort, plan: Plan) -> list[Finding]:
    problems, findings = [], []
    for name, column in (
        cohort.features.items() if isinstance(cohort.features, pd.DataFrame) else ()
    ):
        entry, values = plan.dictionary[str(name)], column.dropna()
        if entry.range:
            outside, remedy = (
                ~values.between(*entry.range),
                f"multiply, to reach {entry.unit or 'its unit'}",
            )
        elif entry.levels:
            outside, remedy = ~values.isin([canonical(level) for level in entry.levels]), "codes"
        else:
            continue
        message = (
            f"{outside.sum():,} of {len(values):,} values of '{name}' are outside the dictionary."
        )
        if outside.sum() > _MOST_OUTSIDE * len(values):
            problems.append(f"{message} Under [columns.{name}] in site.toml, give its {remedy}.")
        elif outside.any() and entry.range:
            findings.append(Finding("outside-range", message))
    refuse_if_any(problems)
    return findings
