"""The results folder."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import get_args

import pandas as pd

from crossward.errors import Refusal
from crossward.plan import SchemeName
from crossward.results import Results

_ALWAYS = ("history", "utility", "privacy", "settings", "sites")
_WHERE_FILLED = (
    *("roc", "tradeoff", "flow", "profile", "comparisons"),
    *("calibration", "decisions", "coefficients", "sweep", "learning"),
)
_OWN_FILES = [
    *("report.html", "plan.toml"),
    *(f"{name}.csv" for name in _ALWAYS + _WHERE_FILLED),
    *(
        f"models/{s}/{file}"
        for s in get_args(SchemeName)
        for file in ("model.json", "weights.safetensors", "backbone.safetensors")
    ),
]


def check_destination(folder: Path, overwrite: bool | None, marker: str = "utility.csv") -> None:
    """Called before training too, so that no work is lost to a bad path.

    `overwrite` is None for a command that never overwrites. A folder with a report and the
    file `marker` holds that command's own results.
    """
    try:
        there = folder.exists() or folder.is_symlink()
        present = {path.name for path in folder.iterdir()} if there else set()
        ancestor = next(path for path in (folder, *folder.resolve().parents) if path.exists())
        tempfile.TemporaryFile(dir=ancestor).close()
    except OSError as error:
        raise Refusal(
            f"{folder} cannot be a results folder ({error.strerror}). Choose another --out."
        ) from None
    if present and not overwrite:
        replace = "" if overwrite is None else ", or pass --overwrite to replace the results in it"
        raise Refusal(f"{folder} exists and is not empty. Choose another --out{replace}.")
    clashes = [name for name in _OWN_FILES if (folder / name).exists()]
    if clashes and not {"report.html", marker} <= present:
        raise Refusal(
            f"{folder} is not a results folder, and --overwrite would replace its "
            f"{', '.join(clashes)}. Choose another --out."
        )


def write_results(results: Results, folder: Path, overwrite: bool) -> None:
    """Everything is written aside first. Files in `folder` that no study writes are left alone."""
    check_destination(folder, overwrite)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as scratch:
            draft = Path(scratch, "new")
            draft.mkdir()
            for scheme, model in results.models.items():
                model.save(draft / "models" / scheme)
            (draft / "plan.toml").write_text(results.plan.to_toml(), encoding="utf-8")
            for name in _ALWAYS + _WHERE_FILLED:
                if name in _ALWAYS or len(getattr(results, name)):
                    write_csv(getattr(results, name), draft / f"{name}.csv")
            (draft / "report.html").write_text(results.to_html(), encoding="utf-8")
            _swap(folder, draft, Path(scratch, "old"))
    except OSError as error:
        raise Refusal(
            f"The results could not be written to {folder}: {error}. Earlier results there are "
            "as they were. Close any open file or free some space, and try again."
        ) from None


def _swap(folder: Path, new: Path, old: Path) -> None:
    moves = [(folder / name, old / name) for name in _OWN_FILES if (folder / name).is_file()]
    moves += [(new / name, folder / name) for name in _OWN_FILES if (new / name).exists()]
    with ExitStack() as undo:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
            undo.callback(target.rename, source)
        undo.pop_all()
    for scheme in folder.glob("models/*"):
        if scheme.name in get_args(SchemeName) and not any(scheme.iterdir()):
            scheme.rmdir()


def write_csv(table: pd.DataFrame, path: Path) -> None:
    path.write_text(csv_text(table), encoding="utf-8", newline="")


def csv_text(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(cells: "pd.Series[str]") -> "pd.Series[str]":
        return cells.str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)

    texts = [name for name in table.columns if table[name].dtype == "str"]
    safe = table.assign(**{name: as_text(table[name]) for name in texts})
    header = list(as_text(pd.Series(table.columns, dtype="str")))
    return safe.to_csv(index=False, header=header, float_format="%.6g")
