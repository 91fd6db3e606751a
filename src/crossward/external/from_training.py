"""The audit of a way of training: it is run on paired halves of the patients, as in a study."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from crossward.arrays import Floats
from crossward.audit.privacy import Audit
from crossward.data.cohort import Cohort
from crossward.errors import Finding, Refusal
from crossward.external.learners import Learner, Train
from crossward.external.outputs import SATURATED, floored
from crossward.external.performance import held_out_performance
from crossward.external.reading import Source, features_of, read_cohort, read_table
from crossward.external.result import ModelAudit, check_folder
from crossward.external.settings import plan_of
from crossward.external.sites import MODEL, AttackedSites
from crossward.memory import refused_if_memory_ends
from crossward.models.build import build_architecture
from crossward.plan import Plan
from crossward.progress import Listener, silent
from crossward.protocol.audit import Scope
from crossward.protocol.runs import Split
from crossward.randomness import key
from crossward.schemes.observers import OUTSIDER
from crossward.site.auditing import Auditing
from crossward.site.describing import describe
from crossward.site.inputs import TableInputs
from crossward.site.machine import Machine
from crossward.site.predictor import Predictor
from crossward.site.records import Records
from crossward.site.subgroups import Subgroups
from crossward.tasks import task_for
from crossward.training.preprocessing import agree

_FEWEST_PATIENTS = 40
_ENOUGH_RUNS = 16
_FEW_RUNS = Finding(
    "few-runs",
    f"With fewer than {_ENOUGH_RUNS} --audit-runs the attacks are weaker, and the intervals wider.",
)


@refused_if_memory_ends("The audit", "Lower `audit_runs`, or use fewer rows.")
def audit_training(
    data: Source,
    train: Train,
    *,
    returns_logits: bool = False,
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: Listener = silent,
    **settings: Any,
) -> ModelAudit:
    """Trains `audit_runs` models on halves of the patients, and attacks each as an outsider.

    `train` is a scikit-learn estimator, or a function of (features, outcome) that returns a fitted
    model or a function from features to probabilities (to logits, with `returns_logits`).
    Classes are numbered from 0, and of two the event is 1. `settings` are as in `study`.
    """
    plan = plan_of(settings).with_defaults(images=False)
    runs = plan.audit_runs or 0
    if runs < 4 or runs % 2:
        raise Refusal(
            f"--audit-runs cannot be {runs}: runs come in pairs, and an attack needs the target's "
            "pair and one more. Use an even number from 4."
        )
    if out is not None:
        check_folder(Path(out), overwrite)
    cohort, _ = read_cohort([read_table(data, "records", plan)], plan)
    secrets = [key(plan.seed, "secret", site) for site in range(len(cohort.site_names))]
    records = Records(cohort, secrets, cohort.plan)
    _require_enough(cohort, records)

    learner = Learner(train, cohort, returns_logits)
    halves = [records.patients.roles(Split("half", run))[0] for run in range(runs)]
    member = np.array(halves)[:, cohort.patient]
    by_run = []
    for run, rows in enumerate(member):
        progress(f"training run {run + 1} of {runs}", run / (runs + 1))
        by_run.append(learner.predictions(np.flatnonzero(rows), run))
    progress("attacking", runs / (runs + 1))
    predictions, findings = np.stack(by_run), [_FEW_RUNS] * (runs < _ENOUGH_RUNS)
    if cohort.classes:
        # A class that a run never saw is 0 in every row, which no logit would mend.
        zero = np.isinf(predictions)
        findings += [SATURATED] * bool((zero & ~zero.all(1, keepdims=True)).any())
        predictions = floored(predictions)

    audit = _attack(records, cohort.plan, predictions)
    performance = held_out_performance(cohort, predictions, member)
    findings += [*performance.findings(), *audit.findings, *cohort.findings]
    tables = audit.privacy_table(), audit.roc_table()
    result = ModelAudit(cohort.outcome_name, runs, *tables, performance, tuple(findings))
    if out is not None:
        result.save(out, overwrite)
    return result


def _require_enough(cohort: Cohort, records: Records) -> None:
    if features_of(cohort).columns.empty:
        raise Refusal("No column is left to predict from. Check --features and --exclude.")
    if records.count_patients(records.large_enough(records.site_rows)) < _FEWEST_PATIENTS:
        raise Refusal(
            f"An audit needs {_FEWEST_PATIENTS} patients, at sites of {records.min_cell} or more. "
            "Add patients, or leave out --site."
        )


def _attack(records: Records, plan: Plan, predictions: Floats) -> Audit:
    cohort = records.cohort
    descriptions = [describe(records, site) for site in range(len(cohort.site_names))]
    schema = agree([description.schema for description in descriptions], plan.min_cell)
    levels = {
        name: tuple(dict.fromkeys(level for own in descriptions for level in own.subgroups[name]))
        for name in cohort.subgroups.columns
    }
    with Machine(device="cpu") as machine:
        inputs = TableInputs(features_of(cohort), schema, machine.device)
        # Its architecture is never run: the predictions are the user's.
        predictor = Predictor(machine, build_architecture(plan, schema), task_for(schema), inputs)
        auditing = Auditing(records, predictor, Subgroups(records, levels), plan)
        for site, panel in enumerate(auditing.panels):
            auditing.attack_site(site, torch.from_numpy(predictions[:, panel.rows]), OUTSIDER)
    scopes = [Scope("class", cohort.classes)] * bool(cohort.classes)
    scopes += [Scope("subgroup", own, name) for name, own in levels.items() if own]
    audit = Audit(AttackedSites(auditing, cohort.site_names, plan.min_cell), plan, scopes)
    audit.read(MODEL, OUTSIDER)
    return audit
