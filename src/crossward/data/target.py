"""Settles the task (classification, regression or survival) and reads what it predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from crossward.data.features import read_quantity
from crossward.data.labels import Labels
from crossward.data.numbers import read_numbers
from crossward.data.outcome import looks_measured, read_event, read_outcome
from crossward.data.problems import Problems
from crossward.data.spelling import name_key
from crossward.data.table import Table, joined
from crossward.errors import Finding, Refusal
from crossward.plan import Plan, flag

Task = Literal["classification", "regression", "survival"]

# Targets are held in seven digits.
_MOST_SPREADS_FROM_ZERO = 1e6
_CLASS_SETTINGS = ("positive", "negative", "threshold")


@dataclass(frozen=True)
class Target:
    task: Task
    labels: Labels
    quantity: NDArray[np.float64] | None = None
    findings: Sequence[Finding] = ()

    def strata(self) -> NDArray[np.int64]:
        """What simulated sites share evenly, or are skewed in."""
        if self.task != "regression" or self.quantity is None:
            return self.labels.codes
        return np.digitize(self.quantity, np.percentile(self.quantity, [25, 50, 75]))


def contradictions(plan: Plan) -> list[str]:
    problems = []
    if plan.time is not None and plan.task not in (None, "survival"):
        problems.append(f"--time asks for survival, but --task is {plan.task}. Drop one.")
    if plan.time is None and plan.task == "survival":
        problems.append("--task survival needs --time, the column of follow-up times.")
    elif plan.time is None and plan.horizon is not None:
        problems.append("--horizon is for survival. Name the follow-up times with --time.")
    if plan.task == "regression":
        problems += [
            f"{flag(setting)} is for an event, but --task is regression. Drop one."
            for setting in _CLASS_SETTINGS
            if getattr(plan, setting) not in (None, ())
        ]
        if name_key(plan.outcome or "") in map(name_key, plan.categorical):
            problems.append("--categorical names the outcome, but --task is regression. Drop one.")
    return problems


def read_target(tables: Sequence[Table], plan: Plan) -> Target:
    """Every row must have an outcome, and a time if the plan names one."""
    name = plan.outcome
    assert name is not None
    if plan.time is not None:
        return _survival(tables, name, plan.time, plan)
    if plan.task == "regression":
        return _regression(tables, name, [])
    if plan.task is None and name not in plan.categorical and _measured(tables, name):
        given = [flag(s) for s in _CLASS_SETTINGS if getattr(plan, s) not in (None, ())]
        if given:
            raise Refusal(
                f"The outcome '{name}' looks like a measurement, but {given[0]} is for an event. "
                "Drop it or, if each number is a class, add --task classification."
            )
        message = (
            f"The outcome '{name}' looks like a measurement, so the task is regression. If each "
            "number is a class, add --task classification."
        )
        return _regression(tables, name, [Finding("regression-inferred", message)])
    labels, findings = read_outcome(joined(tables, name), name, plan)
    return Target("classification", labels, findings=findings)


def _measured(tables: Sequence[Table], name: str) -> bool:
    numbers = [read_numbers(t, name).values[t.columns[name].counts() > 0] for t in tables]
    return looks_measured(np.unique(np.concatenate(numbers)))


def _regression(tables: Sequence[Table], name: str, findings: list[Finding]) -> Target:
    values, noted = read_quantity(tables, name)
    if np.ptp(values) == 0:
        raise Refusal(
            f"The outcome '{name}' has one value, so there is nothing to predict. Check "
            "--outcome, --where and --missing."
        )
    if abs(values.mean()) > _MOST_SPREADS_FROM_ZERO * values.std():
        raise Refusal(
            f"The values of '{name}' differ only in their last digits, which rounding would lose. "
            "Subtract a constant from them."
        )
    labels = Labels((), np.zeros(len(values), dtype=np.int64))
    return Target("regression", labels, values, findings + noted)


def _survival(tables: Sequence[Table], name: str, time: str, plan: Plan) -> Target:
    problems = Problems()
    with problems.gathered():
        labels, findings = read_event(joined(tables, name), name, plan)
    with problems.gathered():
        times, noted = read_quantity(tables, time)
        for table in tables:
            negative = (read_numbers(table, time).values < 0) & (table.columns[time].counts() > 0)
            if negative.any():
                problems.add(
                    f"{table.first(time, negative)}, a negative follow-up time. Correct it, "
                    f"declare it with --missing, or add --where '{time}>=0'."
                )
        if plan.horizon is not None and plan.horizon > times.max():
            problems.add(
                f"--horizon {plan.horizon:g} is beyond all follow-up: '{time}' ends at "
                f"{times.max():g}. Give an earlier horizon, in that column's unit."
            )
    problems.refuse_if_any()
    return Target("survival", labels, times, findings + noted)
