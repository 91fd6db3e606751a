"""A site's private folder: its keys, its own settings, and each study's agreement and records."""

import secrets
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from crossward.consortium.agreement import SITE_ID, Agreement
from crossward.consortium.files import read_model, write_model
from crossward.consortium.masks import new_private_key
from crossward.errors import Refusal
from crossward.storage.atomic import write_atomically
from crossward.storage.documents import reading

if TYPE_CHECKING:
    from crossward.data.cohort import Cohort

_SETTINGS_TEMPLATE = """\
# This site's own rules. No coordinator can change them.
format = 1
secure_sums_only = true   # false: you may consent to plans that show your own model or update
smallest_cell = 5         # refuse a plan whose min_cell is lower
# largest_epsilon = 50    # refuse a plan without DP, or whose models together cost more
list_most_exposed = false # true: write the lines of the most exposed patients, here only

# Where your file differs from the plan's dictionary, one table for each of the plan's columns:
# [columns.chol]
# name = "Cholesterol"    # yours
# multiply = 38.67        # to the plan's unit; `add` is applied after it
# codes = { "M" = "male", "999" = "" }   # yours = the plan's; "" is missing
"""


class LocalColumn(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    name: str | None = None
    codes: dict[str, str] = {}
    multiply: float = 1.0
    add: float = 0.0


class SiteSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    format: Literal[1] = 1
    secure_sums_only: bool = True
    smallest_cell: int = 5
    largest_epsilon: float | None = None
    list_most_exposed: bool = False
    columns: dict[str, LocalColumn] = {}

    def objections(self, agreement: Agreement) -> list[str]:
        consent = " To consent, set secure_sums_only = false in site.toml."
        problems = [reason + consent for reason in agreement.exposures if self.secure_sums_only]
        if agreement.plan.min_cell < self.smallest_cell:
            problems.append(
                f"The plan shows cells of {agreement.plan.min_cell} patients, and your smallest is "
                f"{self.smallest_cell}. Ask the coordinator to raise min_cell."
            )
        total = agreement.total_epsilon
        if self.largest_epsilon is not None and (total is None or total > self.largest_epsilon):
            cost = "has no epsilon" if total is None else f"costs epsilon {total:g} in all"
            problems.append(
                f"The plan {cost}, and your largest is {self.largest_epsilon:g}. Ask the "
                "coordinator for a lower epsilon, or fewer schemes, folds and audit runs."
            )
        return problems


class Identity(BaseModel):
    format: Literal[1] = 1
    id: Annotated[str, Field(pattern=SITE_ID)]
    private_key: str


class Draws(BaseModel):
    """Behind one study's folds, coins, shuffles and noise."""

    format: Literal[1] = 1
    secret: int = Field(default_factory=lambda: secrets.randbits(256))
    entropy: int = Field(default_factory=lambda: secrets.randbits(256))


@dataclass(frozen=True)
class SiteFolder:
    path: Path

    def create(self, site_id: str) -> Identity:
        """A second call keeps the key and the settings."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (self.path / "identity.json").exists():
            identity = Identity(id=site_id, private_key=new_private_key())
            write_atomically(self.path / "site.toml", _SETTINGS_TEMPLATE, private=True)
            write_model(self.path / "identity.json", identity)
        if self.identity().id != site_id:
            raise Refusal(f"{self.path} belongs to '{self.identity().id}'. Choose another folder.")
        return self.identity()

    def identity(self) -> Identity:
        return read_model(
            self.path / "identity.json", Identity, "Run `crossward consortium request`."
        )

    def settings(self) -> SiteSettings:
        return read_model(self.path / "site.toml", SiteSettings, "Correct it.", tomllib.loads)

    def agreement(self) -> Agreement:
        return read_model(
            self.path / "agreement.json", Agreement, "Run `crossward consortium check`."
        )

    @property
    def study(self) -> Path:
        return self.path / f"study-{self.agreement().code[:9]}"

    @property
    def begun(self) -> Path:
        """Marks that a reply has left. It outlives the study's folder, so no mask is used twice."""
        return self.path / f"begun-{self.agreement().code}"

    def draws(self) -> Draws:
        return read_model(self.study / "draws.json", Draws, "Run `crossward consortium check`.")

    def prepare(self, agreement: Agreement, cohort: "Cohort", draws: Draws) -> None:
        """Keeps a copy of the records, so that a resumed study sees the same ones."""
        from crossward.consortium.stored_cohort import pack

        write_model(self.path / "agreement.json", agreement)
        records = pack(replace(cohort, findings=()))
        self.require_journal()
        if not self.begun.exists():
            self.study.mkdir(exist_ok=True)
            write_atomically(self.study / "records.safetensors", records, private=True)
            write_model(self.study / "draws.json", draws)
        elif pack(self.cohort()) != records:
            raise Refusal(
                "This study has begun on other records, and goes on with those. To use the new "
                "ones, ask the coordinator to start a new study, with enrol --new."
            )

    def require_journal(self) -> None:
        if self.begun.exists() and not (self.study / "journal.sqlite").exists():
            raise Refusal(
                f"This study has begun, and {self.study} is gone, so it cannot go on safely. Ask "
                "the coordinator to start a new study, with enrol --new."
            )

    def cohort(self) -> "Cohort":
        from crossward.consortium.stored_cohort import unpack

        path = self.study / "records.safetensors"
        with reading(path, "Restore it, or ask the coordinator for a new study, with enrol --new."):
            return unpack(path, self.agreement().plan)
