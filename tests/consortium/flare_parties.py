"""A coordinator or a site as a process of its own, and the means to enrol and watch them."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from crossward.consortium.flare import enrolment
from crossward.consortium.flare.link import coordinator_link, serve

PATIENCE = 300


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def grant_for(root, name):
    request = enrolment.request_certificate(root / name, name)
    return json.loads(json.dumps(enrolment.sign_request(root / "coordinator", name, request)))


def enrol(root, names):
    """Set up `root/coordinator` and a folder for each site; return the server's port."""
    port = free_port()
    fingerprint = enrolment.create_authority(root / "coordinator", "localhost", port)
    for name in names:
        enrolment.install_certificate(root / name, grant_for(root, name), fingerprint)
    return port


@contextmanager
def launcher():
    """Yield a function that starts a party; whatever it started is killed on the way out."""
    started = []

    def start(*arguments, under=()):
        command = [*under, sys.executable, __file__, *map(str, arguments)]
        started.append(subprocess.Popen(command, start_new_session=True))
        return started[-1]

    try:
        yield start
    finally:
        for process in started:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def wait_for(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)


def flare_processes(folder):
    """The ids of the processes that work inside this folder, as FLARE's do."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").readlink().is_relative_to(folder.resolve()):
                found.append(int(process.name))
        except OSError:
            continue
    return found


def _site(folder):
    def handler(message):
        if message.startswith(b"hold"):
            # Stay mid-exchange until the test has done its damage.
            (folder / f"{message.decode()}.began").touch()
            wait_for((folder / f"{message.decode()}.go").exists)
        return folder.name.encode() + b":" + message, message == b"last"

    return 0 if serve(folder, handler, PATIENCE) else 1


def _coordinator(folder, message, *sites):
    with coordinator_link(folder, sites) as link:
        replies = link.exchange(dict.fromkeys(sites, message.encode()), PATIENCE)
    expected = {site: f"{site}:{message}".encode() for site in sites}
    return 0 if replies == expected else 1


if __name__ == "__main__":
    role, folder, *rest = sys.argv[1:]
    sys.exit({"site": _site, "coordinator": _coordinator}[role](Path(folder), *rest))
