"""Replaces several files of a folder at one instant, and leaves its other files alone.

Each name first becomes a link through `shown`, which leads to the `old` files. One rename turns
`shown` to the `new` ones, and they then take the links' places. So whenever the process dies, the
folder shows one whole set, and `settle` can finish or undo the work.
"""

import errno
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from crossward.storage.documents import read_document, reading, write_document


class Swap:
    def __init__(self, folder: Path, place: Path) -> None:
        """`place` is a scratch folder on the same file system."""
        self._folder, self._place = folder, place
        self.draft = place / "draft"
        """Where the new files are written first."""
        self._old, self._new = place / "old", place / "new"
        self._shown, self._next = place / "shown", place / "next"
        self._record = place / "swap.json"

    def commit(self, owned: Iterable[str]) -> None:
        """Those of the `owned` names that the draft lacks are deleted."""
        names = [n for n in owned if (self.draft / n).exists() or (self._folder / n).is_file()]
        write_document(self._record, {"names": names})
        with suppress(OSError):  # See `_set_aside`.
            self._next.symlink_to(self._new.name, target_is_directory=True)
            self._shown.symlink_to(self._old.name, target_is_directory=True)
        for name in names:
            self._set_aside(name)
        self.draft.rename(self._new)
        self.settle()

    def settle(self) -> None:
        """Finishes a swap that got as far as `new`, and undoes any other. It may be repeated."""
        if self._record.exists():
            with reading(self._record, f"Look for the results in {self._place}, then delete it."):
                names = list(read_document(self._record)["names"])
            source = self._new if self._new.exists() else self._old
            if source == self._new and self._next.is_symlink():
                self._next.replace(self._shown)
            for name in names:
                self._put_in_place(source, name)
            self._record.unlink()
        if self._place.exists():
            shutil.rmtree(self._place)

    def _set_aside(self, name: str) -> None:
        target, aside, link = self._folder / name, self._old / name, self._place / "link"
        if target.is_dir():
            raise IsADirectoryError(errno.EISDIR, f"{name} is a folder")
        for path in (target, aside):
            path.parent.mkdir(parents=True, exist_ok=True)
        through = self._place.resolve() / self._shown.name / name
        try:
            self._shown.readlink()
            link.symlink_to(os.path.relpath(through, target.parent.resolve()))
            if target.exists():
                aside.hardlink_to(target)
        except OSError:
            # Windows, FAT and most shares have no links. There, the file is away until `settle`.
            if target.exists():
                target.rename(aside)
        else:
            link.replace(target)

    def _put_in_place(self, source: Path, name: str) -> None:
        target = self._folder / name
        if os.path.lexists(source / name):
            (source / name).replace(target)
        elif not target.exists():
            target.unlink(missing_ok=True)
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):
                    (self._folder / parent).rmdir()
