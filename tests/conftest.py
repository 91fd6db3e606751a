import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from crossward.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public research data, which is not part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("CROSSWARD_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip(f"no research data at {folder}: set CROSSWARD_TEST_DATA")
    return folder


@pytest.fixture
def crossward_command(monkeypatch, capsys):
    """Runs a command line, and gives its exit status and all that it printed."""

    def run(line):
        monkeypatch.setattr(sys, "argv", ["crossward", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        output = capsys.readouterr()
        return stop.value.code, output.out + output.err

    return run
