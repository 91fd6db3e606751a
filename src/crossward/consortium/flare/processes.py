"""Starting FLARE's processes under the guard, and making sure that they have gone."""

import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import IO

from crossward.consortium.flare.certificates import ORGANISATION
from crossward.consortium.flare.guard import PARENT_VARIABLE
from crossward.consortium.flare.home import HOME_VARIABLE, Home
from crossward.errors import Refusal

STOP_SECONDS = 20.0
_MOST_LOG_BYTES = 10 << 20
_SETTINGS = ["--set", "secure_train=true", f"org={ORGANISATION}", "config_folder=config"]


def server_command(home: Home) -> list[str]:
    module = "nvflare.private.fed.app.server.server_train"
    return [module, "-m", str(home.path), "-s", "fed_server.json", *_SETTINGS]


def site_command(home: Home, name: str) -> list[str]:
    module = "nvflare.private.fed.app.client.client_train"
    return [module, "-m", str(home.path), "-s", "fed_client.json", *_SETTINGS, f"uid={name}"]


def spawn(
    home: Home, command: Sequence[str], secrets: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """Run a module and its arguments under the guard, with the output in the home's log."""
    (home.path / "tmp").mkdir(exist_ok=True)
    # FLARE's own variables could move its storage or change its settings.
    environment = {key: value for key, value in os.environ.items() if not key.startswith("NVFL")}
    if paths := environment.get("PYTHONPATH"):
        absolute = (str(Path(path).resolve()) for path in paths.split(os.pathsep))
        environment["PYTHONPATH"] = os.pathsep.join(absolute)
    environment |= {
        HOME_VARIABLE: str(home.path),
        PARENT_VARIABLE: str(os.getpid()),
        "TMPDIR": str(home.path / "tmp"),
        "OPENBLAS_NUM_THREADS": "1",
        **(secrets or {}),
    }
    with home.log.open("ab") as log:
        return subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "crossward.consortium.flare.guard", *command],
            cwd=home.path,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


class Supervised:
    """One FLARE process, with the job processes that it starts."""

    def __init__(self, home: Home, command: Sequence[str]) -> None:
        self.home = home
        self._command = command
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start(self) -> None:
        log = self.home.log
        if log.exists() and log.stat().st_size > _MOST_LOG_BYTES:
            log.replace(log.with_suffix(".old.log"))
        self._process = spawn(self.home, self._command)

    def stop(self) -> None:
        """Kill ours, which holds nothing worth saving, and wait for any that a crash left."""
        if self._process is not None:
            self._process.kill()
            self._process.wait(STOP_SECONDS)
            self._process = None
        with self.home.path.with_suffix(".running").open("a") as file:
            if not _lock(file, STOP_SECONDS):
                raise Refusal(f"A FLARE process still runs in {self.home.path}: end it.")


@contextmanager
def sole_use(home: Home) -> Iterator[None]:
    _check_flare_version()
    with home.path.with_suffix(".lock").open("a") as file:
        if not _lock(file, seconds=2):
            raise Refusal(
                f"Another Crossward command is using {home.path.parents[1]}: stop it, or wait."
            )
        yield


def _lock(file: IO[str], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
        else:
            return True
    return False


def _check_flare_version() -> None:
    try:
        version = metadata.version("nvflare")
    except metadata.PackageNotFoundError:
        version = "none"
    if not version.startswith("2.9."):
        raise Refusal(
            f"The extra `consortium` needs NVIDIA FLARE 2.9 (found: {version}). In Crossward's "
            "environment, run pip install 'cryptography>=43' 'nvflare>=2.9,<2.10'"
        )
