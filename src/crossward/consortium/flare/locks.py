"""What a site's FLARE processes refuse, whatever the coordinator's server asks.

FLARE checks a site's authorization file only when the server says so, so the commands that a job
does not need are taken out altogether.
"""

import io
import json
import os
import re
import threading
import time
import zipfile
from typing import Any

from nvflare.apis.event_type import EventType
from nvflare.apis.fl_component import FLComponent
from nvflare.apis.fl_context import FLContext
from nvflare.private.admin_defs import Message, error_reply
from nvflare.private.defs import RequestHeader, TrainingTopic
from nvflare.private.fed.client import (
    admin_commands,
    fed_client_base,
    scheduler_cmds,
    training_cmds,
)
from nvflare.private.fed.client.admin import RequestProcessor
from nvflare.private.fed.client.client_req_processors import ClientRequestProcessors

from crossward.consortium.flare.configuration import SITE_JOB
from crossward.consortium.flare.guard import replace

_SITE_JOB_FILE = "config/config_fed_client.json"
_JOB_FILES = {
    _SITE_JOB_FILE,
    "config/",
    "config/config_fed_server.json",
    *(
        folder + signature
        for folder in ("", "config/")
        for signature in (".__nvfl_sig.json", ".__nvfl_submitter.crt")
    ),
}
_MOST_JOB_BYTES = 1 << 16


def is_the_relay_job(archive: bytes) -> bool:
    """Whether this is our one job and no more, judged before anything is unpacked."""
    try:
        with zipfile.ZipFile(io.BytesIO(archive)) as job:
            return (
                set(job.namelist()) <= _JOB_FILES
                and sum(entry.file_size for entry in job.infolist()) <= _MOST_JOB_BYTES
                and json.loads(job.read(_SITE_JOB_FILE)) == SITE_JOB
            )
    except (zipfile.BadZipFile, KeyError, ValueError):
        return False


class _Checked(RequestProcessor):  # type: ignore[misc]
    """Lets a request about a job through only if the site has no objection."""

    def __init__(self, processor: RequestProcessor) -> None:
        self._processor = processor

    def get_topics(self) -> list[str]:
        return self._processor.get_topics()

    def process(self, req: Message, app_ctx: Any) -> Message:
        if objection := _objection(req, app_ctx):
            print(f"This site refused a job: {objection}")
            return error_reply(f"the site refused: {objection}")
        return self._processor.process(req, app_ctx)


def _objection(request: Message, engine: Any) -> str | None:
    job = request.get_header(RequestHeader.JOB_ID)
    # The id names a folder that FLARE deletes and fills.
    if not re.fullmatch(r"[0-9a-f-]{36}", str(job)):
        return "its id is not a UUID"
    if request.topic == TrainingTopic.DEPLOY and not is_the_relay_job(request.body):
        return "it is not Crossward's relay job"
    if request.topic != TrainingTopic.ABORT and engine.get_all_job_ids():
        return "another job is running"
    return None


class _NoNetAgent:
    """FLARE's would report settings and processes, run load tests and move to another server."""

    def __init__(self, _cell: object) -> None:
        pass

    def close(self) -> None:
        pass


class SiteLocks(FLComponent):  # type: ignore[misc]
    """Built from the site's own resources file in each process, before it connects."""

    def __init__(self) -> None:
        super().__init__()
        ClientRequestProcessors.request_processors[:] = [
            training_cmds.ClientStatusProcessor(),
            training_cmds.NotifyJobStatusProcessor(),
            scheduler_cmds.CheckResourceProcessor(),
            scheduler_cmds.CancelResourceProcessor(),
            _Checked(training_cmds.DeployProcessor()),
            _Checked(scheduler_cmds.StartJobProcessor()),
            _Checked(training_cmds.AbortAppProcessor()),
        ]
        admin_commands.AdminCommands.commands[:] = [
            admin_commands.CheckStatusCommand(),
            admin_commands.AbortCommand(),
            admin_commands.ByeCommand(),
        ]
        replace(fed_client_base, "NetAgent", _NoNetAgent)

    def handle_event(self, event_type: str, fl_ctx: FLContext) -> None:
        if event_type == EventType.SYSTEM_START:
            cell = fl_ctx.get_engine().get_cell()
            threading.Thread(target=_exit_when_cut_off, args=(cell,), daemon=True).start()


def _exit_when_cut_off(cell: Any) -> None:
    """A client that reconnects never rejoins its job, so make way for a new one."""
    while cell.is_cell_connected("server"):
        time.sleep(0.2)
    print("The connection to the coordinator was lost.")
    os._exit(1)
