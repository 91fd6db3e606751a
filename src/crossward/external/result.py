"""What the audit of a model trained elsewhere found, and the folder that holds it."""

import tempfile
from dataclasses import dataclass
from html import escape
from pathlib import Path

import pandas as pd

from crossward.errors import Finding, Refusal
from crossward.external.performance import Performance
from crossward.folder import check_destination, write_csv

_FILES = {"privacy.csv", "roc.csv", "report.html"}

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
        """Everything is written aside first. Other files in `folder` are left alone."""
        folder = Path(folder)
        check_folder(folder, overwrite)
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as name:
            draft = Path(name)
            write_csv(self.privacy, draft / "privacy.csv")
            write_csv(self.roc, draft / "roc.csv")
            (draft / "report.html").write_text(self.to_html(), encoding="utf-8")
            for file in _FILES:
                (draft / file).replace(folder / file)

    def _repr_html_(self) -> str:
        return (
            '<iframe sandbox="" title="Crossward audit" style="width:100%;height:46rem;border:0" '
            f'srcdoc="{escape(self.to_html())}"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<ModelAudit of a model that predicts {self.outcome}>"


def check_folder(folder: Path, overwrite: bool) -> None:
    if not overwrite or not folder.is_dir():
        return check_destination(folder, overwrite, "privacy.csv")
    present = {path.name for path in folder.iterdir()}
    if "utility.csv" in present or (present & _FILES and not present >= _FILES):
        raise Refusal(
            f"{folder} is not the folder of an earlier `crossward audit`, and --overwrite would "
            "spoil what is in it. Choose another --out."
        )
    return check_destination(folder / ".draft", None)
