"""The finished parcels of one fit, on disk."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from crossward.progress import Progress
from crossward.runtime.portable import Portable
from crossward.storage.checkpoints import Checkpoints
from crossward.training.agenda import Agenda
from crossward.training.course import Course
from crossward.training.fitting import Pending


@dataclass(frozen=True)
class Shelf:
    """An agenda that is cut into the same `count` of parcels is always cut in the same way."""

    checkpoints: Checkpoints
    fit: str

    def put(self, n: int, count: int, pieces: Iterable[bytes]) -> None:
        self.checkpoints.write(self._name(n, count), pieces)

    def reply(self, n: int, count: int) -> bytes | None:
        """A parcel as its worker sent it, if it did."""
        if not self.checkpoints.has(self._name(n, count)):
            return None
        with self.checkpoints.read(self._name(n, count)) as pieces:
            return next(pieces)

    def complete_count(self) -> int | None:
        """The number of parcels, if all are here. Another number of workers may have cut them."""
        names = self.checkpoints.names()
        for count in range(1, len(names) + 1):
            if all(self._name(n, count) in names for n in range(count)):
                return count
        return None

    def parcel(self, n: int, count: int) -> Portable:
        with self.checkpoints.read(self._name(n, count)) as pieces:
            return Portable.from_pieces(pieces)

    def _name(self, n: int, count: int) -> str:
        return f"{self.fit}-{n + 1}of{count}"


ShelvingFitter = Callable[[Course, Agenda, Progress, Shelf | None], Pending]
"""A `Fitter` that, given a shelf, puts each parcel there as soon as it is fitted."""
