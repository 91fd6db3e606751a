"""Divides a process's wall time among imports, training and evaluation."""

import importlib
import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any


class Clock:
    """A moment belongs to the main thread's innermost phase, so no time is counted twice."""

    def __init__(self) -> None:
        self.seconds = dict.fromkeys(("imports", "training", "evaluation", "other"), 0.0)
        self._phases = ["other"]
        self._since = time.perf_counter()
        self._file: Path | None = None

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
            if self._file and self._phases == ["other"]:
                self._file.write_text(json.dumps(self.seconds))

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

    def watch_forks(self, folder: Path) -> None:
        """A forked process starts from zero, and notes its seconds as each phase ends."""

        def restart() -> None:
            self.seconds, self._since = dict.fromkeys(self.seconds, 0.0), time.perf_counter()
            self._file = folder / f"fork-{os.getpid()}.json"

        os.register_at_fork(after_in_child=restart)

    def with_slowest_fork(self, folder: Path) -> dict[str, float]:
        """This process waits while its forks work: the phases of the slowest count as its own."""
        forks = [json.loads(file.read_text()) for file in folder.glob("fork-*.json")]
        slowest = max(forks, key=lambda seconds: seconds["training"], default={})
        moved = {name: seconds for name, seconds in slowest.items() if name != "other"}
        moved["other"] = -sum(moved.values())
        return {name: seconds + moved.get(name, 0) for name, seconds in self.seconds.items()}

    def _book(self) -> None:
        now = time.perf_counter()
        self.seconds[self._phases[-1]] += now - self._since
        self._since = now
