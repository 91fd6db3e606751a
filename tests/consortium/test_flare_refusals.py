"""What a running site and server refuse. One start of FLARE serves every check."""

import json
import os
import shutil
import socket
import ssl
from pathlib import Path
from types import SimpleNamespace

import pytest
from consortium.flare_parties import PATIENCE, enrol, launcher

from crossward.consortium.flare import configuration
from crossward.consortium.flare.home import Home
from crossward.consortium.flare.link import coordinator_link
from crossward.consortium.flare.processes import spawn
from crossward.consortium.flare.wire import PIECE_BYTES
from crossward.errors import Refusal

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    root = tmp_path_factory.mktemp("flare")
    port = enrol(root, ["north", "away", "uninvited"])
    with pytest.MonkeyPatch.context() as patch, launcher() as start:
        # This server lets its admin do anything, so each refusal below is the site's own.
        patch.setitem(configuration._RIGHTS, "permissions", {"project_admin": "any"})
        start("site", root / "north")
        start("site", root / "uninvited")
        with coordinator_link(root / "coordinator", ["north", "away"]) as link:
            assert link.exchange({"north": b"hello"}, PATIENCE) == {"north": b"north:hello"}
            yield SimpleNamespace(root=root, port=port, link=link)


@pytest.fixture(scope="module")
def answers(running):
    home = Home(running.root / "second" / "admin")
    shutil.copytree(Home.of(running.root / "coordinator", "admin").startup, home.startup)
    configuration.configure_admin(home)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        admin = spawn(home, ["flare_admin", "north"])
    try:
        admin.wait(PATIENCE)
    finally:
        admin.kill()
    assert (home.path / "answers.json").exists(), home.log.read_text()
    return json.loads((home.path / "answers.json").read_text())


@pytest.mark.parametrize("size", [0, PIECE_BYTES - 6, PIECE_BYTES, 3 * PIECE_BYTES + 1])
def test_messages_of_any_size_arrive_whole(running, size):
    message = os.urandom(size)
    assert running.link.exchange({"north": message}, PATIENCE) == {"north": b"north:" + message}


def test_a_missing_site_is_absent_from_the_replies(running):
    assert running.link.exchange({"north": b"a", "away": b"b"}, 5) == {"north": b"north:a"}


def test_a_second_coordinator_in_the_folder_is_refused(running):
    second = coordinator_link(running.root / "coordinator", ["north"])
    with pytest.raises(Refusal, match="Another Crossward command"), second:
        pass


def test_the_site_answers_what_a_job_needs(answers):
    assert "'status': 'started'" in answers["status"]


@pytest.mark.parametrize("command", ["shell", "system", "environment"])
def test_the_site_refuses_other_commands(running, answers, command):
    assert "invalid_request" in answers[command]


@pytest.mark.parametrize("job", ["code", "class"])
def test_the_site_refuses_any_other_job(running, answers, job):
    assert "the site refused: it is not Crossward's relay job" in answers[job]
    assert not list((running.root / "north").rglob("extra.py"))
    assert running.link.exchange({"north": b"still"}, PATIENCE) == {"north": b"north:still"}


def test_an_enrolled_site_outside_the_study_gets_no_job(running, answers):
    home = Home.of(running.root / "uninvited", "site")
    assert "Successfully registered" in home.log.read_text()
    assert not list(home.path.rglob("config_fed_client.json"))


def is_admitted(running, kit):
    context = ssl.create_default_context(cafile=next(running.root.rglob("root.crt")))
    if kit:
        context.load_cert_chain(kit / "client.crt", kit / "client.key")
    with (
        socket.create_connection(("127.0.0.1", running.port), timeout=20) as plain,
        context.wrap_socket(plain, server_hostname="coordinator.crossward") as connection,
    ):
        connection.settimeout(3)
        try:
            return bool(connection.recv(1))
        except TimeoutError:
            return True  # The server is waiting for us to speak.
        except OSError:
            return False


def test_only_the_coordinators_certificates_are_admitted(running, tmp_path):
    enrol(tmp_path, ["away"])
    assert not is_admitted(running, Home.of(tmp_path / "away", "site").startup)
    assert not is_admitted(running, None)
    assert is_admitted(running, Home.of(running.root / "away", "site").startup)


def test_a_silent_connection_keeps_no_site_out(running):
    with socket.create_connection(("127.0.0.1", running.port)):
        assert is_admitted(running, Home.of(running.root / "away", "site").startup)
