"""The audit of one model, from tables of its predictions on members and non-members."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossward.arrays import Bools, Floats
from crossward.audit.privacy import Audit
from crossward.data.cohort import Cohort
from crossward.data.columns import Header
from crossward.data.problems import Problems
from crossward.data.spelling import count_in_public
from crossward.data.table import Table
from crossward.errors import Finding, Refusal, refuse_if_any
from crossward.external.comparability import refuse_if_different
from crossward.external.one_model import BEST, LOSS, OneModel
from crossward.external.outputs import Kind, read_predictions
from crossward.external.performance import held_out_performance
from crossward.external.reading import Source, features_of, read_cohort, read_table
from crossward.external.result import NOT_COMPARED, ModelAudit, check_folder
from crossward.external.settings import plan_of
from crossward.external.sites import MODEL, AttackedSites
from crossward.protocol.audit import Scope, View

Columns = str | Sequence[str]

_FEWEST_PATIENTS = 20


def audit_predictions(
    members: Source,
    non_members: Source,
    *,
    probability: Columns = (),
    logit: Columns = (),
    prediction: Columns = (),
    out: str | Path | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> ModelAudit:
    """Attacks one model, given its predictions on patients it was and was not trained on.

    `probability` or `logit` names the event's column, or one column a class; `prediction` names a
    regression's. The other columns are the records, in which the two groups must not differ.
    `settings` are as in `study`: `outcome`, `patient`, `site`, `subgroups` and so on.
    """
    plan = plan_of(settings)
    given: dict[Kind, Columns] = {"probability": probability, "logit": logit}
    given["prediction"] = prediction
    kinds = [kind for kind, columns in given.items() if len(columns)]
    if len(kinds) != 1:
        raise Refusal("Name the model's output with one of --probability, --logit or --prediction.")
    if plan.audit_runs is not None:
        raise Refusal("--audit-runs needs --train: tables of predictions hold no reference runs.")
    if out is not None:
        check_folder(Path(out), overwrite)

    tables = [read_table(members, "members", plan), read_table(non_members, "non-members", plan)]
    names = _find(given[kinds[0]], kinds[0], tables[0])
    cohort, tables = read_cohort(tables, plan, names)
    predictions, findings = read_predictions(tables, names, kinds[0], cohort)
    in_training = np.arange(len(predictions)) < len(tables[0])
    member = _members(cohort, in_training, tables)
    if plan.patient is None:
        _refuse_copied_rows(cohort, predictions, in_training)
    refuse_if_different(cohort, member)

    audit = _attack(cohort, OneModel(cohort, predictions, member))
    performance = held_out_performance(cohort, predictions[None], in_training[None])
    findings = [NOT_COMPARED] * features_of(cohort).columns.empty + findings
    findings += [*_swapped(audit), *performance.findings(), *audit.findings, *cohort.findings]
    result = ModelAudit(
        cohort.outcome_name, 0, audit.privacy_table(), audit.roc_table(), performance, (*findings,)
    )
    if out is not None:
        result.save(out, overwrite)
    return result


def _find(columns: Columns, kind: Kind, table: Table) -> tuple[str, ...]:
    problems = Problems()
    entries = [columns] if isinstance(columns, str) else [str(name) for name in columns]
    names = Header(table.columns, table.source).expand(entries, kind, problems)
    if not names:
        problems.add(f"--{kind} must name a column of {table.source}.")
    problems.refuse_if_any()
    return names


def _members(cohort: Cohort, in_training: Bools, tables: Sequence[Table]) -> Bools:
    """By patient."""
    sides = [np.unique(cohort.patient[rows]) for rows in (in_training, ~in_training)]
    if shared := len(np.intersect1d(sides[0], sides[1])):
        raise Refusal(
            f"Patients ('{cohort.plan.patient}') who are in both {tables[0].source} and "
            f"{tables[1].source}: {count_in_public(shared, cohort.plan.min_cell)}. A patient with "
            "any row in training is a member: remove their other rows from the non-members."
        )
    fewest = max(_FEWEST_PATIENTS, cohort.plan.min_cell)
    refuse_if_any(
        [
            f"{table.source} has fewer than {fewest} patients, too few to audit. Add more."
            for table, side in zip(tables, sides, strict=True)
            if len(side) < fewest
        ]
    )
    return np.isin(np.arange(cohort.patient.max() + 1), sides[0])


def _refuse_copied_rows(cohort: Cohort, predictions: Floats, in_training: Bools) -> None:
    """Members among the non-members would hide a leak. Coarse records also repeat by chance."""
    numbers = pd.DataFrame(np.column_stack([predictions, cohort.outcome]))
    whole = pd.concat([features_of(cohort), numbers], axis=1, ignore_index=True)
    rows = pd.util.hash_pandas_object(whole, index=False)
    sides = rows[in_training], rows[~in_training]
    for own, other in (sides, sides[::-1]):
        copied, by_chance = other.isin(own), own.duplicated(keep=False).mean()
        if copied.sum() >= _FEWEST_PATIENTS / 2 and copied.mean() > 2 * by_chance + 0.2:
            raise Refusal(
                "Many rows are in both tables. Remove every training patient from the "
                "non-members or, if these are different people, name their ids with --patient."
            )


def _attack(cohort: Cohort, model: OneModel) -> Audit:
    plan = cohort.plan
    scopes = [Scope("class", cohort.classes)] * bool(cohort.classes) + model.scopes(plan.min_cell)
    audit = Audit(AttackedSites(model, cohort.site_names, plan.min_cell), plan, scopes)
    audit.read_attack(MODEL, LOSS)
    audit.read_loss_gap(MODEL)
    for attack in ("lira", "rmia"):
        reason = f"{attack} needs reference runs: audit the training with --train"
        audit.leave_empty(MODEL, View("outsider", attack), reason)
    audit.read_attack(MODEL, BEST)
    audit.read_curve(MODEL, BEST)
    audit.read_controls(MODEL)
    return audit


def _swapped(audit: Audit) -> list[Finding]:
    table = audit.privacy_table().query("attack == 'loss' and scope == 'overall'")
    message = (
        "The model fits the non-members better than the members. Check that the tables are not "
        "swapped, and that the predictions are for the right value of the outcome."
    )
    swapped = (table["high"][table["metric"] == "auc"] < 0.5).any()
    return [Finding("members-fit-worse", message)] * bool(swapped)
