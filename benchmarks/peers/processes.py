"""Runs fresh processes side by side, and measures their wall time and their memory."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
_SECONDS_BETWEEN_SAMPLES = 0.5
# With these set, pfl would join a cluster.
_CLUSTER_VARIABLES = ("PFL_", "TORCHELASTIC_", "OMPI_")
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def environment(threads: int | None) -> dict[str, str]:
    """With no `threads`, a process chooses for itself."""
    dropped = _CLUSTER_VARIABLES + _THREAD_VARIABLES
    kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    limits = dict.fromkeys(_THREAD_VARIABLES, str(threads)) if threads else {}
    return kept | limits | {"PFL_PYTORCH_DEVICE": "cpu"}


def run_together(
    commands: Sequence[Sequence[str | Path]], variables: Mapping[str, str], log: Path
) -> tuple[float, int]:
    """The seconds until the last has exited, and the most bytes that they held at once."""
    with log.open("w") as output, _memory_samples() as samples, ExitStack() as stack:
        start, processes = time.perf_counter(), []
        for command in commands:
            process = subprocess.Popen(
                command, cwd=ROOT, env=variables, stdout=output, stderr=output
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        failed = any(process.wait() for process in processes)
        seconds = time.perf_counter() - start
    if failed:
        sys.exit(f"{' '.join(map(str, commands[0]))} failed:\n{log.read_text()[-4000:]}")
    return seconds, max(samples, default=0)


@contextmanager
def _memory_samples() -> Iterator[list[int]]:
    samples, done = [], threading.Event()

    def sample() -> None:
        while not done.wait(_SECONDS_BETWEEN_SAMPLES):
            samples.append(_memory_of_descendants())

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        done.set()
        sampler.join()


def _memory_of_descendants() -> int:
    """Resident bytes. Pages that processes share count once, where the system tells."""
    total = 0
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_full_info()
            total += getattr(memory, "pss", memory.rss)
    return total
