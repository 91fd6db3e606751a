"""The settings of a study that also apply to a model trained elsewhere."""

from typing import Any

from crossward.errors import refuse_if_any
from crossward.plan import Plan, flag

SETTINGS = (
    *("outcome", "positive", "negative", "task", "site", "patient", "features", "exclude"),
    *("categorical", "missing", "where", "columns", "subgroups", "confirm"),
    *("seed", "audit_runs", "prior", "min_cell"),
)


def plan_of(settings: dict[str, Any]) -> Plan:
    refuse_if_any(
        [
            f"{flag(name)} is not a setting of this audit. `crossward audit --help` lists them."
            for name in settings
            if name not in SETTINGS
        ]
    )
    plan = Plan.of(**settings)
    problems = []
    if plan.outcome is None:
        problems.append("There is no outcome. Name the column that is predicted with --outcome.")
    if plan.task == "survival":
        problems.append(
            "A survival model trained elsewhere cannot be audited. Use --task classification or "
            "regression."
        )
    refuse_if_any(problems)
    return plan
