"""The output folder of `crossward paper`: finished runs are kept, so a killed command resumes."""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from crossward.errors import Refusal
from crossward.runtime.build import BUILD
from crossward.storage.claim import Claim
from crossward.storage.documents import check_digests, read_document, reading, write_document
from crossward.storage.manifest import read_manifest, write_manifest

_log = logging.getLogger(__name__)


class Journal:
    def __init__(self, claim: Claim, settings: dict[str, object]) -> None:
        """Only work done with the same `settings`, by the same Crossward, is reused."""
        self.folder = claim.folder
        self._marker = self.folder / "paper.json"
        if self._marker.is_file():
            self._resume(settings)
        elif claim.contents():
            raise Refusal(f"{self.folder} exists and is not empty. Choose another --out.")
        else:
            write_document(self._marker, {**settings, "build": BUILD})

    def path(self, run: str) -> Path:
        return self.folder / "runs" / run

    def has(self, run: str) -> bool:
        return self.path(run).exists()

    def table(self, run: str, name: str) -> pd.DataFrame:
        path = self.path(run) / name
        with reading(path, self._remedy(run)):
            table = pd.read_csv(path, dtype={"patients": "Int64", "value": "float64"})
            if not {"scheme", "metric", "value"} <= set(table):
                raise ValueError("it lacks a column")
            return table

    def record(self, run: str, write: Callable[[Path], object]) -> None:
        """A run appears under its name only once it is whole."""
        draft = self.path(f".{run}")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        write(draft)
        write_manifest(draft)
        draft.rename(self.path(run))

    def _resume(self, settings: dict[str, object]) -> None:
        with reading(self._marker, "Choose another --out."):
            stored = read_document(self._marker)
            same = all(stored[name] == value for name, value in settings.items())
        if not same:
            raise Refusal(
                f"{self.folder} holds runs made with other data, --rounds or --seed (see "
                f"{self._marker}). Repeat those to resume, or choose another --out."
            )
        if stored.get("build", BUILD) != BUILD:
            raise Refusal(
                f"{self.folder} holds runs made by Crossward {stored['build']}, and this is "
                f"{BUILD}. Use that one to resume, or choose another --out."
            )
        runs = [path.name for path in self.folder.glob("runs/[!.]*") if path.is_dir()]
        for run in runs:
            remedy = self._remedy(run)
            check_digests(self.path(run), read_manifest(self.path(run), remedy), remedy)
        # Version 0.1.0 did not record which source made its runs.
        origin = "" if "build" in stored else " An earlier version of Crossward began them."
        _log.warning("Resuming in %s. Runs kept: %d.%s", self.folder, len(runs), origin)

    def _remedy(self, run: str) -> str:
        return f"Delete {self.path(run)}, and repeat the command to make that run again."
