"""Drafts a plan to edit: its settings, a data dictionary, and what the checks found."""

import os
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tomli_w

from crossward import limits
from crossward.data.checks.identifiers import find_identifiers, repeats
from crossward.data.columns import roles, spell_out
from crossward.data.entries import draft_entry
from crossward.data.files import holds_arrays
from crossward.data.labels import number_patients
from crossward.data.load import load_cohort
from crossward.data.problems import failures_refused
from crossward.data.records import feature_kinds
from crossward.data.rules import apply_missing, meets_where
from crossward.data.sources import read_tables
from crossward.data.spelling import canonical, listing
from crossward.data.table import Table, joined
from crossward.errors import Refusal
from crossward.plan import FORMAT_VERSION, Plan

_OPENING = (
    "A Crossward plan. Edit it, then run: crossward study THIS_FILE --out results. Any option of "
    "`crossward study --help` is a setting here: --min-cell 5 is min_cell = 5. Put settings "
    "above the first [dictionary] table."
)
_DICTIONARY = (
    "The data dictionary. type is number, date or category. A value outside range is counted in "
    "the report, and used as it is. A category that is not among levels becomes 'other'. missing "
    "lists the codes that mean missing."
)
_OUTCOME_WORDS = re.compile(
    r"outcome|label|target|class|status|event|dea[dt]|died|mortal|diagnos|disease|readmi|^y$", re.I
)
_SITE_WORDS = re.compile(
    r"(site|hosp|hospital|centre|center|clinic|country|region|cohort|institution)"
    r"[ _]?(id|name|code|no|num|number)?$",
    re.I,
)
_NAMES_A_ROW = re.compile(r", (line|row|position) \d")


@failures_refused()
def draft_plan(plan: Plan, folder: Path) -> str:
    """TOML for a file in `folder`."""
    if any(holds_arrays(path) or path.is_dir() for path in plan.data):
        return _text(plan, folder, [finding.message for finding in load_cohort(plan).findings])
    tables = [table for _, table in read_tables(plan, None)]
    plan = spell_out(plan, dict.fromkeys(name for table in tables for name in table.columns))
    tables, _ = apply_missing(tables, plan.missing)
    tables = [t.take(rows) for t, rows in zip(tables, meets_where(tables, plan.where), strict=True)]
    shared = [name for name in tables[0].columns if all(name in t.columns for t in tables)]

    identifiers = find_identifiers(tables, (n for n in shared if n not in plan.exclude))
    repeated = [each.name for each in identifiers if each.repeated]
    # Leaving a repeated id out would say that rows are independent: that is the user's to say.
    undecided = [] if plan.patient else [name for name in repeated if name not in plan.confirm]
    settled = {*roles(plan), *plan.features, *plan.confirm, *undecided}
    left_out = [each.name for each in identifiers if each.name not in settled]
    plan = plan.model_copy(update={"exclude": (*plan.exclude, *left_out)})
    notes = [*_open_choices(tables, shared, plan), *map(repeats, undecided)]
    if not notes:
        notes = _study_notes(plan)
    notes += [f"Left out as identifiers: {listing(left_out, limit=20)}."] * bool(left_out)
    if plan.image is not None:
        return _text(plan, folder, notes)

    grouping = [name for name in (plan.patient, *repeated) if name in shared]
    patient = np.arange(sum(map(len, tables)))
    if grouping:
        patient = min((number_patients(joined(tables, name)) for name in grouping), key=np.max)
    kinds, private = feature_kinds(tables, plan), {each.name for each in identifiers}
    entries = [
        draft_entry(tables, name, kinds[name], plan, None if name in private else patient)
        for name in shared
        if name in kinds and name not in undecided
    ]
    sections = [_comment(_DICTIONARY)]
    for name, entry, remarks in entries:
        fields = entry and entry.model_dump(mode="json", exclude_defaults=True)
        toml = tomli_w.dumps({"dictionary": {name: fields}}) if fields else ""
        sections.append(_compact(toml) + "".join(map(_comment, remarks)))
    return "\n".join([_text(plan, folder, notes), *sections])


def _open_choices(tables: Sequence[Table], names: Sequence[str], plan: Plan) -> list[str]:
    def candidates(words: re.Pattern[str], most_values: int) -> str:
        named = [name for name in names if words.search(name) and name not in roles(plan)]
        sizes = {n: len({*map(canonical, joined(tables, n).values)} - {""}) for n in named}
        fitting = sorted((n for n in named if 1 < sizes[n] <= most_values), key=sizes.__getitem__)
        return f" Candidates: {listing(fitting, limit=12)}." * bool(fitting)

    choices = []
    if plan.outcome is None:
        outcomes = candidates(_OUTCOME_WORDS, limits.CLASSES.most)
        choices.append(f'Add outcome = "COLUMN": what to predict.{outcomes}')
    if plan.site is None and plan.sites is None and len(tables) == 1:
        sites = candidates(_SITE_WORDS, limits.SITES.most)
        choices.append(f'Add site = "COLUMN", or sites = 4 to simulate some.{sites}')
    return choices


def _study_notes(plan: Plan) -> list[str]:
    try:
        return [finding.message for finding in load_cohort(plan).findings]
    except Refusal as refusal:
        # A plan is passed around, so it must not quote a patient's row.
        hidden = "Some cells cannot be read. `crossward study` says which, and what to do."
        problems = (hidden if _NAMES_A_ROW.search(each) else each for each in refusal.problems)
        return [f"To settle first: {problem}" for problem in dict.fromkeys(problems)]


def _text(plan: Plan, folder: Path, notes: Sequence[str]) -> str:
    settings = plan.model_dump(mode="json", exclude_defaults=True, exclude={"dictionary"})
    settings["drafted_from_data"] = True
    settings["data"] = [
        Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix() for path in plan.data
    ]
    toml = _compact(tomli_w.dumps({"format": FORMAT_VERSION, **settings}))
    return "\n".join([_comment(_OPENING), toml, *map(_comment, notes)])


def _compact(toml: str) -> str:
    """Each short list on one line. A line break inside a value is escaped, so none is touched."""

    def on_one_line(found: re.Match[str]) -> str:
        line = "[" + " ".join(item.strip() for item in found[1].split("\n")).removesuffix(",") + "]"
        return line if len(line) < 80 else found[0]

    return re.sub(r"\[\n(.*?)\n\]", on_one_line, toml, flags=re.DOTALL)


def _comment(text: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    lines = textwrap.wrap(printable, 98, break_on_hyphens=False, break_long_words=False)
    return "".join(f"# {line}\n" for line in lines)
