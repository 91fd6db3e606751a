"""Divides a process's wall time among imports, training and evaluation."""

import importlib
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any


class Clock:
    """A moment belongs to the main thread's innermost phase, so no time is counted twice."""

    def __init__(self) -> None:
        self.seconds = dict.fromkeys(("imports", "training", "evaluation", "other"), 0.0)
        self._phases = ["other"]
        self._since = time.perf_counter()

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Also a decorator."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        self._book()
        self._phases.append(name)
        try:
            yield
        finally:
            self._book()
            self._phases.pop()

    def watch_imports(self, loaded: Callable[[ModuleType], None] = lambda _: None) -> None:
        """Times imports when they happen: Crossward and PyTorch both put some off until use."""
        # Private, but unlike `__import__` it sees `import_module` and skips cached modules.
        machinery = importlib._bootstrap
        find_and_load = machinery._find_and_load

        def timed(*arguments: Any) -> ModuleType:
            with self.phase("imports"):
                module = find_and_load(*arguments)
                loaded(module)
                return module

        machinery._find_and_load = timed

    def _book(self) -> None:
        now = time.perf_counter()
        self.seconds[self._phases[-1]] += now - self._since
        self._since = now
