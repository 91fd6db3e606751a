"""How much more memory this process can have, and the refusals for wanting more."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from crossward.errors import Refusal

# Asking takes a millisecond, and the libraries alone need several times this much.
_SURELY_FREE = 50_000_000
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# By controller: version 2 names none.
_CGROUP_LIMITS = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def available(processes: int = 1) -> float:
    """Bytes, for work that is shared among this many processes. In doubt it errs high."""
    import psutil

    machine, swap = psutil.virtual_memory(), psutil.swap_memory().free
    if sys.platform != "linux":
        # There, swap grows on demand.
        return machine.total + swap
    process = psutil.Process()
    used = process.memory_info()
    ceilings = {psutil.RLIMIT_AS: used.vms, psutil.RLIMIT_DATA: used.data}
    own = [
        (limit - spent) * processes
        for resource, spent in ceilings.items()
        if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY
    ]
    in_cgroup = _cgroup_limit() - (used.rss - used.shared)
    return max(min([machine.available + swap, in_cgroup + swap, *own]), 0)


def _cgroup_limit() -> float:
    """The least limit of this process's group and those above it."""
    limits = [math.inf]
    groups = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    for _, controller, group in (line.split(":", 2) for line in groups):
        if name := _CGROUP_LIMITS.get(controller):
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                # A container sees only some of the levels, and `max` means no limit.
                with suppress(OSError, ValueError):
                    limits.append(int((_CGROUP_ROOT / controller / folder / name).read_text()))
    return min(limits)


def fits(needed: float, processes: int = 1) -> bool:
    return needed < _SURELY_FREE or needed <= available(processes)


def require_memory(needed: float, work: str, remedy: str, processes: int = 1) -> None:
    """`needed` must be a floor, so that nothing that would have fitted is refused."""
    if not fits(needed, processes):
        raise Refusal(
            f"{work} needs at least {needed / 1e9:,.2f} GB of memory, and "
            f"{available(processes) / 1e9:,.2f} GB is free. {remedy}"
        )


@contextmanager
def refused_if_memory_ends(work: str, remedy: str) -> Iterator[None]:
    """For what the floors let through."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # PyTorch has no class of its own for this on a CPU.
        if isinstance(error, RuntimeError) and "DefaultCPUAllocator" not in str(error):
            raise
        raise Refusal(f"{work} ran out of memory. {remedy}") from None
