"""Sites and a fitter that do nothing twice: what is in a checkpoint is read back."""

from itertools import count

from crossward.codec import decode, encode, typed
from crossward.progress import Progress
from crossward.protocol.private import Residuals
from crossward.protocol.sites import Reply, Request
from crossward.runtime.fingerprint import digest
from crossward.runtime.portable import Portable
from crossward.runtime.resumption import Resumption
from crossward.runtime.shelf import Shelf, ShelvingFitter
from crossward.runtime.simulated import SimulatedSites
from crossward.training.agenda import Agenda
from crossward.training.course import Course
from crossward.training.fitted import Fitted
from crossward.training.fitting import Pending


class Resuming:
    """Wraps simulated `Sites` and their fitter. `part` tells a study's values of epsilon apart."""

    real = masked = False

    def __init__(
        self, sites: SimulatedSites, fitter: ShelvingFitter, resumption: Resumption, part: int
    ) -> None:
        self._sites, self._fitter, self._resumption, self._part = sites, fitter, resumption, part
        self._checkpoints, self._numbers = resumption.checkpoints, count(1)
        self.names = sites.names

    def fitter(self, course: Course, agenda: Agenda, progress: Progress) -> Pending:
        self._resumption.begin()
        # The same study orders the same fits in the same order.
        shelf = Shelf(self._checkpoints, f"{self._part}.{next(self._numbers)}-{course.name}")
        parcels = shelf.complete_count()
        if parcels is None:
            return self._fitter(course, agenda, progress, shelf)

        def read_back() -> Fitted:
            joined = Portable.joined([shelf.parcel(n, parcels) for n in range(parcels)], agenda)
            return joined.settle(self._sites.host)

        return read_back

    def ask(self, site: int, request: Request[Reply]) -> Reply:
        return self._sites.ask(site, request)

    def sum(self, request: Request[Reply]) -> Reply:
        # Asked in any case, since the sites book it in their ledgers.
        reply = self._sites.sum(request)
        if not isinstance(request, Residuals):
            return reply
        # DP pays for one noisy intercept a model, and the first may already be in the results.
        name = f"{self._part}-intercept-{digest(request)[:32]}"
        if not self._checkpoints.has(name):
            self._checkpoints.write(name, [encode(reply)])
        with self._checkpoints.read(name) as pieces:
            return typed(decode(next(pieces)), type(reply))
