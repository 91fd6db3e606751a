"""Cuts each fit into parcels, has workers fit them, and joins what they send back."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import Protocol

from crossward.codec import encode
from crossward.progress import Progress
from crossward.runtime.portable import Portable
from crossward.runtime.replica import Order, Original
from crossward.runtime.simulated import SimulatedSites
from crossward.training.agenda import Agenda
from crossward.training.course import Course
from crossward.training.fitted import Fitted
from crossward.training.fitting import Pending, foregone_choice


class Workers(Protocol):
    """Processes that each hold a `Replica`."""

    def count(self) -> int: ...

    def submit(self, order: bytes, rank: int) -> Future[bytes]:
        """`Replica.fill`, lowest rank first. An order may be filled twice; one reply is read."""


class Spreading:
    """A `Fitter`."""

    def __init__(self, workers: Workers, sites: SimulatedSites) -> None:
        self._workers, self._sites = workers, sites
        self._ranks = count()

    def __call__(self, course: Course, agenda: Agenda) -> Pending:
        rank, original = next(self._ranks), self._original

        def submit(parcel: Agenda) -> Future[bytes]:
            order = Order(original, course.name, course.plan, parcel)
            return self._workers.submit(encode(order), rank)

        tuned, repeats = agenda.parcels(course, max(self._workers.count(), 1))
        foregone = foregone_choice(course, agenda.final) if repeats else []
        replies = [submit(parcel) for parcel in tuned]

        def submit_repeats() -> list[Future[bytes]]:
            chosen = foregone
            if repeats and not chosen:
                fitted = Portable.from_bytes(replies[0].result()).fitted
                chosen = [fitted.runs[n] for n in fitted.final]
            return [submit(replace(parcel, chosen=chosen)) for parcel in repeats]

        # In a thread, so that they need not wait while this one evaluates an earlier scheme.
        waiter = ThreadPoolExecutor(1)
        later = waiter.submit(submit_repeats)
        waiter.shutdown(wait=False)

        def collect(progress: Progress) -> Fitted:
            progress.reach(0)
            parcels = []
            for waiting in (later.result(), replies):
                # Emptied, so that no reply outlives its scheme.
                while waiting:
                    parcels.append(Portable.from_bytes(waiting.pop(0).result()))
                    progress.reach(len(parcels) / (len(tuned) + len(repeats)))
            return Portable.joined(parcels, agenda).settle(self._sites.host)

        return collect

    @cached_property
    def _original(self) -> Original:
        """Not known until the sites have adopted a schema."""
        return Original(self._sites.plan, self._sites.entropy, self._sites.host.fingerprint())
