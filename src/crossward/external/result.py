"""What the audit of a model trained elsewhere found, and the folder that holds it."""

from dataclasses import dataclass
from html import escape
from pathlib import Path

import pandas as pd

from crossward.errors import Finding
from crossward.external.performance import Performance
from crossward.folder import write_csv
from crossward.storage.atomic import write_atomically
from crossward.storage.destination import Layout, destination

_FILES = ("privacy.csv", "roc.csv", "report.html")

NOT_COMPARED = Finding(
    "groups-not-compared",
    "The members' and non-members' records could not be compared, since the tables hold no "
    "features. If the groups differ (by site, date or case mix), these figures measure that "
    "difference and not leakage. Add the model's input columns to both tables.",
)


@dataclass(frozen=True, repr=False)
class ModelAudit:
    outcome: str
    runs: int
    """The models that were trained for the audit; 0 when it read tables of predictions."""
    privacy: pd.DataFrame
    """scheme, observer, attack, scope, group, metric, value, low, high, patients, note."""
    roc: pd.DataFrame
    """scheme, observer, fpr, tpr: the curve of the attack `best`."""
    performance: Performance
    findings: tuple[Finding, ...]

    @property
    def sentences(self) -> list[str]:
        """The answer in plain words. Read it with the findings."""
        from crossward.external.sentences import sentences

        return sentences(self)

    def to_html(self) -> str:
        from crossward.external.page import render

        return render(self)

    def save(self, folder: str | Path, overwrite: bool = False) -> None:
        """Whole or not at all. Other files in `folder` are left alone."""
        with destination(Path(folder), _AUDIT, overwrite) as target:
            target.fill(self._write_files)

    def _write_files(self, folder: Path) -> None:
        write_csv(self.privacy, folder / "privacy.csv")
        write_csv(self.roc, folder / "roc.csv")
        write_atomically(folder / "report.html", self.to_html())

    def _repr_html_(self) -> str:
        return (
            '<iframe sandbox="" title="Crossward audit" style="width:100%;height:46rem;border:0" '
            f'srcdoc="{escape(self.to_html())}"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<ModelAudit of a model that predicts {self.outcome}>"


def _objection(folder: Path) -> str | None:
    present = {(folder / name).exists() for name in _FILES}
    if (folder / "utility.csv").exists() or present == {True, False}:
        return (
            "is not the folder of an earlier `crossward audit`, and --overwrite would spoil what "
            "is in it"
        )
    return None


_AUDIT = Layout(_FILES, _objection)


def check_folder(folder: Path, overwrite: bool) -> None:
    """Before the work, so that none is lost to a bad path."""
    with destination(folder, _AUDIT, overwrite):
        pass
