"""The results folder."""

from functools import partial
from pathlib import Path
from typing import get_args

import pandas as pd

from crossward.memory import refused_if_memory_ends
from crossward.plan import SchemeName
from crossward.results import Results
from crossward.storage.atomic import write_atomically
from crossward.storage.destination import Destination, Layout

_ALWAYS = ("history", "utility", "privacy", "settings", "sites")
_WHERE_FILLED = (
    *("roc", "tradeoff", "flow", "profile", "comparisons"),
    *("calibration", "decisions", "coefficients", "sweep", "learning"),
)
_OWN_FILES = (
    *("report.html", "plan.toml"),
    *(f"{name}.csv" for name in _ALWAYS + _WHERE_FILLED),
    *(
        f"models/{s}/{file}"
        for s in get_args(SchemeName)
        for file in ("model.json", "weights.safetensors", "backbone.safetensors")
    ),
)


def _objection(folder: Path) -> str | None:
    clashes = [name for name in _OWN_FILES if (folder / name).exists()]
    if clashes and not {"report.html", "utility.csv"} <= set(clashes):
        return f"is not a results folder, and --overwrite would replace its {', '.join(clashes)}"
    return None


RESULTS = Layout(_OWN_FILES, _objection)


@refused_if_memory_ends("Writing the results", "Free some, and repeat the command.")
def write_results(results: Results, target: Destination) -> None:
    target.fill(partial(_write_files, results))


def _write_files(results: Results, folder: Path) -> None:
    for scheme, model in results.models.items():
        model.save(folder / "models" / scheme)
    write_atomically(folder / "plan.toml", results.plan.to_toml())
    for name in _ALWAYS + _WHERE_FILLED:
        if name in _ALWAYS or len(getattr(results, name)):
            write_csv(getattr(results, name), folder / f"{name}.csv")
    write_atomically(folder / "report.html", results.to_html())


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_atomically(path, csv_text(table))


def csv_text(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(cells: "pd.Series[str]") -> "pd.Series[str]":
        return cells.str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)

    texts = [name for name in table.columns if table[name].dtype == "str"]
    safe = table.assign(**{name: as_text(table[name]) for name in texts})
    header = list(as_text(pd.Series(table.columns, dtype="str")))
    return safe.to_csv(index=False, header=header, float_format="%.6g")
