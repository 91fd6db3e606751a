import os
from pathlib import Path

import pytest
from hypothesis import settings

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
