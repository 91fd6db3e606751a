"""Whatever a file or a data frame holds: a cohort or a refusal that says why."""

import csv
import datetime
import decimal
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from limits.damage import damaged
from limits.samples import IMAGES, ROWS, TABLES, members_of, zipped

from crossward.data.draft import draft_plan
from crossward.data.load import load_cohort, load_new_rows
from crossward.errors import Refusal
from crossward.plan import Plan
from crossward.schema import Feature, Schema

FEWER = settings(max_examples=settings().max_examples // 4)
KINDS = {"age": "number", "ward": "category", "seen": "date"}
TABLE_MODEL = Schema(
    outcome="y", classes=("0", "1"), features=[Feature(name=n, kind=k) for n, k in KINDS.items()]
)
IMAGE_MODEL = Schema(outcome="y", classes=("0", "1"), image_shape=(6, 6, 1))

ODD_TEXT = st.text(max_size=6) | st.sampled_from(
    [
        *("", " ", "NA", "-", "inf", "-inf", "nan", "1e999", "1e308", "-1e38", "1e-320", "0x1F"),
        *("1_0", "1,234", "1.234,5", "> 89", "<", "≥1e999", "٣", "²", "१२", "9" * 5000, "TRUE"),
        *("0000-00-00", "9999-12-31", "2024-02-30", "31/01/24", "1 Jan 0001", "1/2/2024 25:61"),
        *("2024-01-01T00:00+99:00", "2024-01-01 1:00:00.123456789", "$5", "5%", "a=b", "a:b"),
        *("@x", "all", "age", "AGE ", "y", "site", "Unnamed: 0", '"', "\\", "\n", "\ufeff", "{}"),
    ]
)
ODD_CELLS = (
    ODD_TEXT
    | st.floats()
    | st.integers()
    | st.sampled_from(
        [
            *(None, pd.NA, pd.NaT, True, b"\xff", 1j, 10**400, [1], {"a": 1}, (), "\ud800"),
            *(np.arange(2), decimal.Decimal("NaN"), datetime.date.max, datetime.timedelta(1)),
        ]
    )
)
USES = st.sampled_from(
    [
        *({}, {"patient": "ward"}, {"subgroups": "age,seen"}, {"time": "age"}, {"outcome": "age"}),
        *({"where": "age>45"}, {"where": "seen>2024-01-03"}, {"missing": "age:seen=41"}),
        *({"categorical": "age"}, {"site": None, "sites": 3, "split": "skewed"}),
        {"dictionary": {"ward": {"type": "category", "levels": ["East"]}}},
    ]
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    for name, write in (TABLES | IMAGES).items():
        write(folder / name)
    return folder


def outcome_of(read, *arguments):
    try:
        return read(*arguments)
    except Refusal as refusal:
        assert refusal.problems and all(own.endswith((".", "?")) for own in refusal.problems)
        return None


def assert_read_or_refused(source, **uses):
    frame = source if isinstance(source, pd.DataFrame) else None
    data = source if frame is None else ()
    plan = Plan.of(**{"data": data, "outcome": "y", "site": "site", **uses})
    if cohort := outcome_of(load_cohort, plan, frame):
        assert len(cohort.features) == len(cohort.outcome) == len(cohort.site) > 0
        assert not np.isinf(cohort.features.select_dtypes(float)).any(axis=None)
    if new := outcome_of(load_new_rows, source, TABLE_MODEL, (), ["site"]):
        assert list(new[0]) == list(KINDS)
    return plan


@pytest.mark.parametrize("name", TABLES)
def test_the_samples_are_valid(folder, name):
    cohort = load_cohort(Plan.of(data=folder / name, outcome="y", site="site"))
    assert cohort.features["age"].tolist() == ROWS["age"].tolist()
    assert cohort.features["ward"].tolist() == ROWS["ward"].str.lower().tolist()


@pytest.mark.filterwarnings("ignore::UserWarning:pydicom")
@pytest.mark.parametrize("name", TABLES | IMAGES)
@FEWER
@given(data=st.data())
def test_damaged_bytes(folder, name, data):
    content, path = (folder / name).read_bytes(), folder / f"damaged {name}"
    if zipfile.is_zipfile(folder / name) and data.draw(st.booleans()):
        # Inside the archive, where no checksum gives the damage away.
        members = members_of(content)
        member = data.draw(st.sampled_from(sorted(members)))
        path.write_bytes(zipped(members | {member: data.draw(damaged(members[member]))}))
    else:
        path.write_bytes(data.draw(damaged(content)))
    if name in TABLES:
        assert_read_or_refused(path)
    elif new := outcome_of(load_new_rows, path, IMAGE_MODEL, ()):
        assert new[0].shape[1:] == (6, 6, 1)
    if name == "a.npz" and (cohort := outcome_of(load_cohort, Plan.of(data=path, sites=2))):
        assert len(cohort.features) == len(cohort.outcome)


def changes(cells):
    """To single cells, to a column's every other cell, or to the header (row 0)."""
    rows = st.integers(0, len(ROWS)).map(lambda row: [row])
    rows |= st.sampled_from([[0], range(1, len(ROWS) + 1), range(1, len(ROWS) + 1, 2)])
    return st.lists(st.tuples(rows, st.integers(0, 4), cells), min_size=1, max_size=3)


def changed(changes):
    grid = [list(ROWS.columns), *map(list, ROWS.to_numpy())]
    for rows, column, cell in changes:
        for row in rows:
            grid[row][column] = cell
    return grid


@given(changes(ODD_TEXT), st.sampled_from(",;\t|"), USES)
def test_odd_cells_and_headers_in_text(folder, changes, delimiter, uses):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(changed(changes))
    (folder / "odd.csv").write_text(text.getvalue(), newline="")
    plan = assert_read_or_refused(folder / "odd.csv", **uses)
    if draft := outcome_of(draft_plan, plan, folder):
        (folder / "plan.toml").write_text(draft)
        assert Plan.read(folder / "plan.toml").data == plan.data


@given(changes(ODD_CELLS), USES)
@example([([0], 2, "\ud800")], {})
def test_odd_cells_and_headers_in_a_data_frame(changes, uses):
    header, *rows = changed(changes)
    names = pd.Index(header, dtype=object, tupleize_cols=False)
    assert_read_or_refused(pd.DataFrame(rows, columns=names, dtype=object), **uses)


@pytest.mark.parametrize(
    "cells",
    [
        pd.array([1.5, None] * 12, dtype="Float64"),
        pd.array([1, None] * 12, dtype="Int8"),
        pd.array([True, None] * 12, dtype="boolean"),
        pd.array([1.5, None] * 12, dtype="float32[pyarrow]"),
        pd.arrays.SparseArray([1.5, np.nan] * 12),
        pd.cut(np.arange(24), 3),
        pd.period_range("2024-01", periods=24, freq="M"),
        pd.date_range("2024-01-01", periods=24, tz="Asia/Tokyo"),
        pd.to_timedelta(np.arange(24), unit="D"),
        np.arange(24, dtype=np.float16),
        np.arange(24, dtype=np.longdouble),
        np.arange(24, dtype=">f8"),
        np.arange(24) * 1j,
        [[1, 2], None] * 12,
        [{"a": "b"}, None] * 12,
        [b"\xff", b"a"] * 12,
    ],
    ids=lambda cells: str(getattr(cells, "dtype", type(cells[0]).__name__)),
)
def test_columns_of_every_type(tmp_path, cells):
    assert_read_or_refused(ROWS.assign(age=cells))
    if isinstance(cells, list):
        ROWS.assign(age=cells).to_parquet(tmp_path / "a.parquet")
        assert_read_or_refused(tmp_path / "a.parquet")


@given(
    st.lists(st.sampled_from([0, 1, 3, 6, 24]), max_size=5),
    st.sampled_from(["u1", "f8", ">i2", "?", "c8", "U2", "S1", "M8[D]", "u1,u1", "V0"]),
    st.sampled_from(["i8", "f4", "?", "c8", "U1", "S1", "M8[D]", "u1,u1"]),
)
def test_arrays_of_any_shape_and_type(folder, shape, pixels, labels):
    classes = (np.arange(shape[0] if shape else 1) % 2).astype(labels)
    np.savez(folder / "odd.npz", x=np.zeros(shape, pixels), y=classes)
    if cohort := outcome_of(load_cohort, Plan.of(data=folder / "odd.npz", sites=2)):
        assert cohort.features.ndim == 4 and cohort.features.dtype in (np.uint8, np.float32)
