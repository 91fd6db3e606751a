"""Cuts each fit into parcels, has workers fit them, and joins what they send back."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import cached_property, partial
from statistics import fmean
from typing import Protocol, TypeVar

from crossward.codec import encode
from crossward.progress import Listener, Progress
from crossward.runtime.portable import Portable
from crossward.runtime.replica import Order, Original
from crossward.runtime.shelf import Shelf
from crossward.runtime.simulated import SimulatedSites
from crossward.training.agenda import Agenda
from crossward.training.course import Course
from crossward.training.fitted import Fitted
from crossward.training.fitting import Pending, foregone_choice

Result = TypeVar("Result")
_SECONDS_BETWEEN_NEWS = 0.25


class Workers(Protocol):
    """Processes that each hold a copy of the simulated sites."""

    def count(self) -> int:
        """How many should share one fit."""

    def submit(self, order: bytes, rank: int, listener: Listener) -> Future[bytes]:
        """`replica.fill`, lowest rank first. An order may be filled twice; one reply is read."""


class Spreading:
    """A `ShelvingFitter`."""

    def __init__(self, workers: Workers, sites: SimulatedSites) -> None:
        self._workers, self._sites = workers, sites
        self._fits: list[tuple[Progress, list[float]]] = []
        """Each fit's stretch of the study, and how far its parcels are."""

    def __call__(
        self, course: Course, agenda: Agenda, progress: Progress, shelf: Shelf | None = None
    ) -> Pending:
        rank, original = len(self._fits), self._original
        foregone = foregone_choice(course, agenda.final) if agenda.repeats else []
        first, later = agenda.parcels(course, self._workers.count(), foregone)
        done = [0.0] * (len(first) + len(later))
        self._fits.append((progress, done))

        def submit(n: int, parcel: Agenda) -> Future[bytes]:
            def note(activity: str, fraction: float) -> None:
                done[n] = fraction

            order = encode(Order(original, course.name, course.plan, parcel))
            start = partial(self._workers.submit, order, rank, note)
            reply = _shelved(start, shelf, n, len(done)) if shelf else start()
            reply.add_done_callback(lambda _: note("", 1.0))
            return reply

        replies = [submit(n, parcel) for n, parcel in enumerate(first)]

        def submit_later() -> list[Future[bytes]]:
            if not later:
                return []
            fitted = Portable.from_bytes(replies[0].result()).fitted
            chosen = [fitted.runs[n] for n in fitted.final]
            return [
                submit(n, replace(own, chosen=chosen)) for n, own in enumerate(later, len(first))
            ]

        # In a thread, so that they need not wait while this one evaluates an earlier scheme.
        waiter = ThreadPoolExecutor(1)
        submitted = waiter.submit(submit_later)
        waiter.shutdown(wait=False)

        def collect() -> Fitted:
            parcels = []
            for waiting in (self._awaited(submitted, progress), replies):
                # Emptied, so that no reply outlives its scheme.
                while waiting:
                    parcels.append(Portable.from_bytes(self._awaited(waiting.pop(0), progress)))
            return Portable.joined(parcels, agenda).settle(self._sites.host)

        return collect

    def _awaited(self, future: Future[Result], progress: Progress) -> Result:
        while True:
            finished = wait([future], _SECONDS_BETWEEN_NEWS).done
            # All fits count, or the time left would seem several times too long.
            shares = [stretch.length * fmean(done) for stretch, done in self._fits]
            progress.listener(progress.activity, self._fits[0][0].start + sum(shares))
            if finished:
                return future.result()

    @cached_property
    def _original(self) -> Original:
        """Not known until the sites have adopted a schema."""
        return Original(self._sites.plan, self._sites.entropy, self._sites.host.fingerprint())


def _shelved(start: Callable[[], Future[bytes]], shelf: Shelf, n: int, count: int) -> Future[bytes]:
    """A reply is stored as it arrives, which may be long before its scheme's turn."""
    stored: Future[bytes] = Future()

    def store(reply: Future[bytes]) -> None:
        try:
            shelf.put(n, count, [reply.result()])
        except Exception as error:  # For the thread that awaits it.
            stored.set_exception(error)
        else:
            stored.set_result(reply.result())

    if earlier := shelf.reply(n, count):
        stored.set_result(earlier)
    else:
        start().add_done_callback(store)
    return stored
