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
    """Threads, not processes: torch releases the GIL, and the data is held once."""

    def __init__(self, jobs: int | None = None, device: str = "auto") -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise Refusal("--device cuda: PyTorch finds no CUDA device here. Use --device cpu.")
        cuda = device != "cpu" and torch.cuda.is_available()
        self.device = torch.device("cuda" if cuda else "cpu")
        self._threads_before = torch.get_num_threads()
        self.cores = 1 if cuda else jobs or self._threads_before
        self._one_core_each = ThreadPoolExecutor(self.cores, "", settle_in, (1,))
        self._all_cores = ThreadPoolExecutor(1, "", settle_in, (self.cores,))

    def __enter__(self) -> Self:
        # Idle OpenMP and BLAS threads spin, and would take the workers' cores.
        torch.set_num_threads(1)
        self._blas = threadpool_limits(1, "blas")
        return self

    def __exit__(self, *_: object) -> None:
        self._one_core_each.shutdown(cancel_futures=True)
        self._all_cores.shutdown(cancel_futures=True)
        self._blas.restore_original_limits()
        torch.set_num_threads(self._threads_before)

    def map(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item],
        architecture: Architecture | None = None,
    ) -> Iterator[Result]:
        """One item a core. Heavy items that would leave cores idle get all of them in turn."""
        if getattr(_worker, "settled", False):
            yield from map(work, items)
            return
        if architecture is None or architecture.stacks:
            spread = len(items)
        elif not architecture.thread_safe:
            spread = 0
        else:
            spread = len(items) - len(items) % self.cores
        yield from self._one_core_each.map(work, items[:spread])
        yield from self._all_cores.map(work, items[spread:])
