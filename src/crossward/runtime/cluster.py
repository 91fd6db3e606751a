"""`Workers` on the user's Dask cluster. The client talks to its scheduler and to nothing else."""

import pkgutil
import socket
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from crossward.data.cohort import Cohort
from crossward.errors import Refusal, refuse_if_any
from crossward.plan import Plan
from crossward.progress import Listener
from crossward.runtime.build import BUILD

try:
    import cloudpickle
    import distributed
except ImportError:
    raise Refusal(
        "--scheduler needs the extra `cluster`. In Crossward's environment, run "
        "pip install 'cloudpickle>=3' 'dask[distributed]>=2026.11'"
    ) from None

from crossward.runtime.plugins import Depot, Sweeper, fill

if TYPE_CHECKING:
    from crossward.models.custom import Factory

_PATIENCE_SECONDS = 10
# Dask sends a plugin as one msgpack value.
_MOST_BYTES = 2 * 10**9
_MOST_AWAITED = 1024
# Looked up by a function of the standard library, which a process without Crossward can run.
_BUILD_NAME = "crossward.runtime.build:BUILD"


@contextmanager
def connect(address: str) -> Iterator["Cluster"]:
    try:
        _knock(address)
        client = distributed.Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except Exception as error:  # Another service's reply can fail in any way.
        cause = str(error) or type(error).__name__
        raise Refusal(
            f"No Dask scheduler answers at {address} ({cause}). Check --scheduler, or leave it "
            "out to run on this machine."
        ) from None
    cluster = Cluster(client, address)
    try:
        refuse_if_any(list(cluster.problems()))
        yield cluster
    finally:
        cluster.close()


def _knock(address: str) -> None:
    """Dask retries a closed port until its time is up, and waits for ever on a silent one."""
    parts = urlsplit(address)
    with socket.create_connection((parts.hostname, parts.port or 0), _PATIENCE_SECONDS) as link:
        if parts.scheme == "tcp":
            link.recv(1)


class Cluster:
    def __init__(self, client: distributed.Client, address: str) -> None:
        self._client, self._address = client, address
        self._depot = f"crossward-{uuid.uuid4().hex}"
        self._tasks: set[distributed.Future[bytes]] = set()
        self._fetching = ThreadPoolExecutor(_MOST_AWAITED)

    def problems(self) -> Iterator[str]:
        if not self.count():
            yield f"The cluster at {self._address} has no workers. Start some with `dask worker`."
        found = self._client.run(pkgutil.resolve_name, _BUILD_NAME, on_error="return")
        builds = {f"The worker at {worker}": build for worker, build in found.items()}
        builds["The scheduler"] = None
        with suppress(ImportError):
            builds["The scheduler"] = self._client.run_on_scheduler(
                pkgutil.resolve_name, _BUILD_NAME
            )
        for who, build in builds.items():
            # A worker that has just died is no reason to refuse.
            if build != BUILD and not isinstance(build, OSError):
                has = f"Crossward {build}" if isinstance(build, str) else "no usable Crossward"
                yield (
                    f"{who} has {has}, and this machine has {BUILD}. Install the same there, "
                    "with the extra `cluster`, and restart it."
                )

    def send(self, cohort: Cohort, plan: Plan, factory: "Factory | None") -> None:
        # Imported late: the refusals above should not wait for torch.
        from crossward.runtime.replica import Consignment

        consignment = Consignment.of(cohort, plan, factory)
        try:
            packed = cloudpickle.dumps(consignment)
        except Exception as error:  # A user's function can hold anything.
            raise Refusal(
                f"The custom model cannot be sent to the workers ({error}). Define its function "
                "in a module that they can import."
            ) from None
        if len(packed) > _MOST_BYTES:
            raise Refusal(
                f"The data takes {len(packed) / 1e9:.1f} GB, and --scheduler can send "
                f"{_MOST_BYTES / 1e9:g} GB. Use fewer rows or smaller images, or leave it out."
            )
        with self._as_refusals():
            self._client.register_plugin(Sweeper(self._depot, self._client.id), self._depot)
            self._client.register_plugin(Depot(packed), self._depot)

    def count(self) -> int:
        with self._as_refusals():
            return len(self._client.nthreads())

    def submit(self, order: bytes, rank: int, listener: Listener) -> Future[bytes]:
        with self._as_refusals():
            task = self._client.submit(fill, self._depot, BUILD, order, pure=False, priority=-rank)
        self._tasks.add(task)
        # Fetched as soon as it is ready, so that it cannot be lost with its worker.
        return self._fetching.submit(self._fetch, task)

    def close(self) -> None:
        # The threads that await tasks must wake while the client can still wake them.
        self._fetching.shutdown(wait=False, cancel_futures=True)
        with suppress(Refusal), self._as_refusals():
            self._client.cancel(list(self._tasks))
        self._fetching.shutdown()
        self._client.close()

    def _fetch(self, task: "distributed.Future[bytes]") -> bytes:
        with self._as_refusals():
            reply = task.result()
        self._tasks.discard(task)
        return reply

    @contextmanager
    def _as_refusals(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker:
            raise Refusal(
                "One parcel of runs has ended every worker that tried it, most likely by filling "
                "its memory. Give the workers more, or lower --audit-runs."
            ) from None
        except (CancelledError, OSError, distributed.client.ClosedClientError) as error:
            raise Refusal(
                f"The study lost its cluster at {self._address} ({error}). Check the scheduler "
                "and its workers, and repeat the command to resume."
            ) from None
