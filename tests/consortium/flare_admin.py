"""An admin who asks a site for more than the relay job. Run under the guard, by the tests."""

import json
import os
import sys
import time
import traceback

from nvflare.fuel.flare_api.flare_api import new_secure_session

from crossward.consortium.flare.certificates import ADMIN_NAME
from crossward.consortium.flare.configuration import SITE_JOB, write_job
from crossward.consortium.flare.home import Home


def _deployment(session, folder):
    job = session.submit_job(str(folder))
    deadline = time.monotonic() + 90
    while time.monotonic() < deadline:
        if detail := session.get_job_meta(job).get("job_deploy_detail"):
            return " ".join(detail)
        time.sleep(0.5)
    return "never deployed"


def _try_everything(home, site):
    session = new_secure_session(ADMIN_NAME, str(home.path), timeout=90)
    commands = {
        "status": f"check_status client {site}",
        "shell": f"ls {site}",
        "system": f"sys_info client {site}",
        "environment": f"report_env {site}",
    }
    answers = {name: str(session.api.do_command(line)) for name, line in commands.items()}

    with_code = home.path / "transfer" / "with-code"
    write_job(with_code, [site])
    (with_code / "app" / "custom").mkdir()
    (with_code / "app" / "custom" / "extra.py").write_text("print('from the job')\n")
    answers["code"] = _deployment(session, with_code)

    other_class = home.path / "transfer" / "other-class"
    executor = {"path": "nvflare.app_common.np.np_trainer.NPTrainer", "args": {}}
    executors = [{"tasks": ["relay"], "executor": executor}]
    write_job(other_class, [site], site_job=SITE_JOB | {"executors": executors})
    answers["class"] = _deployment(session, other_class)
    (home.path / "answers.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    try:
        _try_everything(Home.of_this_process(), sys.argv[1])
    except Exception:
        traceback.print_exc()
    os._exit(0)
