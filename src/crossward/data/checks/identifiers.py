"""Finds the columns that name a patient, a stay or a row, and so describe nothing."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from crossward.data.columns import roles
from crossward.data.dates import look_like_dates
from crossward.data.fractions import Fractions
from crossward.data.labels import number_patients
from crossward.data.spelling import listing
from crossward.data.table import Column, Table, joined
from crossward.errors import Finding, refuse_if_any
from crossward.plan import Plan

# These match a name in lower case, with one space between its words.
_TAG = r" ?(?:id|identifier|key|code|nbr|nr|no|num|number)"
_PERSON = r"(?:patient|pat|pt|subject|subj|person|participant|individual|member|nhs)"
_EPISODE = r"(?:encounter|stay|visit|admission|episode|case|record|sample|accession|study|row)"
_NAMES_PERSON = re.compile(
    rf"(?:.* |unique|u)?(?:{_PERSON}{_TAG}|mrn|ssn|pid|eid)|(?:unique ?)?id|{_PERSON}"
)
_NAMES_EPISODE = re.compile(rf".*{_EPISODE}{_TAG}|(?:.* )?(?:hadm ?id|uuid|guid|uid)")
_NAMES_OTHER = re.compile(
    r".* id|id .*|(?:.* )?identifier|.*(?:hospital|ward|site|cent(?:re|er)|unit|doctor)id"
    r"|(?:(?:patient|first|last|full|family|sur) ?)?name"
)
_QUANTITY = re.compile(r"[-+<>≤≥=$€£(\u2212 ]*[.,]?\d[\d.,' ]*(?:[eE][-+]?\d+)?\D{0,9}[23]?")
_CLOCK = re.compile(r"\d\d?:\d\d.*")
_WHOLE = re.compile(r"-?\d+(?:\.0)?")
_FRACTION = re.compile(r"-?\d*[.,]\d+")
_SERIAL = re.compile(r"\S*\d{4}\S*")
_FEWEST_VALUES = 10
_MANY_VALUES = 50


@dataclass(frozen=True)
class Identifier:
    name: str
    repeated: bool
    """Whether it says that several rows belong to one patient."""


def find_identifiers(tables: Sequence[Table], names: Iterable[str]) -> list[Identifier]:
    found = (_identifier(tables, name) for name in names if all(name in t.columns for t in tables))
    return [identifier for identifier in found if identifier]


def without_identifiers(tables: Sequence[Table], plan: Plan) -> tuple[Plan, list[Finding]]:
    """The plan with its identifiers excluded, unless the user asked for them by name."""
    settled = {*roles(plan), *plan.exclude, *plan.confirm}
    found = find_identifiers(tables, (name for name in tables[0].columns if name not in settled))
    if plan.patient is None:
        refuse_if_any([repeats(each.name) for each in found if each.repeated])
    if plan.image is not None:
        return plan, []
    names = [each.name for each in found]
    if plan.features:
        kept = [name for name in names if name in plan.features]
        message = (
            f"--features names what look like identifiers: {listing(kept, limit=20)}. They were "
            "kept, but can say nothing about a new patient."
        )
        return plan, [Finding("identifiers-kept", message)] * bool(kept)
    message = (
        f"Columns that look like identifiers were left out: {listing(names, limit=20)}. To keep "
        "one, name it in --confirm."
    )
    plan = plan.model_copy(update={"exclude": (*plan.exclude, *names)})
    return plan, [Finding("identifiers-left-out", message)] * bool(names)


def repeats(name: str) -> str:
    return (
        f"'{name}' looks like an identifier, and some of its values are in several rows, so one "
        f"patient could be both trained and tested on. Add --patient '{name}' or, if the rows "
        f"are independent, --exclude '{name}'."
    )


def _identifier(tables: Sequence[Table], name: str) -> Identifier | None:
    if _mostly_fractions([table.columns[name] for table in tables]):
        return None
    column = joined(tables, name)
    if len(column.values) < _FEWEST_VALUES:
        return None
    column = column.take(column.filled())
    texts = list(set(compress(column.values, column.counts().tolist())))
    rows, distinct = len(column.codes), len(texts)
    if distinct < _FEWEST_VALUES:
        return None
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
    many = distinct > _MANY_VALUES or distinct > rows / 2
    whole = all(map(_WHOLE.fullmatch, texts))
    if not whole and sum(map(bool, map(_FRACTION.fullmatch, texts))) > distinct / 2:
        return None

    if _NAMES_PERSON.fullmatch(words) or (many and _NAMES_EPISODE.fullmatch(words)):
        groups_rows = True
    elif many and _NAMES_OTHER.fullmatch(words):
        # A ward's id repeats by nature, and many patients share a name.
        groups_rows = distinct > rows / 2 and not words.endswith("name")
    elif distinct < _MANY_VALUES or distinct < rows / 3:
        return None
    elif whole:
        return Identifier(name, False) if distinct == rows and _counts_rows(texts) else None
    elif _mostly_quantities(texts):
        return None
    else:
        groups_rows = len(set(map(len, texts))) <= 2 and all(map(_SERIAL.fullmatch, texts))
        if not groups_rows and distinct < 0.9 * rows:
            return None
    return Identifier(name, groups_rows and bool(number_patients(column).max() + 1 < rows))


def _mostly_fractions(columns: list[Column]) -> bool:
    """What `_identifier` would find of a column of measurements, without spelling them out."""
    fractions, others = 0, 0
    for column in columns:
        if not isinstance(column.values, Fractions):
            return False
        used, plain = column.counts() > 0, column.values.plain
        # Tables may share values, so only the most in any one are sure to be distinct.
        fractions = max(fractions, int(np.count_nonzero(column.values.numbers[used & plain] % 1)))
        others += int((used & ~plain).sum())
    return fractions > others


def _counts_rows(texts: list[str]) -> bool:
    """A measurement that filled its range so densely would also have repeats."""
    numbers = np.array(texts, dtype=float)
    return bool(np.ptp(numbers) < 2 * len(numbers) and not 10 < numbers.min() < 1000)


def _mostly_quantities(texts: list[str]) -> bool:
    shaped = [bool(_QUANTITY.fullmatch(text) or _CLOCK.fullmatch(text)) for text in texts]
    return bool(np.mean(look_like_dates(texts) | shaped) > 0.5)
