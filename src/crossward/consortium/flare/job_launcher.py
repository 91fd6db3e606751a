"""Starts FLARE's job processes under the same guard as their parent."""

from typing import Any

from nvflare.apis.fl_constant import FLContextKey
from nvflare.apis.fl_context import FLContext
from nvflare.apis.job_launcher_spec import JobProcessArgs
from nvflare.app_common.job_launcher.process_launcher import ProcessHandle, ProcessJobLauncher
from nvflare.utils import job_launcher_utils

from crossward.consortium.flare.home import Home
from crossward.consortium.flare.processes import spawn


class GuardedJobLauncher(ProcessJobLauncher):  # type: ignore[misc]
    def launch_job(self, job_meta: dict[str, Any], fl_ctx: FLContext) -> ProcessHandle:
        arguments = fl_ctx.get_prop(FLContextKey.JOB_PROCESS_ARGS)
        if JobProcessArgs.CLIENT_NAME in arguments:
            names = job_launcher_utils.get_client_job_args(False, False)
        else:
            names = job_launcher_utils.get_server_job_args(False, False)
        # A list, where FLARE splits one string: a folder's name may have spaces.
        command = [arguments[JobProcessArgs.EXE_MODULE][1]]
        command += [str(part) for name in names for part in arguments.get(name, ())]
        command += ["--set", *arguments[JobProcessArgs.OPTIONS][1].split()]
        credentials = job_launcher_utils.get_credential_env(arguments)
        return ProcessHandle(process=spawn(Home.of_this_process(), command, credentials))

    def get_command(self, job_meta: dict[str, Any], fl_ctx: FLContext) -> str:
        raise NotImplementedError("launch_job builds the command")
