"""A round trip with real processes, in which nothing touches an address but 127.0.0.1."""

import re
import shutil
import socket
import subprocess
import sys

import pytest
from consortium.flare_parties import PATIENCE, enrol, flare_processes, launcher

needs_strace = pytest.mark.skipif(not shutil.which("strace"), reason="strace is not installed")
SITES = ["north", "south"]
CONNECT = "import socket, sys; socket.socket().connect(('127.0.0.2', int(sys.argv[1])))"


def traced_to(trace):
    calls = "trace=bind,connect,sendto,sendmsg,sendmmsg,execve"
    return ["strace", "-f", "--seccomp-bpf", "-qq", "-s", "200", "-e", calls, "-o", str(trace)]


def addresses_in(trace):
    return set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace.read_text()))


@pytest.fixture
def other_address():
    """The port of our own listener on a second loopback address, which stands for the outside."""
    with socket.create_server(("127.0.0.2", 0)) as listener:
        yield str(listener.getsockname()[1])


def test_a_round_trip_stays_on_loopback_and_leaves_no_process(tmp_path):
    root = tmp_path / ("a folder with spaces, {braces} and a long name" + "." * 60)
    enrol(root, SITES)
    traces = {name: tmp_path / f"{name}.trace" for name in ["coordinator", *SITES]}
    under = {name: traced_to(traces[name]) if shutil.which("strace") else () for name in traces}
    with launcher() as start:
        parties = [start("site", root / name, under=under[name]) for name in SITES]
        folder = root / "coordinator"
        parties.append(start("coordinator", folder, "last", *SITES, under=under["coordinator"]))
        assert [party.wait(PATIENCE) for party in parties] == [0, 0, 0]
    assert flare_processes(root) == []
    if not shutil.which("strace"):
        pytest.skip("the round trip worked, but only strace can check its addresses")
    for trace in traces.values():
        assert re.search(r"(worker|runner)_process", trace.read_text()), "the job was not traced"
        assert addresses_in(trace) == {"127.0.0.1"}


@needs_strace
def test_the_trace_would_show_another_address(tmp_path, other_address):
    command = [*traced_to(tmp_path / "trace"), sys.executable, "-c", CONNECT, other_address]
    subprocess.run(command, check=True, timeout=60)
    assert addresses_in(tmp_path / "trace") == {"127.0.0.2"}


@pytest.mark.parametrize(("host", "refused"), [("127.0.0.1", True), ("127.0.0.2", False)])
def test_the_guard_allows_only_the_address_given(other_address, host, refused):
    guard = f"from crossward.consortium.flare.guard import confine_to; confine_to({host!r})"
    command = [sys.executable, "-c", f"{guard}; {CONNECT}", other_address]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert ("Crossward refused socket.connect" in result.stderr) is refused
    assert bool(result.returncode) is refused


def test_a_server_that_asks_for_every_interface_gets_only_the_address_given():
    script = """
from types import SimpleNamespace
from crossward.consortium.flare import guard
guard.confine_to("127.0.0.2")
guard._correct_flare("127.0.0.2")
from nvflare.fuel.f3.drivers import net_utils, tcp_driver
connector = SimpleNamespace(params=net_utils.parse_url("tcp://0:0"))
print(tcp_driver.TcpStreamServer(None, connector).socket.getsockname()[0])
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=60)
    assert output.strip() == "127.0.0.2"
