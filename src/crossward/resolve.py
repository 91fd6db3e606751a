"""Fills in a plan's defaults for its data, and refuses settings that cannot work."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self, get_args

import pandas as pd

from crossward.data.cohort import Cohort
from crossward.errors import refuse_if_any
from crossward.footprint import count_inputs, require_room
from crossward.plan import Plan, SchemeName, flag

# A Hessian grows with the square of the inputs, and there is one for every run.
_MOST_INPUTS_FOR_NEWTON = {"named": 1500, "default": 300}


@dataclass(frozen=True)
class Outline:
    """What defaults and conflicts depend on in the data."""

    images: bool
    classes: int
    task: str
    inputs: int
    has_test: bool = False
    most_sites: int = 1
    """At which one patient is seen."""

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        table = cohort.features if isinstance(cohort.features, pd.DataFrame) else pd.DataFrame()
        most = int(pd.Series(cohort.site).groupby(cohort.patient).nunique().max())
        return cls(
            table is not cohort.features,
            len(cohort.classes),
            cohort.task,
            count_inputs(table),
            cohort.test is not None,
            most,
        )

    @classmethod
    def of_plan(cls, plan: Plan) -> Self:
        images = bool(plan.image or plan.image_size) or plan.model in ("cnn", "resnet18")
        inputs = sum(len(entry.levels) or 1 for entry in plan.dictionary.values())
        return cls(
            images,
            len(plan.classes),
            plan.task or "",
            inputs,
            has_test=plan.frozen and not plan.folds,
        )


def resolve(cohort: Cohort) -> Plan:
    plan = resolve_outline(cohort.plan, Outline.of(cohort))
    require_room(cohort, plan)
    return plan


def resolve_outline(given: Plan, data: Outline) -> Plan:
    table = not data.images
    plan = given.with_defaults(images=not table)
    if plan.frozen and given.folds is None and not data.has_test:
        plan = plan.changed(folds=5)
    schemes = list(plan.schemes or ())
    named = given.schemes is not None and given.schemes != get_args(SchemeName)
    if given.schemes is None and table:
        schemes += ["personalised", "newton"]
    problems = list(_conflicts(plan, data))
    if "newton" in schemes and (reason := _why_not_newton(plan, data, named)):
        schemes.remove("newton")
        problems += [f"newton {reason}. Leave it out of --schemes."] * named
    refuse_if_any(problems)
    return plan.changed(schemes=schemes)


def _why_not_newton(plan: Plan, data: Outline, named: bool) -> str:
    if plan.epsilon:
        return "takes no gradient steps, so --epsilon cannot protect it"
    if plan.model != "linear" or data.images:
        return "fits only --model linear, on a table"
    if data.classes > 2:
        return "fits two classes, a measurement or survival, not several classes"
    inputs, most = data.inputs, _MOST_INPUTS_FOR_NEWTON["named" if named else "default"]
    return f"takes at most {most:,} numbers and categories, not {inputs:,}" if inputs > most else ""


def _conflicts(plan: Plan, data: Outline) -> Iterator[str]:
    runs, block = plan.audit_runs or 0, plan.audit_block
    if (runs or plan.audit_released) and (runs < 2 * block or runs % block):
        yield (
            f"--audit-runs cannot be {runs}: runs come in sets of {block}, and an attack needs the "
            f"target's set and one more. Use a multiple of {block} from {2 * block}."
        )
    if data.has_test and plan.folds != 1:
        yield "The file has its own test split, which is the hold-out: omit --folds."
    if plan.dropout and plan.model not in ("mlp", "cnn"):
        yield f"--dropout needs --model mlp or cnn, not {plan.model}."
    if plan.threshold and not (plan.horizon if plan.time else data.classes == 2):
        yield "--threshold needs a risk to act on: a binary outcome, or survival with --horizon."
    if data.task == "survival" and plan.batch_size < 2:
        yield "Survival compares the patients in a batch, so --batch-size must be 2 or more."
    if plan.clip and not plan.epsilon:
        yield "--clip does nothing without --epsilon. Add that, or leave it out."
    if plan.epsilon:
        if plan.epsilon[0] == "inf":
            yield "The first --epsilon is that of the saved models, and must be a number."
        if plan.drafted_from_data and plan.dictionary:
            yield (
                "The plan's dictionary was drafted from the patients' rows, and --epsilon takes it "
                "as public. Replace its ranges and levels with ones known without the data, then "
                "delete `drafted_from_data`; or delete the dictionary."
            )
        if data.most_sites > plan.sites_per_patient:
            yield (
                "Some patients are seen at several sites, and would pay --epsilon at each. Add "
                f"--sites-per-patient {data.most_sites} or more, which divides the budget."
            )
        if data.task == "survival":
            yield (
                "Survival cannot use --epsilon: Cox's loss ties each patient to all the others at "
                "risk, so one patient's part cannot be bounded. Predict the event by a fixed time."
            )
        for setting in ("sweep", "leave_site_out"):
            if getattr(plan, setting):
                yield f"{flag(setting)} does not work under --epsilon. Run it in a study without."
