"""The `crossward` command, and how it ends. It loads little before it can handle Ctrl-C."""

import atexit
import gc
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from crossward.cli.interruption import ending_on_ctrl_c
from crossward.errors import NO_ROOM, Refusal


def main() -> None:
    with ending_on_ctrl_c(), _fewer_collections():
        from crossward.cli.commands import app

        try:
            app()
        except Refusal as refusal:
            _refuse(refusal.problems)
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise
            what = error.filename or "A file"
            remedy = "Free some space, and repeat the command."
            _refuse([f"{what} could not be written ({error.strerror}). {remedy}"])


def _refuse(problems: Iterable[str]) -> NoReturn:
    for problem in problems:
        print(f"Error: {problem}", file=sys.stderr)
    sys.exit(2)


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """Torch and pandas load half a million objects that last as long as the process.

    By default the garbage collector walks them all several times while they load, and again at
    exit, which takes a second in all.
    """
    atexit.register(gc.freeze)
    usual = gc.get_threshold()
    gc.set_threshold(10_000, 100)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
