"""What a study found: the one object behind the terminal summary, the report and the CSVs."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from crossward.errors import Finding
from crossward.plan import Plan
from crossward.schema import Schema

if TYPE_CHECKING:
    from crossward.models.saved import SavedModel


@dataclass(frozen=True, repr=False)
class Results:
    plan: Plan
    schema: Schema
    sites: pd.DataFrame
    """site, patients, rows, events. A suppressed count is empty."""
    settings: pd.DataFrame
    """scheme, site, learning_rate, weight_decay, rounds: what each final model was trained with."""
    history: pd.DataFrame
    """scheme, round, metric, value."""
    utility: pd.DataFrame
    """scheme, scope, group, metric, value, low, high, patients, events, note."""
    privacy: pd.DataFrame
    """scheme, observer, attack, scope, group, metric, value, low, high, patients, note."""
    findings: tuple[Finding, ...]
    models: dict[str, "SavedModel"]
    roc: pd.DataFrame = field(default_factory=pd.DataFrame)
    """scheme, observer, fpr, tpr: the curve of the attack `best`."""

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Writes the results folder, whole or not at all."""
        from crossward.folder import write_results

        write_results(self, Path(folder), overwrite)

    def to_html(self) -> str:
        from crossward.report.page import render

        return render(self)

    def _repr_html_(self) -> str:
        from crossward.report.page import embed

        return embed(self)

    def __repr__(self) -> str:
        return f"<Results of {', '.join(self.plan.schemes or ())} at {len(self.sites)} sites>"
