import pytest

from crossward.data.load import load_cohort
from crossward.errors import Refusal
from crossward.plan import Plan


@pytest.fixture
def load(tmp_path):
    """Loads a file with this content, whose outcome is `y` and whose site is `site`."""

    def load_file(content, name="data.csv", **settings):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_cohort(Plan.of(**{"data": path, "outcome": "y", "site": "site", **settings}))

    return load_file


@pytest.fixture
def load_x(load):
    """Loads a table whose feature `x` holds these cells."""

    def load_cells(cells, sep=",", **settings):
        rows = [[f'"{cell}"', "ab"[i % 2], str(i % 2)] for i, cell in enumerate(cells)]
        return load("\n".join(map(sep.join, [["x", "site", "y"], *rows])), **settings)

    return load_cells


@pytest.fixture
def refusal():
    """The message with which a call is refused."""

    def message(call, *arguments, **settings):
        with pytest.raises(Refusal) as caught:
            call(*arguments, **settings)
        return str(caught.value)

    return message
