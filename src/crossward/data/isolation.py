"""Runs a native reader in a forked process, with a ceiling on its memory.

On a damaged or oversized file such a reader may abort, and take the whole process with it.
"""

import faulthandler
import math
import os
import pickle
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO, NoReturn, TypeVar

from crossward.errors import Refusal
from crossward.memory import available

Result = TypeVar("Result")

_TOO_LARGE = "it is damaged, or too large for memory"


def isolated(
    read: Callable[[], Result], unreadable: Callable[[str], Refusal], most_bytes: float = math.inf
) -> Result:
    """`unreadable` words the refusal for a cause. Only Linux's libraries survive a fork."""
    if sys.platform == "linux":
        outcome = _forked(read, min(most_bytes, available()))
    else:
        outcome = _outcome(read)
    if isinstance(outcome, Refusal):
        raise outcome
    if isinstance(outcome, str):
        raise unreadable(outcome)
    return outcome[0]


def _outcome(read: Callable[[], Result]) -> tuple[Result] | Refusal | str:
    try:
        return (read(),)
    except Refusal as refusal:
        return refusal
    except KeyboardInterrupt:
        raise
    except MemoryError:
        return _TOO_LARGE
    except BaseException as error:  # A panic in Rust is no Exception.
        return " ".join(str(error).split())[:300].rstrip(".")


def _forked(read: Callable[[], Result], most_bytes: float) -> tuple[Result] | Refusal | str:
    # Not multiprocessing, which a pool's worker may not use.
    near, far = os.pipe()
    with open(near, "rb") as reply, open(far, "wb") as sender:  # noqa: PTH123
        if not (child := os.fork()):
            reply.close()
            _serve(read, sender, most_bytes)
        sender.close()
        try:
            return pickle.load(reply)
        except (EOFError, pickle.UnpicklingError):
            return _TOO_LARGE
        finally:
            # A program that ignores SIGCHLD has no child to wait for.
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


def _serve(read: Callable[[], object], sender: BinaryIO, most_bytes: float) -> NoReturn:
    try:
        import psutil

        process = psutil.Process()
        ceiling = process.memory_info().data + int(most_bytes)
        soft, hard = process.rlimit(psutil.RLIMIT_DATA)
        if soft == psutil.RLIM_INFINITY or ceiling < soft:
            process.rlimit(psutil.RLIMIT_DATA, (ceiling, hard))
        # A crash must leave neither a core file, which would hold records, nor a stack trace.
        process.rlimit(psutil.RLIMIT_CORE, (0, 0))
        faulthandler.disable()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        pickle.dump(_outcome(read), sender, pickle.HIGHEST_PROTOCOL)
        sender.flush()
    finally:
        os._exit(0)
