"""A folder of results that this process has claimed: whether it may be written, and how it is."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from crossward.errors import Refusal
from crossward.storage.checkpoints import RECORD, Checkpoints
from crossward.storage.claim import Claim, claimed
from crossward.storage.manifest import MANIFEST, read_manifest, write_manifest


@dataclass(frozen=True)
class Layout:
    """One command's kind of folder."""

    files: tuple[str, ...]
    """All that it may write, and so replace."""
    objection: Callable[[Path], str | None]
    """Why --overwrite would spoil a folder that is not of this kind."""


@dataclass(frozen=True)
class Destination:
    claim: Claim
    layout: Layout
    overwrite: bool

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.claim.work / "checkpoints")

    def check(self, began_empty: bool = False) -> None:
        """If this very study `began_empty` here, it may go on beside what was added since."""
        folder = self.claim.folder
        if self.claim.contents() and not (self.overwrite or began_empty):
            raise Refusal(
                f"{folder} exists and is not empty. Choose another --out, or pass --overwrite to "
                "replace the results in it."
            )
        read_manifest(folder, "Delete it if the results beside it are to be replaced.")
        self._check_replaceable()

    def _check_replaceable(self) -> None:
        folder = self.claim.folder
        if self.overwrite:
            if objection := self.layout.objection(folder):
                raise Refusal(f"{folder} {objection}. Move that away, or choose another --out.")
            return
        found = [name for name in self.layout.files if (folder / name).exists()]
        if found and not ((folder / MANIFEST).is_file() and self.checkpoints.has(_mark_of(folder))):
            raise Refusal(
                f"{folder} now holds {', '.join(found)}, which the results would replace. Move "
                "that away, and repeat the command."
            )

    def fill(self, write: Callable[[Path], None]) -> None:
        """`write` fills a draft folder, whose files then replace the earlier ones at once."""
        swap = self.claim.swap
        try:
            swap.draft.mkdir(parents=True)
            write(swap.draft)
            write_manifest(swap.draft)
            # Again, since files may have been saved here during the study.
            self._check_replaceable()
            if self.checkpoints.has(RECORD):
                self.checkpoints.write(_mark_of(swap.draft), [])
            swap.commit((*self.layout.files, MANIFEST))
        except OSError as error:
            raise Refusal(
                f"The results could not be written to {self.claim.folder} "
                f"({error.strerror or error}). Earlier results there are as they were. Close any "
                "open file or free some space, and repeat the command."
            ) from None
        self.checkpoints.discard()


@contextmanager
def destination(
    folder: Path, layout: Layout, overwrite: bool, resumes: bool = False
) -> Iterator[Destination]:
    """Entered before training, so that no work is lost to a bad path.

    A caller that `resumes` checks again, once it knows whether the unfinished study is its own.
    """
    with claimed(folder) as claim:
        own = Destination(claim, layout, overwrite)
        try:
            unfinished = own.checkpoints.has(RECORD)
        except PermissionError:
            raise Refusal(
                f"{folder} holds another user's unfinished study. Choose another --out."
            ) from None
        if not unfinished:
            own.checkpoints.discard()
        elif not (resumes or overwrite):
            raise Refusal(
                f"{folder} holds an unfinished study. Repeat its command to finish it, or pass "
                "--overwrite."
            )
        own.check(began_empty=resumes and unfinished)
        yield own


def _mark_of(results: Path) -> str:
    """The checkpoint by which a study that is killed as it ends knows its own results."""
    return f"results-{hashlib.sha256((results / MANIFEST).read_bytes()).hexdigest()}"
