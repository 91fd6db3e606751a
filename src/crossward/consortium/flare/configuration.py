"""FLARE's configuration files. Each party writes its own, afresh at every start."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from crossward.consortium.flare.certificates import ADMIN_NAME, ADMIN_ROLE, SERVER_NAME
from crossward.consortium.flare.home import Home, write_private

PACKAGE = "crossward.consortium.flare"
CONTROLLER = f"{PACKAGE}.relays.RelayController"
EXECUTOR = f"{PACKAGE}.relays.RelayExecutor"
PROJECT = "crossward"
# TLS on Python's own sockets, which the guard sees; gRPC's would bypass it.
SCHEME = "stcp"

SITE_JOB = {
    "format_version": 2,
    "executors": [{"tasks": ["relay"], "executor": {"path": EXECUTOR, "args": {}}}],
}
SERVER_JOB = {
    "format_version": 2,
    # Messages travel by long polling, so FLARE's own polling for tasks only has to stay alive.
    "server": {"task_request_interval": 5},
    "workflows": [{"id": "relay", "path": CONTROLLER, "args": {}}],
}

_RIGHTS = {
    "format_version": "1.0",
    "permissions": {
        ADMIN_ROLE: {
            **dict.fromkeys(["submit_job", "manage_job", "view"], "any"),
            **dict.fromkeys(["byoc", "shell_commands", "operate", "download_job"], "none"),
        }
    },
}
# Everything goes to the process's output, which `processes.spawn` sends to one file.
_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(process)d %(name)s: %(message)s"}},
    "handlers": {"output": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"level": "INFO", "handlers": ["output"]},
}
# FLARE's own messages are small; by default it would set aside 4 GiB for one.
_STREAMING = {"streaming_max_blob_size": 4 << 20}
_LAUNCHER = {"id": "process_launcher", "path": f"{PACKAGE}.job_launcher.GuardedJobLauncher"}
_STORAGE = "nvflare.app_common.storages.filesystem_storage.FilesystemStorage"


def configure_site(home: Home) -> None:
    server = {"name": PROJECT, "service": _service(home), "identity": SERVER_NAME}
    resource_manager = {
        "id": "resource_manager",
        "path": "nvflare.app_common.resource_managers.list_resource_manager.ListResourceManager",
        "args": {"resources": {}},
    }
    locks = {"id": "locks", "path": f"{PACKAGE}.locks.SiteLocks"}
    kit = {"format_version": 2, "servers": [server], "client": _credentials("client")}
    resources = {
        **_allowing_only(EXECUTOR),
        "allow_log_streaming": False,
        "components": [locks, resource_manager, _LAUNCHER],
    }
    home.write("startup/fed_client.json", json.dumps(kit, indent=2))
    _write_local(home, resources)


def configure_server(home: Home) -> None:
    server = {"name": PROJECT, "service": _service(home), **_credentials("server")}
    scheduler = {
        "id": "job_scheduler",
        "path": "nvflare.app_common.job_schedulers.job_scheduler.DefaultJobScheduler",
        # The dispatcher submits another job if one cannot start, so none may wait in the queue.
        "args": {"max_jobs": 1000, "max_schedule_count": 1},
    }
    manager = {
        "id": "job_manager",
        "path": "nvflare.apis.impl.job_def_manager.SimpleJobDefManager",
        # Relative to the workspace: FLARE would expand braces in a folder's name.
        "args": {"uri_root": "/proc/self/cwd/jobs", "job_store_id": "job_store"},
    }
    snapshots = {"path": _STORAGE, "args": {"root_dir": "/proc/self/cwd/snapshots"}}
    persistor = "nvflare.app_common.state_persistors.storage_state_persistor.StorageStatePersistor"
    resources = {
        **_allowing_only(CONTROLLER),
        "snapshot_persistor": {"path": persistor, "args": {"uri_root": "/", "storage": snapshots}},
        "components": [scheduler, manager, {"id": "job_store", "path": _STORAGE}, _LAUNCHER],
    }
    kit = {"format_version": 2, "servers": [server]}
    home.write("startup/fed_server.json", json.dumps(kit, indent=2))
    _write_local(home, resources)


def configure_admin(home: Home) -> None:
    admin = {
        "project_name": PROJECT,
        "username": ADMIN_NAME,
        "server_identity": SERVER_NAME,
        "scheme": SCHEME,
        "host": home.address.host,
        "port": home.address.port,
        "connection_security": "mtls",
        "with_file_transfer": True,
        "upload_dir": "transfer",
        "download_dir": "transfer",
        "client_key": "client.key",
        "client_cert": "client.crt",
        "ca_cert": "rootCA.pem",
    }
    home.write("startup/fed_admin.json", json.dumps({"format_version": 1, "admin": admin}))
    for name in ("local", "transfer"):
        (home.path / name).mkdir(exist_ok=True)


def write_job(
    folder: Path,
    sites: Sequence[str],
    server_job: dict[str, Any] = SERVER_JOB,
    site_job: dict[str, Any] = SITE_JOB,
) -> None:
    meta = {"name": PROJECT, "min_clients": 1, "deploy_map": {"app": ["server", *sites]}}
    write_private(folder / "meta.json", json.dumps(meta))
    write_private(folder / "app/config/config_fed_server.json", json.dumps(server_job))
    write_private(folder / "app/config/config_fed_client.json", json.dumps(site_job))


def _service(home: Home) -> dict[str, str]:
    return {"target": str(home.address), "scheme": SCHEME}


def _credentials(stem: str) -> dict[str, str]:
    return {
        "ssl_private_key": f"{stem}.key",
        "ssl_cert": f"{stem}.crt",
        "ssl_root_cert": "rootCA.pem",
        "connection_security": "mtls",
    }


def _allowing_only(class_path: str) -> dict[str, Any]:
    return {
        "format_version": 2,
        "class_list_enforcement_mode": "enforce",
        "class_allow_list": [class_path],
    }


def _write_local(home: Home, resources: dict[str, Any]) -> None:
    home.write("local/resources.json", json.dumps(resources, indent=2))
    home.write("local/authorization.json", json.dumps(_RIGHTS, indent=2))
    home.write("local/comm_config.json", json.dumps(_STREAMING))
    home.write("local/log_config.json", json.dumps(_LOGGING, indent=2))
