"""The sole use of a folder, for as long as a command writes it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from crossward.errors import Refusal
from crossward.storage.atomic import DRAFT_PREFIX
from crossward.storage.swap import Swap

WORK = ".crossward"


@dataclass(frozen=True)
class Claim:
    folder: Path

    @property
    def work(self) -> Path:
        """Holds what is unfinished. A finished folder has none."""
        return self.folder / WORK

    @property
    def swap(self) -> Swap:
        return Swap(self.folder, self.work / "swap")

    def contents(self) -> set[str]:
        names = {path.name for path in self.folder.iterdir()}
        return {name for name in names - {WORK} if not name.startswith(DRAFT_PREFIX)}


@contextmanager
def claimed(folder: Path) -> Iterator[Claim]:
    """The system frees the lock when its process dies, and filelock keeps it from forks."""
    # Absolute, since a notebook may change its folder while a study runs.
    claim, lock = Claim(folder.absolute()), folder.absolute() / WORK / "lock"
    with ExitStack() as leaving:

        def tidy(step: Callable[[], object]) -> None:
            leaving.callback(_if_possible, step)

        try:
            for path in reversed([folder, *folder.parents]):
                if not path.exists():
                    tidy(path.rmdir)
            claim.work.mkdir(parents=True, exist_ok=True)
            tidy(claim.work.rmdir)
            leaving.enter_context(FileLock(lock, blocking=False))
            tidy(lock.unlink)
            claim.swap.settle()
            tidy(claim.swap.settle)
        except Timeout:
            raise Refusal(
                f"Another Crossward command is writing {folder}. Wait for it, or choose another "
                "--out."
            ) from None
        except OSError as error:
            raise Refusal(
                f"{folder} cannot be a results folder ({error.strerror}). Choose another --out."
            ) from None
        yield claim


def _if_possible(step: Callable[[], object]) -> None:
    """A folder that holds anything stays. The next claim finishes what else is left."""
    with suppress(OSError):
        step()
