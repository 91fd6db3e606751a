"""Whatever the settings: a plan that can be stored and resolved, or a refusal."""

import datetime
from contextlib import suppress
from pathlib import Path

import pytest
import tomli_w
from hypothesis import example, given
from hypothesis import strategies as st
from limits.damage import damaged
from limits.samples import ROWS

from crossward.data.load import load_cohort
from crossward.errors import Refusal
from crossward.plan import Plan
from crossward.resolve import resolve

NAMES = st.sampled_from([*Plan.model_fields, "format", "cls", "self", "path", ""])
WORDS = [
    *("", ",", "all", "inf", "nan", "age", "age:y", "y:age", "ward=East", "age>", "=", "@", "@~x"),
    *("@\0", "a\0", "mlp", "cnn", "resnet18", "custom", "newton", "survival", "regression", "1,2"),
    *("x" * 5000, "@" + "x" * 5000, "number", "category", "date", "seen<9999-99-99", "age=1e999"),
]
SCALARS = (
    st.sampled_from(WORDS)
    | st.sampled_from([0, 1, 2, 4, -1, 0.5, 2**63, 10**400, True, datetime.date.min])
    | st.text(max_size=5)
    | st.floats()
)
ENTRIES = st.dictionaries(
    st.sampled_from(["type", "range", "levels", "missing", "age", "ward"]),
    SCALARS | st.lists(SCALARS, max_size=2),
    max_size=2,
)
TOML_VALUES = (
    SCALARS
    | st.lists(SCALARS, max_size=3)
    | st.dictionaries(st.sampled_from(["age", "ward", ""]), ENTRIES, max_size=2)
)
VALUES = TOML_VALUES | st.sampled_from(
    [None, b"\xff", "\udcff", 10**5000, object, {1}, [[]], Path()]
)
STORED = Plan.of(
    data="a.csv",
    outcome="y",
    epsilon="3,inf",
    dictionary={"age": {"type": "number", "range": (0, 99)}},
).to_toml()


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("plans") / "plan.toml"


def assert_stored_as_it_is(plan, file):
    file.write_text(plan.to_toml(), encoding="utf-8")
    assert Plan.read(file).to_toml() == plan.to_toml()


def made(make, *arguments, **settings):
    try:
        return make(*arguments, **settings)
    except Refusal as refusal:
        assert refusal.problems and max(map(len, refusal.problems)) < 1000
        return None


@given(st.dictionaries(NAMES, VALUES, min_size=1, max_size=2))
@example({"schemes": datetime.date.min})
@example({"data": "a\0"})
@example({"positive": "\udcff"})
@example({"exclude": "@~nobody of that name"})
@example({"min_cell": 10**5000, "cls": 1})
def test_any_keywords(file, settings):
    if plan := made(Plan.of, **{"outcome": "y", "site": "site"} | settings):
        assert_stored_as_it_is(plan, file)
        with suppress(Refusal):
            assert resolve(load_cohort(plan, ROWS)).schemes


@given(
    st.dictionaries(NAMES, TOML_VALUES, max_size=2).map(lambda own: tomli_w.dumps(own).encode())
    | damaged(STORED.encode())
)
@example(b"hidden = " + b"[" * 5000)
@example(b"seed = " + b"9" * 5000)
def test_any_toml(file, content):
    file.write_bytes(content)
    if plan := made(Plan.read, file):
        assert_stored_as_it_is(plan, file)


def test_a_name_that_the_file_system_refuses():
    with pytest.raises(Refusal, match="cannot be read"):
        load_cohort(Plan.of(data="x" * 5000, outcome="y", site="site"))
