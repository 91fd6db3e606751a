"""Runs command lines in one new process, under a cap on memory and time."""

import json
import subprocess
import sys

_RUN = """
import contextlib, io, json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]), int(sys.argv[1])))
from crossward.cli.main import main
for line in sys.argv[2:]:
    sys.argv, printed = ["crossward", *line.split()], io.StringIO()
    with contextlib.redirect_stderr(printed), contextlib.redirect_stdout(printed):
        try:
            main()
        except SystemExit as stop:
            print(json.dumps([stop.code, printed.getvalue()]), file=sys.__stdout__)
"""


def run_capped(lines, folder, gigabytes=1.5, seconds=300):
    """Each line's exit status, and all that it printed."""
    command = [sys.executable, "-c", _RUN, str(int(gigabytes * 1e9)), *lines]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=seconds)
    assert done.returncode == 0, done.stderr
    return dict(zip(lines, map(json.loads, done.stdout.splitlines()), strict=True))
