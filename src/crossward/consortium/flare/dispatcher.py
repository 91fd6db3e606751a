"""The coordinator's admin session: it submits a job for the sites that are there without one.

A site cannot join a job that has started, so a late or restarted one gets a job of its own, and
the other sites are not disturbed. On any error this process ends, and the link starts another.
"""

import os
import shutil
import time
import traceback
from typing import Any

from nvflare.fuel.flare_api.api_spec import NoConnection
from nvflare.fuel.flare_api.flare_api import new_secure_session

from crossward.consortium.flare import wire
from crossward.consortium.flare.certificates import ADMIN_NAME
from crossward.consortium.flare.configuration import write_job
from crossward.consortium.flare.home import Home

LOGIN_SECONDS = 60.0
JOB_START_SECONDS = 60.0
# Each failed job leaves files on both sides, so do not make them in a rush.
RETRY_SECONDS = 10.0


def dispatch(admin: Home) -> None:
    server = Home(admin.path.with_name("server"))
    session = new_secure_session(ADMIN_NAME, str(admin.path), timeout=LOGIN_SECONDS)
    last_job: dict[str, tuple[str, float]] = {}
    while True:
        silent = wire.ask(server, "", b"").decode().split()
        due = [
            site for site in silent if site not in last_job or _settled(session, *last_job[site])
        ]
        if sites := _connected_without_a_job(session, due):
            folder = admin.path / "transfer" / "relay"
            shutil.rmtree(folder, ignore_errors=True)
            write_job(folder, sites)
            last_job |= dict.fromkeys(sites, (session.submit_job(str(folder)), time.monotonic()))
        time.sleep(1)


def _settled(session: Any, job: str, submitted: float) -> bool:
    age = time.monotonic() - submitted
    if RETRY_SECONDS < age < JOB_START_SECONDS:
        return session.get_job_meta(job)["status"] not in ("SUBMITTED", "DISPATCHED")
    return age >= JOB_START_SECONDS


def _connected_without_a_job(session: Any, sites: list[str]) -> list[str]:
    if not sites:
        return []
    registered = [each.name for each in session.get_connected_client_list() if each.name in sites]
    return [site for site in registered if _has_no_job(session, site)]


def _has_no_job(session: Any, site: str) -> bool:
    # One site at a time: a question to several fails whole when one's link has gone dead.
    try:
        statuses = session.get_client_job_status([site]) or []
    except NoConnection:
        return False
    return any(status.get("status") == "no_jobs" for status in statuses)


if __name__ == "__main__":
    try:
        dispatch(Home.of_this_process())
    except Exception:
        traceback.print_exc()
    # FLARE's threads would keep the process alive.
    os._exit(1)
