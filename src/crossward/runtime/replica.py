"""A worker's copy of the simulated sites, which fits one parcel at a time."""

import threading
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from crossward.codec import decode, typed
from crossward.data.cohort import Cohort
from crossward.errors import Refusal
from crossward.models.custom import Factory
from crossward.models.pretrained import weights_file
from crossward.plan import Plan
from crossward.progress import Progress
from crossward.runtime.portable import Portable
from crossward.runtime.simulated import SimulatedSites
from crossward.site.host import Host
from crossward.site.machine import Machine
from crossward.training.agenda import Agenda
from crossward.training.course import Course
from crossward.training.fitting import fit
from crossward.training.opening import Opening

# A host is not thread-safe, and a user's module draws from the process's one generator.
_TURN = threading.Lock()


@dataclass(frozen=True)
class Consignment:
    """All that is large. Each worker gets it once."""

    cohort: Cohort
    factory: Factory | None
    backbone: bytes | None
    """The pretrained weights: a worker may have no such file, or another at that path."""

    @classmethod
    def of(cls, cohort: Cohort, plan: Plan, factory: Factory | None) -> Self:
        file = weights_file(plan.pretrained) if plan.model == "resnet18" else None
        # A file that is not there is refused when the model is built.
        return cls(cohort, factory, file.read_bytes() if file and file.is_file() else None)


@dataclass(frozen=True)
class Original:
    """The sites that a replica copies. A study has one for each epsilon."""

    plan: Plan
    entropy: int
    fingerprint: str


@dataclass(frozen=True)
class Order:
    original: Original
    scheme: str
    plan: Plan
    """The course's, which a sweep varies."""
    agenda: Agenda


def fill(order: Order, host: Host, course: Course, progress: Progress) -> bytes:
    """An encoded `Portable`. No order leaves a mark on the next."""
    try:
        fitted = fit(replace(course, plan=order.plan), order.agenda, progress)
        return Portable.of(host, order.scheme, fitted).to_bytes()
    finally:
        host.wipe(order.scheme)


class Replica:
    def __init__(self, consignment: Consignment, cores: int) -> None:
        self._consignment, self._cores = consignment, cores
        self._original: Original | None = None
        self._resources = ExitStack()
        self._closed = False

    def fill(self, message: bytes) -> bytes:
        order: Order = typed(decode(message), Order)
        with _TURN:
            self._stop_if_closed()
            if order.original != self._original:
                self._copy(order.original)
            course = self._opening.course(order.scheme)
            return fill(order, self._sites.host, course, Progress(self._stop_if_closed))

    def close(self) -> None:
        """A parcel under way is dropped at the end of its round."""
        self._closed = True
        with _TURN:
            self._resources.close()

    def _stop_if_closed(self, *_: object) -> None:
        if self._closed:
            raise CancelledError("the study has ended")

    def _copy(self, original: Original) -> None:
        self._original = None
        self._resources.close()
        sent, plan = self._consignment, original.plan
        if sent.backbone:
            file = Path(self._resources.enter_context(TemporaryDirectory())) / "backbone"
            file.write_bytes(sent.backbone)
            plan = plan.changed(pretrained=file)
        machine = self._resources.enter_context(Machine(self._cores, plan.device))
        self._sites = SimulatedSites(sent.cohort, plan, machine, sent.factory, original.entropy)
        self._opening = Opening(plan, self._sites, sent.factory)
        if self._sites.host.fingerprint() != original.fingerprint:
            raise Refusal(
                "A worker drew other splits or read other columns from the same data, so its "
                "results would be wrong. Give it this machine's versions of NumPy and pandas."
            )
        self._original = original
