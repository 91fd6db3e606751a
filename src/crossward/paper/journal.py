"""The output folder of `crossward paper`: finished runs are kept, so a killed command resumes."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

from crossward.errors import Refusal
from crossward.folder import check_destination

FORMAT_VERSION = 1


class Journal:
    def __init__(self, folder: Path, settings: dict[str, object]) -> None:
        """Only work done with the same `settings` is ever reused."""
        self.folder = folder
        marker, text = folder / "paper.json", json.dumps({"format": FORMAT_VERSION, **settings})
        if not marker.is_file():
            check_destination(folder, overwrite=None)
            folder.mkdir(parents=True, exist_ok=True)
            marker.write_text(text)
        elif marker.read_text() != text:
            raise Refusal(
                f"{folder} holds runs made with other data, --rounds or --seed (see {marker}). "
                "Repeat those to resume, or choose another --out."
            )

    def path(self, run: str) -> Path:
        return self.folder / "runs" / run

    def has(self, run: str) -> bool:
        return self.path(run).exists()

    def record(self, run: str, write: Callable[[Path], object]) -> None:
        """A run appears under its name only once it is whole."""
        draft = self.path(f".{run}")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        write(draft)
        draft.rename(self.path(run))
