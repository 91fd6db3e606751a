"""The report in a real browser."""

import json
import os
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from helpers import COLUMNS, clinic

import crossward

NAMES = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)
FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # The browser's own services ask for hosts despite the flags above. None may resolve.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")


def visit(page, folder):
    """The page as rendered, its console messages, and the URLs that it asked for."""
    log = folder / "network.json"
    command = [CHROMIUM, *FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)]
    command += [f"--user-data-dir={folder / 'profile'}", f"--log-net-log={log}"]
    command += ["--enable-logging=stderr", "--dump-dom", page.as_uri()]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    events = [event.get("params", {}) for event in json.loads(log.read_text())["events"]]
    # A request from a file has the opaque initiator "null"; the browser's own have none.
    requests = {
        event["url"]
        for event in events
        if event.get("initiator", "not an origin") != "not an origin"
        or "file://" in event.get("network_isolation_key", "")
    }
    return run.stdout, re.findall(r":CONSOLE.*", run.stderr), requests


class NotFound(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(404)


@pytest.fixture
def loopback_url():
    with HTTPServer(("127.0.0.1", 0), NotFound) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/pixel.png"
        server.shutdown()


def test_a_real_report_opens_with_no_error_and_no_request(tmp_path):
    settings = {"rounds": 3, "learning_rate": 0.03, "weight_decay": 0.01, "audit_runs": 4}
    crossward.study(clinic(), **COLUMNS, schemes="alone,fedavg", out=tmp_path / "out", **settings)
    page, console, requests = visit(tmp_path / "out" / "report.html", tmp_path)
    assert "<h2>Recommendation</h2>" in page
    assert "<h3>ROC curves</h3>" in page
    assert console == []
    assert requests == set()


def test_a_page_that_errs_or_makes_a_request_is_caught(tmp_path, loopback_url):
    page = tmp_path / "page.html"
    page.write_text(f'<img src="{loopback_url}"><script>missing()</script>')
    _, console, requests = visit(page, tmp_path)
    assert requests == {loopback_url}
    assert any("missing is not defined" in message for message in console)


def test_a_request_that_the_pages_policy_blocks_is_caught(tmp_path, loopback_url):
    page = tmp_path / "page.html"
    policy = '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'">'
    page.write_text(f'{policy}<img src="{loopback_url}">')
    assert any(loopback_url in message for message in visit(page, tmp_path)[1])
