"""The cores and the device that a site computes on."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from crossward.errors import Refusal
from crossward.models.architecture import Architecture

Item = TypeVar("Item")
Result = TypeVar("Result")


_worker = threading.local()


def settle_in(threads: int) -> None:
    """Readies this thread to compute. What it then maps, it does itself."""
    _worker.settled = True
    # The first call fixes this thread's lazy default, which would otherwise undo the second.
    torch.get_num_threads()
    torch.set_num_threads(threads)
    # Adam's moments of an unused input decay into denormals, which are slow.
    torch.set_flush_denormal(True)
    # A run that diverges is found by its weights, and reported by name.
    np.seterr(over="ignore", invalid="ignore")


class Machine:
    """Threads, which hold the data once. They suit work in which torch releases the GIL."""

    def __init__(self, jobs: int | None = None, device: str = "auto") -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise Refusal("--device cuda: PyTorch finds no CUDA device here. Use --device cpu.")
        cuda = device != "cpu" and torch.cuda.is_available()
        self.device = torch.device("cuda" if cuda else "cpu")
        self._threads_before = torch.get_num_threads()
        self.cores = 1 if cuda else jobs or self._threads_before
        self._pools: dict[int, ThreadPoolExecutor] = {}

    def __enter__(self) -> Self:
        # Idle OpenMP and BLAS threads spin, and would take the workers' cores.
        torch.set_num_threads(1)
        self._blas = threadpool_limits(1, "blas")
        return self

    def __exit__(self, *_: object) -> None:
        for pool in self._pools.values():
            pool.shutdown(cancel_futures=True)
        self._blas.restore_original_limits()
        torch.set_num_threads(self._threads_before)

    def map(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        architecture: Architecture | None = None,
    ) -> Iterator[Result]:
        """One item a core, and the results in order."""
        if getattr(_worker, "settled", False):
            yield from map(work, items)
        elif architecture is None or architecture.stacks:
            yield from self._pool(self.cores).map(work, items)
        elif not architecture.thread_safe:
            yield from self._pool(1).map(work, items)
        elif items:
            # The last heavy items all run at once and share the cores, so that none is left idle.
            odd = len(items) % self.cores
            even = max(len(items) - odd - self.cores, 0) if odd else len(items)
            yield from self._pool(self.cores).map(work, items[:even])
            yield from self._pool(len(items) - even or 1).map(work, items[even:])

    def _pool(self, workers: int) -> ThreadPoolExecutor:
        if workers not in self._pools:
            threads = max(self.cores // workers, 1)
            self._pools[workers] = ThreadPoolExecutor(workers, "", settle_in, (threads,))
        return self._pools[workers]
