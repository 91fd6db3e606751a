"""`Workers` on this machine: forked copies of the study's process, which share its rows' memory.

Small models spend much of each step in Python, so threads would wait on each other.
"""

import math
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from queue import SimpleQueue
from traceback import format_exc
from typing import Self

from crossward.codec import decode, typed
from crossward.errors import Refusal
from crossward.plan import MOST_ROUNDS, Plan
from crossward.progress import Listener, Progress
from crossward.runtime.portable import Portable
from crossward.runtime.replica import Order, fill
from crossward.runtime.shelf import Shelf, ShelvingFitter
from crossward.runtime.simulated import SimulatedSites
from crossward.runtime.spreading import Spreading
from crossward.schemes import SCHEMES
from crossward.site.host import Host
from crossward.site.machine import Machine, settle_in
from crossward.training.agenda import Agenda
from crossward.training.course import Course
from crossward.training.fitted import Fitted
from crossward.training.fitting import Pending, fit

# Rows, times the passes over them. Below this, a study is over before forking has paid.
_WORTH_FORKING = 2 * 10**6


@contextmanager
def local_fitter(sites: SimulatedSites, rows: int, machine: Machine) -> Iterator[ShelvingFitter]:
    started: list[Spreading] = []

    def here(course: Course, agenda: Agenda, progress: Progress, shelf: Shelf | None) -> Pending:
        def pending() -> Fitted:
            fitted = fit(course, agenda, progress)
            if shelf:
                shelf.put(0, 1, Portable.of(sites.host, course.name, fitted).to_pieces())
            return fitted

        return pending

    def forked(course: Course, agenda: Agenda, progress: Progress, shelf: Shelf | None) -> Pending:
        # Not before now: the copies must have adopted the schema.
        if not started:
            forks = running.enter_context(Forks(sites.host, course, machine.cores))
            started.append(Spreading(forks, sites))
        return started[0](course, agenda, progress, shelf)

    with ExitStack() as running:
        yield forked if _forking_pays(sites.plan, rows, machine) else here


def _forking_pays(plan: Plan, rows: int, machine: Machine) -> bool:
    """Elsewhere than on Linux, system libraries do not survive a fork."""
    runs = (plan.folds or 0) + (plan.audit_runs or 0)
    passes = len(plan.schemes or ()) * runs * (plan.rounds or MOST_ROUNDS["table"])
    return (
        sys.platform == "linux"
        and not multiprocessing.current_process().daemon
        and machine.cores > 1
        and plan.schemes != ("newton",)
        and (plan.model in ("linear", "mlp") or plan.frozen)
        and rows * passes * plan.local_epochs >= _WORTH_FORKING
    )


class Forks:
    def __init__(self, host: Host, course: Course, cores: int) -> None:
        """`course` is any of the study's."""
        # Whole schemes where there are enough of them: each parcel repeats a step's overhead.
        self._parcels = min(math.ceil(2 * cores / len(course.plan.schemes or ())), cores)
        self._processes: list[BaseProcess] = []
        self._idle: SimpleQueue[Connection] = SimpleQueue()
        self._couriers = ThreadPoolExecutor(cores)
        context, ours = multiprocessing.get_context("fork"), []
        for _ in range(cores):
            near, far = context.Pipe()
            ours.append(near)
            self._processes.append(
                context.Process(target=_serve, args=(far, ours, host, course), daemon=True)
            )
            with _ctrl_c_held_back():
                self._processes[-1].start()
            far.close()
            self._idle.put(near)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill()
            process.join()
        self._couriers.shutdown(cancel_futures=True)

    def count(self) -> int:
        return self._parcels

    def submit(self, order: bytes, rank: int, listener: Listener) -> Future[bytes]:
        return self._couriers.submit(self._carry, order, listener)

    def _carry(self, order: bytes, listener: Listener) -> bytes:
        link = self._idle.get()
        try:
            link.send_bytes(order)
            while isinstance(news := link.recv(), tuple):
                listener(*news)
            if news is not None:
                raise news
            return link.recv_bytes()
        except (EOFError, OSError):
            raise Refusal(
                "One of the study's processes was killed, most likely for want of memory. Use "
                "fewer --jobs or --audit-runs."
            ) from None
        finally:
            self._idle.put(link)


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """A copy must not get it before it has begun to ignore it."""
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual)


def _end_with_parent() -> None:
    """A broken link would go unnoticed until the end of the round."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _serve(link: Connection, parents_ends: list[Connection], host: Host, course: Course) -> None:
    for end in parents_ends:
        end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    settle_in(threads=1)
    host.draw_own_noise()
    progress = Progress(lambda *news: link.send(news))
    with suppress(EOFError, ConnectionError):
        while True:
            order: Order = typed(decode(link.recv_bytes()), Order)
            own = replace(course, name=order.scheme, scheme=SCHEMES[order.scheme])
            try:
                reply = fill(order, host, own, progress)
            except Exception as error:
                error.add_note(format_exc())
                link.send(error)
            else:
                link.send(None)
                link.send_bytes(reply)
