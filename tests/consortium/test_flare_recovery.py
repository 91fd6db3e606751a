"""Exchanges that outlive a late site, a killed site, a cut link and a killed coordinator."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from consortium.flare_cable import Cable
from consortium.flare_parties import PATIENCE, enrol, flare_processes, launcher, wait_for

from crossward.consortium.flare.home import Address, Home
from crossward.consortium.flare.link import coordinator_link, serve
from crossward.consortium.flare.serving import NEXT_ANSWER_SECONDS

pytestmark = pytest.mark.slow
SITES = ["north", "south"]


def echoes(message):
    return {site: site.encode() + b":" + message for site in SITES}


def wait_until_held(root, message):
    wait_for(lambda: all((root / site / f"{message}.began").exists() for site in SITES))


def release(root, message):
    for site in SITES:
        (root / site / f"{message}.go").touch()


def test_an_exchange_outlives_each_failure_at_a_site(tmp_path):
    port = enrol(tmp_path, SITES)
    with (
        closing(Cable(port)) as cable,
        launcher() as start,
        coordinator_link(tmp_path / "coordinator", SITES) as link,
        ThreadPoolExecutor(1) as pool,
    ):

        def begin(message):
            return pool.submit(link.exchange, dict.fromkeys(SITES, message), PATIENCE)

        Home.of(tmp_path / "south", "site").set_address(Address("127.0.0.1", cable.port))
        north = start("site", tmp_path / "north")
        exchange = begin(b"hold-late")
        wait_for((tmp_path / "north" / "hold-late.began").exists)
        south = start("site", tmp_path / "south")
        release(tmp_path, "hold-late")
        assert exchange.result() == echoes(b"hold-late")

        exchange = begin(b"hold-kill")
        wait_until_held(tmp_path, "hold-kill")
        assert len(flare_processes(tmp_path / "north")) == 2
        north.kill()
        wait_for(lambda: not flare_processes(tmp_path / "north"), seconds=20)
        north = start("site", tmp_path / "north")
        release(tmp_path, "hold-kill")
        assert exchange.result() == echoes(b"hold-kill")

        exchange = begin(b"hold-cut")
        wait_until_held(tmp_path, "hold-cut")
        cable.cut()
        release(tmp_path, "hold-cut")
        wait_for(lambda: cable.turned_away > 2)
        assert not exchange.done()
        cable.restore()
        assert exchange.result() == echoes(b"hold-cut")

        # One site's link dies unnoticed, which must not keep the other from coming back.
        assert begin(b"settled").result() == echoes(b"settled")
        cable.go_dead()
        north.kill()
        north = start("site", tmp_path / "north")
        assert link.exchange({"north": b"back"}, NEXT_ANSWER_SECONDS) == {"north": b"north:back"}
        assert begin(b"unnoticed").result() == echoes(b"unnoticed")

        exchange = begin(b"hold-long")
        wait_until_held(tmp_path, "hold-long")
        before = flare_processes(tmp_path / "north")
        time.sleep(NEXT_ANSWER_SECONDS + 5)
        release(tmp_path, "hold-long")
        assert exchange.result() == echoes(b"hold-long")
        assert flare_processes(tmp_path / "north") == before

        assert begin(b"last").result() == echoes(b"last")
        assert [north.wait(60), south.wait(60)] == [0, 0]
    assert flare_processes(tmp_path) == []


def test_sites_outlive_the_coordinator_and_it_outlives_its_own_processes(tmp_path):
    enrol(tmp_path, SITES)
    folder = tmp_path / "coordinator"
    with launcher() as start:
        sites = [start("site", tmp_path / site) for site in SITES]
        coordinator = start("coordinator", folder, "hold", *SITES)
        wait_until_held(tmp_path, "hold")
        orphans = set(flare_processes(folder))
        assert len(orphans) >= 3
        coordinator.kill()
        with coordinator_link(folder, SITES) as link:
            assert not orphans & set(flare_processes(folder))
            release(tmp_path, "hold")
            assert link.exchange(dict.fromkeys(SITES, b"hold"), PATIENCE) == echoes(b"hold")

            for module in (b"runner_process", b"server_train"):
                for process in flare_processes(folder):
                    if module in Path(f"/proc/{process}/cmdline").read_bytes():
                        os.kill(process, signal.SIGKILL)
                assert link.exchange(dict.fromkeys(SITES, module), PATIENCE) == echoes(module)
            assert link.exchange(dict.fromkeys(SITES, b"last"), PATIENCE) == echoes(b"last")
        assert [site.wait(60) for site in sites] == [0, 0]
    assert flare_processes(tmp_path) == []


def test_a_site_with_no_coordinator_gives_up(tmp_path):
    enrol(tmp_path, ["north"])
    assert serve(tmp_path / "north", lambda message: (message, True), patience=3) is False
    assert flare_processes(tmp_path) == []
