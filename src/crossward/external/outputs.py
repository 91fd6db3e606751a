"""A model's outputs, as the log probabilities or measurements that the attacks read."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.special import log_expit, log_softmax

from crossward.arrays import Floats
from crossward.data.cohort import Cohort
from crossward.data.numbers import read_numbers
from crossward.data.spelling import canonical, listing
from crossward.data.table import Table
from crossward.errors import Finding, Refusal

Kind = Literal["probability", "logit", "prediction"]

_LARGEST_FLOOR = 1e-3
# Probabilities are often rounded to two places.
_ROUNDING = 0.005

SATURATED = Finding(
    "saturated",
    "Some probabilities are exactly 0 or 1, so the attacks cannot rank those patients and may "
    "miss leakage among them. Logits are better, where the model has them.",
)


def log_probabilities(values: Floats, logits: bool) -> Floats:
    """From [rows, classes], or [rows, 1] for the second of two classes. A 0 gives -inf."""
    if logits and values.shape[1] == 1:
        return log_expit(np.hstack([-values, values]))
    if logits:
        return log_softmax(values, axis=1)
    with np.errstate(divide="ignore"):
        if values.shape[1] == 1:
            return np.hstack([np.log1p(-values), np.log(values)])
        return np.log(values / values.sum(1, keepdims=True))


def are_probabilities(values: Floats) -> bool:
    classes = values.shape[1]
    whole = classes == 1 or np.abs(values.sum(1) - 1).max() <= min(_ROUNDING * classes, 0.2) + 1e-6
    return bool(whole and values.min() >= 0 and values.max() <= 1)


def floored(logs: Floats) -> Floats:
    """A probability of 0 becomes half the least one seen, which keeps the order of the rest."""
    finite = np.isfinite(logs)
    floor = min(logs[finite].min() - np.log(2), np.log(_LARGEST_FLOOR))
    return np.where(finite, logs, floor)


def read_predictions(
    tables: Sequence[Table], names: Sequence[str], kind: Kind, cohort: Cohort
) -> tuple[Floats, list[Finding]]:
    outcome = f"the outcome '{cohort.outcome_name}'"
    if cohort.task == "regression":
        if kind != "prediction" or len(names) > 1:
            raise Refusal(
                f"As {outcome} is a measurement, name one column with --prediction. If each "
                "number is a class, add --task classification."
            )
        return _numbers(tables, names), []
    if kind == "prediction":
        raise Refusal(
            f"As {outcome} has classes, name its columns with --probability or --logit. If it is "
            "a measurement, add --task regression."
        )
    if len(names) > 1 or len(cohort.classes) > 2:
        names = _in_class_order(names, cohort.classes, kind)
    values = _numbers(tables, names)
    if kind == "probability" and not are_probabilities(values):
        raise Refusal(
            f"--probability: {listing(names)} must lie from 0 to 1 and, with one column a class, "
            "add up to 1 in each row. For log odds use --logit; divide percentages by 100."
        )
    logs = log_probabilities(values, kind == "logit")
    return floored(logs), [SATURATED] * bool(np.isinf(logs).any())


def _numbers(tables: Sequence[Table], names: Sequence[str]) -> Floats:
    def read(table: Table, name: str) -> Floats:
        values, column = read_numbers(table, name).values, table.columns[name]
        if (bad := ~np.isfinite(values) & (column.counts() > 0)).any():
            raise Refusal(
                f"{table.first(name, bad)}, but a prediction must be a finite number. Correct "
                "it, or remove the row."
            )
        return values[column.codes]

    return np.vstack([np.column_stack([read(table, name) for name in names]) for table in tables])


def _in_class_order(names: Sequence[str], classes: Sequence[str], kind: Kind) -> list[str]:
    """By name, since a wrong order would go unnoticed. Classes that no row has come last."""

    def class_of(name: str) -> str | None:
        endings = [name[start.end() :] for start in re.finditer(r"^|[\W_]|(?<=\D)(?=\d+$)", name)]
        return next((known[key] for key in map(canonical, endings) if key in known), None)

    known = {canonical(label): label for label in classes}
    owners = {name: class_of(name) for name in names}
    columns = [[name for name in names if owners[name] == label] for label in classes]
    if unclear := [label for label, own in zip(classes, columns, strict=True) if len(own) != 1]:
        raise Refusal(
            f"--{kind} needs one column for each class, with a name that ends in the class, as "
            f"in '{kind}_{unclear[0]}'. There is not exactly one for {listing(unclear)}."
        )
    return [own[0] for own in columns] + [name for name in names if owners[name] is None]
