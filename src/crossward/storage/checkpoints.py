"""An unfinished study's work on disk. Each checkpoint is a zip file of pieces, with their CRCs."""

import json
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from lzma import LZMAError
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from crossward.errors import Refusal
from crossward.storage.atomic import atomic_file
from crossward.storage.documents import FORMAT_VERSION, check_format, reading

RECORD = "study"
"""The checkpoint that says whose the others are. Without it, they are nobody's."""
_HEADER = "header.json"
_ZIP_ERRORS = (BadZipFile, EOFError, RuntimeError, zlib.error, LZMAError)


@dataclass(frozen=True)
class Checkpoints:
    """They hold signals of single patients, and DP's secrets, so only their owner reads them."""

    folder: Path

    def names(self) -> set[str]:
        return {path.stem for path in self.folder.glob("*.zip")}

    def has(self, name: str) -> bool:
        return self._path(name).exists()

    def write(self, name: str, pieces: Iterable[bytes]) -> None:
        """One piece is in memory at a time."""
        try:
            self.folder.mkdir(mode=0o700, exist_ok=True)
            with atomic_file(self._path(name), private=True) as file, ZipFile(file, "w") as archive:
                for n, piece in enumerate(pieces):
                    archive.writestr(str(n), piece)
                header = {"format": FORMAT_VERSION, "name": name, "pieces": len(archive.filelist)}
                archive.writestr(_HEADER, json.dumps(header))
        except OSError as error:
            raise Refusal(
                f"A checkpoint could not be written to {self.folder} ({error.strerror}). Free "
                "some space, and repeat the command to resume."
            ) from None

    @contextmanager
    def read(self, name: str) -> Iterator[Iterator[bytes]]:
        """Its pieces. Whatever the block cannot make sense of is refused as damage too."""
        path = self._path(name)
        remedy = "Delete it, and repeat the command: its work will be done again."
        with reading(path, remedy, *_ZIP_ERRORS), ZipFile(path) as archive:
            header = json.loads(archive.read(_HEADER))
            check_format(path, header["format"])
            if header["name"] != name:
                raise ValueError(f"it holds {header['name']}")
            yield (archive.read(str(n)) for n in range(header["pieces"]))

    def discard(self) -> None:
        if self.folder.exists():
            self._path(RECORD).unlink(missing_ok=True)
            shutil.rmtree(self.folder)

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.zip"
