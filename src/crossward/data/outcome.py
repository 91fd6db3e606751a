"""Turns the outcome's values into classes, and settles which of two is the event."""

import numpy as np
from numpy.typing import NDArray

from crossward import limits
from crossward.data.labels import Labels, read_labels
from crossward.data.numbers import typed_number
from crossward.data.spelling import canonical, listing, suggestion
from crossward.data.table import Column
from crossward.errors import Finding, Refusal
from crossward.plan import Plan

_MANY_CLASSES = 20
_YES = frozenset({"1", "true", "yes", "y"})
_NO = frozenset({"0", "false", "no", "n"})


def read_outcome(column: Column, name: str, plan: Plan) -> tuple[Labels, list[Finding]]:
    """With two classes, the second is the event. No row may be blank."""
    labels = read_labels(column)
    if not plan.classes:
        return _found_classes(labels, name, plan)
    limits.DECLARED_CLASSES.check(len(plan.classes), "--classes")
    declared = [_word(each) for each in plan.classes]
    if len(set(declared)) < max(len(declared), 2):
        raise Refusal("--classes must name two or more different classes.")
    if plan.positive is not None and _word(plan.positive) != declared[-1]:
        raise Refusal(f"The event comes last in --classes, so it cannot be '{plan.positive}'.")
    position = {_word(value): 0 for value in plan.negative} | {w: n for n, w in enumerate(declared)}
    if unknown := [value for value in labels.names if _word(value) not in position]:
        raise Refusal(
            f"The outcome '{name}' holds {listing(unknown)}, which is not among the classes "
            f"{listing(plan.classes)}. Recode it, or declare it with --missing or --negative."
        )
    positions = np.array([position[_word(value)] for value in labels.names])
    return Labels(plan.classes, positions[labels.codes]), []


def _word(value: str) -> str:
    key = canonical(value)
    return "yes" if key in _YES else "no" if key in _NO else key


def _found_classes(labels: Labels, name: str, plan: Plan) -> tuple[Labels, list[Finding]]:
    values = labels.names
    if len(values) < 2:
        raise Refusal(
            f"The outcome '{name}' has one class, {listing(values)}, so there is nothing to "
            "predict. Check --outcome, --where and --missing."
        )
    as_classes = name in plan.categorical
    event = _event(values, name, plan, as_classes)
    if event:
        return _binary(labels, event, name)
    limits.CLASSES.check(len(values), f"The outcome '{name}'")
    if len(values) > 10 and _all_numbers(values) and not as_classes:
        message = (
            f"The numbers of the outcome '{name}' were read as {len(values)} unordered classes. "
            "If they are a measurement, add --task regression."
        )
        return labels, [Finding("numbers-as-classes", message)]
    return labels, []


def _all_numbers(values: tuple[str, ...]) -> bool:
    return not np.isnan([typed_number(value) for value in values]).any()


def read_event(column: Column, name: str, plan: Plan) -> tuple[Labels, list[Finding]]:
    """Survival's event indicator. Every row may be an event: then none is censored."""
    labels = read_labels(column)
    event = _YES if plan.positive is None else {canonical(plan.positive)}
    undeclared = not (plan.negative or plan.classes)
    if len(labels.names) == 1 and canonical(labels.names[0]) in event and undeclared:
        return Labels(("censored", labels.names[0]), labels.codes + 1), []
    if len(labels.names) <= limits.CLASSES.most:
        labels, findings = read_outcome(column, name, plan)
    if len(labels.names) > 2:
        raise Refusal(
            f"With --time the outcome says whether the event happened, but '{name}' holds "
            f"{listing(labels.names)}. Name the event with --positive, or check --outcome."
        )
    return labels, findings


def looks_measured(distinct: NDArray[np.float64]) -> bool:
    numbers = distinct[np.isfinite(distinct)]
    fractional = len(numbers) > 5 and bool((numbers % 1 != 0).any())
    # Many classes are numbered from 0 or 1 without a gap; ages and lengths of stay are not.
    numbered = any(np.array_equal(numbers, np.arange(len(numbers)) + first) for first in (0, 1))
    return fractional or len(numbers) > (limits.CLASSES.most if numbered else _MANY_CLASSES)


def _event(values: tuple[str, ...], name: str, plan: Plan, as_classes: bool) -> list[str]:
    """The values that are the event; none where each value is a class."""
    yes = [value for value in values if canonical(value) in _YES]
    no = [value for value in values if canonical(value) in _NO]
    # 0, 1, 2 is a scale, but in 0, 1, 9 the 9 is likely to mean unknown.
    scale = _all_numbers(values) and ("2" in values or len(values) > 4)
    two_sided = bool(yes and no) and not scale and not (as_classes and len(values) > 2)
    negative = [v for wanted in plan.negative for v in _named(wanted, values, name, "--negative")]
    if plan.positive is not None:
        event = _named(plan.positive, values, name, "--positive")
    elif two_sided and not set(yes) & set(negative):
        event = yes
    else:
        event = [value for value in values if value not in negative]
        if len(values) > 2 and not negative:
            return []
        if len(event) != 1 and not (event and negative and not two_sided):
            raise Refusal(
                f"The outcome '{name}' holds {listing(values)}. Say which is the event, as in "
                f"--positive '{(event or values)[-1]}'."
            )
    if set(event) & set(negative):
        raise Refusal(f"--positive and --negative both name {listing(event)}. Keep one.")
    opposite = {frozenset(yes): no, frozenset(no): yes}.get(frozenset(event), []) * two_sided
    undeclared = [value for value in values if value not in {*event, *negative, *opposite}]
    if undeclared and (opposite or negative):
        remedies = [
            f"To leave those rows out, add --missing '{name}={undeclared[0]}'",
            "to count them as non-events, name them in --negative",
        ]
        if not negative and plan.positive is None:
            remedies.append(f"to make each value a class, add --categorical '{name}'")
        declared = listing(dict.fromkeys([*event, *opposite, *negative]))
        raise Refusal(
            f"The outcome '{name}' holds {listing(undeclared)} beside {declared}. "
            f"{'; '.join(remedies)}."
        )
    return event


def _named(wanted: str, values: tuple[str, ...], name: str, option: str) -> list[str]:
    key = canonical(wanted)
    synonyms = next((words for words in (_YES, _NO) if key in words), {key})
    named = [value for value in values if canonical(value) == key]
    if all(any(canonical(value) in words for value in values) for words in (_YES, _NO)):
        named = [value for value in values if canonical(value) in synonyms]
    if not named:
        raise Refusal(
            f"{option}: the outcome '{name}' never holds '{wanted}'. {suggestion(wanted, values)}"
        )
    return named


def _binary(labels: Labels, event: list[str], name: str) -> tuple[Labels, list[Finding]]:
    rows = dict(zip(labels.names, np.bincount(labels.codes), strict=True))
    others = [value for value in labels.names if value not in event]
    if not others:
        raise Refusal(f"Every row of the outcome '{name}' is the event. Check --positive.")
    event_name = max(event, key=rows.__getitem__)
    codes = np.isin(labels.names, event).astype(np.int64)[labels.codes]
    keys = {canonical(value) for value in others}
    if len(others) == 1 or keys <= _NO or keys <= _YES:
        return Labels((max(others, key=rows.__getitem__), event_name), codes), []
    message = (
        f"The event is '{name}' = '{event_name}'. Its {len(others)} other values are non-events."
    )
    return Labels((f"not {event_name}", event_name), codes), [Finding("outcome-merged", message)]
