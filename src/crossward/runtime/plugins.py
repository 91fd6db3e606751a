"""What runs inside Dask's scheduler and workers. The scheduler never loads the data or torch."""

import pickle
import threading
from typing import TYPE_CHECKING

from distributed import Scheduler, SchedulerPlugin, Worker, WorkerPlugin, get_worker

from crossward.errors import Refusal
from crossward.runtime.build import BUILD

if TYPE_CHECKING:
    from crossward.runtime.replica import Replica


class Depot(WorkerPlugin):
    """A study's data. Dask hands a plugin once to every worker, present or to come."""

    def __init__(self, consignment: bytes) -> None:
        self._consignment = consignment
        self._replica: Replica | None = None

    def setup(self, worker: Worker) -> None:
        self._cores, self._unpacking = worker.state.nthreads, threading.Lock()

    def replica(self) -> "Replica":
        """Unpacked by the first task: `setup` would hold up the worker's heartbeat."""
        from crossward.runtime.replica import Replica

        with self._unpacking:
            if self._replica is None:
                try:
                    self._replica = Replica(pickle.loads(self._consignment), self._cores)
                except (ImportError, AttributeError) as error:
                    raise Refusal(
                        f"A worker cannot load the study ({error}). It needs this machine's "
                        "packages, and the module that defines a custom model."
                    ) from None
                self._consignment = b""
            return self._replica

    def teardown(self, worker: Worker) -> None:
        if self._replica:
            threading.Thread(target=self._replica.close).start()


class Sweeper(SchedulerPlugin):
    """Takes the data off the cluster when its client leaves, even one that was killed."""

    def __init__(self, depot: str, client: str) -> None:
        self._depot, self._client = depot, client

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self._client:
            scheduler.remove_plugin(self._depot)
            if self._depot in scheduler.worker_plugins:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self._depot)


def fill(depot: str, build: str, order: bytes) -> bytes:
    worker = get_worker()
    if build != BUILD:
        raise Refusal(
            f"The worker at {worker.address} joined with Crossward {BUILD}, and this machine has "
            f"{build}. Install the same there, and restart it."
        )
    held = worker.plugins[depot]
    assert isinstance(held, Depot)
    return held.replica().fill(order)
