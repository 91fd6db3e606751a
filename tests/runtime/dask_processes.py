"""A real Dask scheduler and workers on loopback, started as docs/cluster.md says."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

from distributed import Client

PATIENCE = 120
MARKER = 61.123456789012
"""Planted in the data, to tell a message that holds it."""

_ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
_COUNT_ARRIVALS = """
import struct
from distributed.comm import tcp, utils

async def counted(frames, **options):
    with open({log!r}, "a") as log:
        log.write("x" * b"".join(frames).count(struct.pack("d", {marker!r})))
    return await utils.from_frames(frames, **options)

tcp.from_frames = counted
"""


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


class Processes:
    def __init__(self, folder, under):
        self._folder, self._under, self.started = folder, under, {}

    def start_scheduler(self):
        file = self._folder / "scheduler.json"
        self._start("scheduler", "scheduler", "--port", "0", "--scheduler-file", str(file))
        until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def start_worker(self, name, threads=1, prelude=""):
        options = ["--name", name, "--nthreads", str(threads), "--no-nanny"]
        options += ["--local-directory", str(self._folder)]
        self._start(name, "worker", self.address, *options, prelude=prelude)
        until(lambda: name in self.workers())

    def workers(self):
        return {own["name"]: at for at, own in self.client.scheduler_info()["workers"].items()}

    def arrivals(self):
        """How often the marker has reached each process."""
        return {name: len((self._folder / f"{name}.count").read_text()) for name in self.started}

    def kill(self, name):
        with suppress(ProcessLookupError):
            os.killpg(self.started[name].pid, signal.SIGKILL)
        self.started[name].wait()

    def _start(self, name, *arguments, prelude=""):
        preload = self._folder / f"preload_{name}.py"
        counting = _COUNT_ARRIVALS.format(log=str(self._folder / f"{name}.count"), marker=MARKER)
        preload.write_text(counting + prelude)
        command = [sys.executable, "-m", "dask", *arguments, *_ON_LOOPBACK, "--preload", preload]
        with (self._folder / f"{name}.log").open("w") as log:
            self.started[name] = subprocess.Popen(
                [*self._under(name), *command], stderr=log, start_new_session=True
            )


@contextmanager
def dask_processes(folder, under=lambda name: ()):
    processes = Processes(folder, under)
    try:
        processes.start_scheduler()
        with processes.client:
            yield processes
    finally:
        for name, process in processes.started.items():
            if process.poll() is None:
                processes.kill(name)
