"""Time a round through Crossward's link, and through a plain FLARE job with default polling.

    python benchmarks/rounds.py [--sites 3] [--rounds 7]

Both run on loopback, with the same certificates, address guard and bytes. Crossward's sites
also turn their values into fixed point and mask them; the plain job's only send them.
"""

import argparse
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

from nvflare.apis.controller_spec import ClientTask, Task
from nvflare.apis.executor import Executor
from nvflare.apis.fl_context import FLContext
from nvflare.apis.impl.controller import Controller
from nvflare.apis.shareable import Shareable
from nvflare.apis.signal import Signal
from nvflare.fuel.flare_api.flare_api import new_secure_session

from crossward.consortium.flare import configuration, enrolment
from crossward.consortium.flare.certificates import ADMIN_NAME
from crossward.consortium.flare.home import Home, write_private
from crossward.consortium.flare.link import coordinator_link, serve
from crossward.consortium.flare.processes import Supervised, server_command, site_command

VALUES = {"near-empty": 10, "2.2M values": 2_200_000}
DEADLINE = 600
Times = dict[str, list[float]]


def masking(site: str, sites: Sequence[str]) -> Callable[[bytes], bytes]:
    """A site's work: four bytes a value come down, and eight go up."""
    # Imported here, so that FLARE's own processes do not load torch with this file.
    import torch

    from crossward.consortium.fixed_point import to_words
    from crossward.consortium.masks import Masks, public_key
    from crossward.consortium.messages import digest

    keys = {name: digest(name.encode()).hex() for name in sites}
    masks = Masks(keys[site], [public_key(key) for key in keys.values()])

    def reply_to(message: bytes) -> bytes:
        _, words = to_words(torch.full((len(message) // 4,), 0.5, dtype=torch.float64), len(sites))
        return masks.apply(words, digest(message)).tobytes()

    return reply_to


def time_rounds(exchange: Callable[[bytes], Sequence[bytes]], sites: int, rounds: int) -> Times:
    times: Times = {}
    for case, values in VALUES.items():
        message, times[case] = os.urandom(4 * values), []
        for _ in range(rounds + 1):
            start = time.perf_counter()
            replies = exchange(message)
            times[case].append(time.perf_counter() - start)
            if sum(len(reply) >= 8 * values for reply in replies) != sites:
                raise RuntimeError("a site's reply is missing or short")
        del times[case][0]  # The first round waits for the sites to start.
    return times


def enrol(root: Path, sites: Sequence[str]) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    fingerprint = enrolment.create_authority(root, "localhost", port)
    for site in sites:
        grant = enrolment.sign_request(root, site, enrolment.request_certificate(root / site, site))
        enrolment.install_certificate(root / site, grant, fingerprint)


def time_link(root: Path, sites: Sequence[str], rounds: int) -> Times:
    with ExitStack() as stack:
        for site in sites:
            code = "import sys, rounds; rounds.run_site(*sys.argv[1:])"
            process = subprocess.Popen([sys.executable, "-c", code, root / site, *sites])
            stack.enter_context(process)
            stack.callback(process.kill)
        link = stack.enter_context(coordinator_link(root, sites))

        def exchange(message: bytes) -> list[bytes]:
            return list(link.exchange(dict.fromkeys(sites, message), DEADLINE).values())

        return time_rounds(exchange, len(sites), rounds)


def run_site(folder: str, *sites: str) -> None:
    reply_to = masking(Path(folder).name, sites)
    serve(Path(folder), lambda message: (reply_to(message), False), DEADLINE)


class PlainController(Controller):
    def __init__(self, rounds: int) -> None:
        super().__init__()
        self._rounds = rounds

    def start_controller(self, fl_ctx: FLContext) -> None:
        pass

    def stop_controller(self, fl_ctx: FLContext) -> None:
        pass

    def control_flow(self, abort_signal: Signal, fl_ctx: FLContext) -> None:
        sites = len(fl_ctx.get_engine().get_clients())

        def exchange(message: bytes) -> list[bytes]:
            replies = []

            def keep(client_task: ClientTask, fl_ctx: FLContext) -> None:
                replies.append(client_task.result["bytes"])

            data = Shareable({"bytes": message})
            task = Task("round", data, timeout=DEADLINE, result_received_cb=keep)
            self.broadcast_and_wait(task, fl_ctx, min_responses=sites, abort_signal=abort_signal)
            return replies

        times = time_rounds(exchange, sites, self._rounds)
        write_private(Home.of_this_process().path / "times.json", json.dumps(times))


class PlainExecutor(Executor):
    def execute(
        self, task_name: str, shareable: Shareable, fl_ctx: FLContext, abort_signal: Signal
    ) -> Shareable:
        return Shareable({"bytes": shareable["bytes"] * 2})


def submit_plain_job(sites: Sequence[str], rounds: int) -> None:
    home = Home.of_this_process()
    session = new_secure_session(ADMIN_NAME, str(home.path), timeout=DEADLINE)
    deadline = time.monotonic() + DEADLINE
    while len(session.get_connected_client_list()) < len(sites) and time.monotonic() < deadline:
        time.sleep(1)
    time.sleep(2)  # A client registers a moment before it can take a job.
    workflow = {"id": "plain", "path": "rounds.PlainController", "args": {"rounds": rounds}}
    executor = {"tasks": ["round"], "executor": {"path": "rounds.PlainExecutor"}}
    configuration.write_job(
        home.path / "plain",
        sites,
        {"format_version": 2, "workflows": [workflow]},
        {"format_version": 2, "executors": [executor]},
    )
    session.submit_job(str(home.path / "plain"))


def allow_plain_job(home: Home) -> Home:
    resources = json.loads((home.local / "resources.json").read_text())
    resources["class_allow_list"] = ["rounds.PlainController", "rounds.PlainExecutor"]
    resources["components"] = [each for each in resources["components"] if each["id"] != "locks"]
    home.write("local/resources.json", json.dumps(resources))
    (home.local / "comm_config.json").unlink()
    return home


def time_plain_job(root: Path, sites: Sequence[str], rounds: int) -> Times:
    server = allow_plain_job(Home.of(root, "server"))
    submit = ["rounds", "--submit", f"--sites={len(sites)}", f"--rounds={rounds}"]
    parties = [
        Supervised(server, server_command(server)),
        Supervised(Home.of(root, "admin"), submit),
    ]
    for site in sites:
        home = allow_plain_job(Home.of(root / site, "site"))
        parties.append(Supervised(home, site_command(home, site)))
    with ExitStack() as stack:
        for party in parties:
            party.start()
            stack.callback(party.stop)
        deadline = time.monotonic() + DEADLINE
        while not (server.path / "times.json").exists():
            if time.monotonic() > deadline:
                raise TimeoutError(server.log.read_text()[-4000:])
            time.sleep(0.5)
        return json.loads((server.path / "times.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--submit", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    sites = [f"site-{number}" for number in range(options.sites)]
    if options.submit:
        submit_plain_job(sites, options.rounds)
        os._exit(0)
    # The child processes import this file.
    paths = [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    with tempfile.TemporaryDirectory() as folder:
        for name in ("link", "plain"):
            enrol(Path(folder, name), sites)
        link = time_link(Path(folder, "link"), sites, options.rounds)
        plain = time_plain_job(Path(folder, "plain"), sites, options.rounds)
    print(f"{len(sites)} sites; median (least to most) seconds over {options.rounds} rounds")
    for case in VALUES:
        ratio = statistics.median(plain[case]) / statistics.median(link[case])
        print(f"{case}: link {_spread(link[case])}, plain {_spread(plain[case])}, {ratio:.1f}x")


def _spread(times: Sequence[float]) -> str:
    return f"{statistics.median(times):.3f} ({min(times):.3f} to {max(times):.3f})"


if __name__ == "__main__":
    main()
