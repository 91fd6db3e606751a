import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossward.data.load import load_cohort
from crossward.data.spelling import canonical
from crossward.plan import Plan
from crossward.schema import Feature, Schema

NAN = np.nan


@pytest.mark.parametrize(
    ("cells", "sep", "expected"),
    [
        (["1", "?", "NA", "n/a", "NaN", "null", " ", "-"], ",", [1, *[NAN] * 7]),
        (["1,5", "1,234", "2"], ";", [1.5, 1.234, 2]),
        (["1.234,5", "1.234"], ";", [1234.5, 1234]),
        (["1,234.5", "1,234"], ",", [1234.5, 1234]),
        (["1,234,567", "1,234"], ",", [1234567, 1234]),
        (["1\u00a0234,5", "\u22122"], ";", [1234.5, -2]),
        (["1.015", "1.020"], ",", [1.015, 1.02]),
        (["0,125", "1,250"], ";", [0.125, 1.25]),
        (["TRUE", "false", "1"], ",", [1, 0, 1]),
        ([".5", "1e3", "+2"], ",", [0.5, 1000, 2]),
        (["1970-01-02", "1970-01-01T18:00:00+06:00"], ",", [1, 0.5]),
        (["13/01/1970", "01/02/1970"], ",", [12, 31]),
        (["01/13/1970", "01/02/1970"], ",", [12, 1]),
        (["2 Jan 1970", "Feb 1, 1970", "03JAN1970", ""], ",", [1, 31, 2, NAN]),
    ],
)
def test_numbers(load_x, cells, sep, expected):
    np.testing.assert_array_equal(load_x(cells, sep).features["x"], expected)


@pytest.mark.parametrize(
    ("cells", "sep", "words"),
    [
        (["1,234", "980"], ",", "line 2: column 'x' holds '1,234'"),
        (["1.234", "980"], ";", "comma or a point"),
        (["1.5", "2.5", "3,5"], ",", "holds '3,5'"),
        (["1", "2", "refused"], ",", "--missing 'x=refused'"),
        (["1", "2", "1_000"], ",", "holds '1_000'"),
        (["70", "80", "TRUE"], ",", "holds 'TRUE'"),
        ([*["not done"] * 50, *range(20)], ",", "holds 'not done'"),
        ([f"{n} kg" for n in range(60, 80)], ",", "a number with a unit"),
        (["1", "-inf"], ",", "infinite or too large"),
        (["1", "1e39"], ",", "infinite or too large"),
        (["01/02/2024", "03/04/2024"], ",", "the day or the month"),
        (["13/02/2024", "02/13/2024"], ",", "the day or the month"),
        (["13/02/24", "14/02/24"], ",", "no century"),
        (["2024-02-30", "2024-02-01"], ",", "no real date"),
        (["2024-13-01", "2024-02-01"], ",", "no real date"),
        (["2024-02-01 10:00 XYZ", "2024-02-01"], ",", "no real date"),
        (["2024-02-03", "2024-02-01", "45000"], ",", "among dates"),
    ],
)
def test_unclear_values_are_refused(load_x, refusal, cells, sep, words):
    assert words in refusal(load_x, cells, sep)


def test_other_columns_settle_the_decimal_mark(load):
    text = "x;z;site;y\n1,234;0,5;a;0\n980;2;b;1\n"
    assert load(text).features["x"].tolist() == [1.234, 980]
    assert load(text.replace("1,234", "1.234")).features["x"].tolist() == [1234, 980]
    text = 'x,z,site,y\n"1,234",0.5,a,0\n980,2,b,1\n'
    assert load(text).features["x"].tolist() == [1234, 980]


def test_limits(load_x):
    cohort = load_x(["70", "> 89"])
    assert cohort.features["x"].tolist() == [70, 89]
    assert [finding.code for finding in cohort.findings] == ["bounds-read"]
    assert load_x(["<65", ">=65"]).features["x"].tolist() == ["<65", ">=65"]


def test_categories(load_x):
    cells = ["None", " NONE", "Type  2", "type 10.", "-", "N/A"]
    column = load_x(cells).features["x"]
    assert column.cat.categories.tolist() == ["-", "none", "type 2", "type 10"]
    assert column.cat.codes.tolist() == [1, 1, 2, 3, 0, -1]


def test_remedies_for_stray_text_work(load_x):
    cells = ["1.0", "1", "038", "V57"]
    assert load_x(cells, categorical="x").features["x"].tolist() == ["1", "1", "038", "v57"]
    np.testing.assert_array_equal(load_x(cells, missing="X=v57").features["x"], [1, 1, 38, NAN])


def test_empty_column_is_left_out(load):
    cohort = load("x,z,site,y\n1,?,a,0\n2,,b,1\n")
    assert list(cohort.features) == ["x"]
    assert [finding.code for finding in cohort.findings] == ["empty-columns"]


@given(st.lists(st.floats(-1e30, 1e30), min_size=2, max_size=8))
def test_floats_are_read_exactly(numbers):
    sides = np.arange(len(numbers)) % 2
    frame = pd.DataFrame({"x": numbers, "site": sides, "y": sides})
    assert load_cohort(Plan.of(outcome="y", site="site"), frame).features["x"].tolist() == numbers


@given(st.text("aB1.,0 -é", max_size=8))
def test_canonical_spelling_ignores_case_and_padding(text):
    assert canonical(f" {text.upper()}\t") == canonical(text)


def test_levels_are_shown_as_the_data_spells_them(load_x):
    cells = ["McKay"] * 6 + ["mckay"] * 5 + ["RARE"]
    plain = Schema(
        outcome="y",
        classes=(),
        features=[Feature(name="x", kind="category", levels=["mckay", "rare"])],
    )
    spelled = plain.with_spellings(load_x(cells).spellings)
    assert spelled.shown_names == {"x = mckay": "x = McKay", "x = rare": "x = rare"}
    assert spelled.input_names == plain.input_names
    assert Schema.model_validate_json(spelled.model_dump_json()).features == spelled.features
    assert "shown" not in plain.model_dump_json()
    assert load_x(cells, epsilon=3).spellings == ()
