"""Turns the user's names, ranges and @files into the names that the data has."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from crossward import limits
from crossward.data.delimited import decode
from crossward.data.problems import Problems
from crossward.data.spelling import canonical, name_key, suggestion
from crossward.errors import Refusal
from crossward.plan import Entry, Plan, flag

EVERY_COLUMN = "all"
_CONDITION = re.compile(r"(!=|>=|<=|==|=|>|<)")


class Header:
    def __init__(self, names: Iterable[str], source: str) -> None:
        self._by_key = {name_key(name): name for name in names}
        self._source = source

    def __contains__(self, name: str) -> bool:
        return name_key(name) in self._by_key

    def find(self, name: str, setting: str) -> str:
        if name not in self:
            where = "The dictionary" if setting == "dictionary" else flag(setting)
            raise Refusal(
                f"{where}: {self._source} has no column '{name}'. "
                + suggestion(name, self._by_key.values())
            )
        return self._by_key[name_key(name)]

    def expand(self, entries: Sequence[str], setting: str, problems: Problems) -> tuple[str, ...]:
        names: list[str] = []
        for entry in entries:
            with problems.gathered():
                listed = entry.startswith("@") and entry not in self
                for item in _listed_in(Path(entry[1:]), setting) if listed else [entry]:
                    # A name may hold a comma, so the whole is tried before its parts.
                    for part in [item] if item in self else filter(str.strip, item.split(",")):
                        with problems.gathered():
                            names += self._name_or_range(part.strip(), setting)
        return tuple(dict.fromkeys(names))

    def split_rule(self, rule: str, setting: str) -> tuple[str, str, str]:
        """A rule's columns, sign and value. A column's own name may hold a sign."""
        signs = list((_CONDITION if setting == "where" else re.compile("=")).finditer(rule))
        if not signs or not rule[: signs[0].start()].strip():
            example = "sex=F or age>=18" if setting == "where" else "COLS=VALUE, as in chol=0"
            raise Refusal(f"{flag(setting)} cannot be '{rule}'. Write it like {example}.")
        sign = next((sign for sign in signs if rule[: sign.start()] in self), signs[0])
        return rule[: sign.start()].strip(), sign[0], rule[sign.end() :].strip()

    def _name_or_range(self, entry: str, setting: str) -> list[str]:
        if entry in self or ":" not in entry:
            return [self.find(entry, setting)]
        names = list(self._by_key.values())
        first, last = (self.find(end, setting) for end in entry.split(":", 1))
        if names.index(first) > names.index(last):
            raise Refusal(
                f"{flag(setting)}: '{last}' comes before '{first}'. Write {last}:{first}."
            )
        return names[names.index(first) : names.index(last) + 1]


def spell_out(plan: Plan, column_names: Iterable[str], source: str = "the data") -> Plan:
    """The plan with each column named as the data names it, and with no range or @file left."""
    header, problems = Header(column_names, source), Problems()
    settings: dict[str, Any] = {"columns": given_names(plan.columns), "missing": (), "where": ()}
    for setting in ("outcome", "time", "site", "patient", "image"):
        if (name := getattr(plan, setting)) is not None:
            with problems.gathered():
                settings[setting] = header.find(name, setting)
    for setting in ("features", "exclude", "categorical", "subgroups"):
        settings[setting] = header.expand(getattr(plan, setting), setting, problems)
    everything = EVERY_COLUMN in map(name_key, plan.confirm) and EVERY_COLUMN not in header
    settings["confirm"] = (
        (EVERY_COLUMN,) if everything else header.expand(plan.confirm, "confirm", problems)
    )
    for rule in plan.missing:
        with problems.gathered():
            columns, _, value = header.split_rule(rule, "missing")
            names = header.expand([columns], "missing", problems)
            settings["missing"] += tuple(f"{name}={value}" for name in names)
    settings["dictionary"] = {}
    for name, entry in plan.dictionary.items():
        with problems.gathered():
            column = header.find(name, "dictionary")
            if column in settings["dictionary"]:
                raise Refusal(f"The dictionary has two entries for '{column}'. Keep one.")
            settings["dictionary"][column] = _spelled_entry(column, entry)
            settings["missing"] += tuple(f"{column}={value}" for value in entry.missing)
    settings["missing"] = tuple(dict.fromkeys(settings["missing"]))
    for rule in plan.where:
        with problems.gathered():
            column, sign, value = header.split_rule(rule, "where")
            settings["where"] += (f"{header.find(column, 'where')}{sign}{value}",)
    problems.refuse_if_any()
    return plan.model_copy(update=settings)


def roles(plan: Plan) -> list[str]:
    """The columns that have a part of their own, and so are never features."""
    return [name for name in (plan.outcome, plan.time, plan.site, plan.patient, plan.image) if name]


def _spelled_entry(name: str, entry: Entry) -> Entry:
    place = f"The dictionary's entry for '{name}'"
    if entry.levels and entry.type != "category":
        raise Refusal(f"{place} has levels, but its type is {entry.type}. Change one.")
    if entry.range and (entry.type == "category" or entry.range[0] > entry.range[1]):
        raise Refusal(f"{place} has a range that cannot be. Give numbers one, as [low, high].")
    return entry.model_copy(update={"levels": tuple(dict.fromkeys(map(canonical, entry.levels)))})


def given_names(columns: Sequence[str]) -> tuple[str, ...]:
    """The names that --columns gives, in place or in an @file."""
    if len(columns) != 1 or not columns[0].startswith("@"):
        return tuple(columns)
    lines = _listed_in(Path(columns[0][1:]), "columns")
    return tuple(name.strip() for line in lines for name in line.split(",") if name.strip())


def _listed_in(path: Path, setting: str) -> list[str]:
    try:
        text = decode(limits.read_settings(path.expanduser()), str(path))
    except OSError as error:
        raise Refusal(f"{flag(setting)}: {path} cannot be read: {error.strerror}.") from None
    except Refusal:
        raise
    except (RuntimeError, ValueError):
        raise Refusal(f"{flag(setting)}: {str(path)!r} names no file. Check it.") from None
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if not lines:
        raise Refusal(f"{flag(setting)}: {path} names no columns. Write one name a line.")
    return lines
