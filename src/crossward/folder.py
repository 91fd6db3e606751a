"""The results folder."""

import shutil
import tempfile
from pathlib import Path

import pandas as pd

from crossward.errors import Refusal
from crossward.results import Results

TABLES = ("history", "utility", "privacy", "roc", "settings", "sites")
_OWN_FILES = {"report.html", "plan.toml", "models", *(f"{name}.csv" for name in TABLES)}


def check_destination(folder: Path, overwrite: bool | None) -> None:
    """Called before training too, so that no work is lost to a bad path.

    `overwrite` is None for a command that never overwrites.
    """
    try:
        present = {path.name for path in folder.iterdir()} if folder.exists() else set()
        ancestor = next(path for path in (folder, *folder.resolve().parents) if path.exists())
        tempfile.TemporaryFile(dir=ancestor).close()
    except OSError as error:
        raise Refusal(
            f"{folder} cannot be a results folder ({error.strerror}). Choose another --out."
        ) from None
    if present and not overwrite:
        replace = "" if overwrite is None else ", or pass --overwrite to replace the results in it"
        raise Refusal(f"{folder} exists and is not empty. Choose another --out{replace}.")
    if present & _OWN_FILES and not {"report.html", "utility.csv"} <= present:
        raise Refusal(
            f"{folder} is not a results folder, and --overwrite would replace its "
            f"{', '.join(sorted(present & _OWN_FILES))}. Choose another --out."
        )


def write_results(results: Results, folder: Path, overwrite: bool) -> None:
    """Everything is written aside first. Files in `folder` that no study writes are left alone."""
    check_destination(folder, overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=folder))
    try:
        (draft / "plan.toml").write_text(results.plan.to_toml(), encoding="utf-8")
        for name in TABLES:
            write_csv(getattr(results, name), draft / f"{name}.csv")
        for scheme, model in results.models.items():
            model.save(draft / "models" / scheme)
        (draft / "report.html").write_text(results.to_html(), encoding="utf-8")
        if (folder / "models").exists():
            (folder / "models").rename(draft / "replaced")
        for name in sorted(_OWN_FILES):
            (draft / name).replace(folder / name)
    finally:
        shutil.rmtree(draft)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    path.write_text(csv_text(table), encoding="utf-8", newline="")


def csv_text(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(cells: "pd.Series[str]") -> "pd.Series[str]":
        return cells.str.replace(r"^(?=[=+\-@\t\r])", "'", regex=True)

    texts = [name for name in table.columns if table[name].dtype == "str"]
    safe = table.assign(**{name: as_text(table[name]) for name in texts})
    header = list(as_text(pd.Series(table.columns, dtype="str")))
    return safe.to_csv(index=False, header=header, float_format="%.6g")
