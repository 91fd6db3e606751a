"""A plan, made from keywords or TOML, and refused in the user's terms."""

import io
import reprlib
import tomllib
from pathlib import Path
from typing import Any, Self

import tomli_w
from pydantic import ValidationError

from crossward import limits
from crossward.errors import Refusal
from crossward.plan.defaults import filled_in
from crossward.plan.fields import Fields

FORMAT_VERSION = 1


class Plan(Fields):
    """Every setting of a study. `None` leaves one to the study."""

    @classmethod
    def of(cls, /, **settings: Any) -> Self:
        """A plan, or a refusal that lists every bad setting."""
        try:
            return cls(**{name: value for name, value in settings.items() if value is not None})
        except ValidationError as error:
            raise Refusal(*(_explain(problem) for problem in error.errors())) from None

    @classmethod
    def read(cls, path: Path, /, **overrides: Any) -> Self:
        """A plan from TOML. Its data paths are relative to the file."""
        try:
            content = io.BytesIO(limits.read_settings(path))
            settings = tomllib.loads(io.TextIOWrapper(content, "utf-8-sig").read())
        except Refusal:
            raise
        except (OSError, ValueError, RecursionError) as error:
            raise Refusal(f"{path} cannot be read as a plan: {error}.") from None
        version = settings.pop("format", FORMAT_VERSION)
        if version != FORMAT_VERSION:
            raise Refusal(
                f"{path} is a plan of format {_shown(version)}: upgrade Crossward to read it."
            )
        if "scheduler" in settings:
            raise Refusal(
                f"{path} names a scheduler, to which all rows would be sent. Take that line out, "
                "and pass --scheduler if the cluster is your own."
            )
        plan = cls.of(**settings)
        beside = {
            "data": [path.parent / file for file in plan.data],
            "pretrained": plan.pretrained and path.parent / plan.pretrained,
        }
        return plan.changed(**beside | overrides)

    @property
    def audit_block(self) -> int:
        """The audit's runs come in blocks, in which each patient is left out once."""
        return 5 if self.audit_released else 2

    @property
    def budget(self) -> float | None:
        """The epsilon of the models that the study releases: the first given."""
        return float(self.epsilon[0]) if self.epsilon else None

    def changed(self, /, **settings: Any) -> Self:
        return self.of(**{**self.model_dump(), **settings})

    def with_defaults(self, images: bool) -> Self:
        """Fills in the settings whose default depends on the kind of data."""
        return self.of(**filled_in(self, images))

    def to_toml(self) -> str:
        machine = {"jobs", "device", "scheduler"}
        settings = self.model_dump(mode="json", exclude_none=True, exclude=machine)
        settings["data"] = [str(file.resolve()) for file in self.data]
        if self.pretrained:
            settings["pretrained"] = str(self.pretrained.resolve())
        return tomli_w.dumps({"format": FORMAT_VERSION, **settings})


def flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def _explain(problem: Any) -> str:
    name, *within = problem["loc"] or [""]
    reason = problem["msg"].removeprefix("Value error, ")
    if name == "dictionary" and len(within) > 1:
        return (
            f"The dictionary's entry for '{within[0]}' cannot be read, at '{within[1]}'. {reason}."
        )
    if problem["type"] == "extra_forbidden":
        return f"'{name}' is not a setting. `crossward study --help` lists them."
    return f"{flag(name)} cannot be {_shown(problem['input'])}. {reason}."


def _shown(value: object) -> str:
    brief = reprlib.Repr()
    brief.maxstring = brief.maxother = 100
    try:
        return brief.repr(value)
    except ValueError:  # Python will not write out a number of thousands of digits.
        return "that large"
