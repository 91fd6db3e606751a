"""Ctrl-C ends a command with one line. It is safe at any moment, since `kill -9` is."""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STATUS = 130
_LINE = "Interrupted. Earlier results are whole; repeat the command to go on.\n"
_CLEAR_BAR_AND_SHOW_CURSOR = "\r\x1b[2K\x1b[?25h"
_SECONDS_TO_UNWIND = 3


@contextmanager
def ending_on_ctrl_c() -> Iterator[None]:
    usual, pressed = signal.getsignal(signal.SIGINT), threading.Event()

    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        pressed.set()
        os.write(2, (_CLEAR_BAR_AND_SHOW_CURSOR * os.isatty(2) + _LINE).encode())
        # A library that is cut short may print a traceback, swallow the interrupt, or work on.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        deadline = threading.Timer(_SECONDS_TO_UNWIND, os._exit, [STATUS])
        deadline.daemon = True
        deadline.start()
        raise KeyboardInterrupt

    # A shell's background job ignores Ctrl-C, and should go on doing so.
    if usual is signal.default_int_handler:
        signal.signal(signal.SIGINT, stop)
    try:
        yield
    except SystemExit as ending:
        if ending.code == STATUS and not pressed.is_set():
            sys.stderr.write(_LINE)
        raise
    finally:
        if pressed.is_set():
            sys.exit(STATUS)
        # Registered last, so that it runs before the libraries' own clean-up.
        atexit.register(signal.signal, signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGINT, usual)


def unwind_fully_on_ctrl_c() -> None:
    """For a command that must stop other processes, however long that takes."""
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
