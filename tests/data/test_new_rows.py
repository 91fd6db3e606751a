import numpy as np
import pandas as pd
import pytest

from crossward.data.load import load_new_rows
from crossward.plan import Entry
from crossward.schema import Feature, Schema

SCHEMA = Schema(
    outcome="y",
    classes=("0", "1"),
    features=(Feature(name="Age", kind="number"), Feature(name="code", kind="category")),
)


@pytest.fixture
def new_rows(tmp_path):
    def read(text, missing=(), **options):
        (tmp_path / "new.csv").write_text(text)
        return load_new_rows(tmp_path / "new.csv", SCHEMA, missing, **options)

    return read


def test_typed_by_the_schema(new_rows):
    text = "ID,extra,CODE,age\n007,x,1.0,-1\nNA,x,2,> 89\n"
    features, kept = new_rows(text, ["Age=-1", "y=U"], keep=["id", "site"])
    assert list(features) == ["Age", "code"]
    np.testing.assert_array_equal(features["Age"], [np.nan, 89])
    assert features["code"].tolist() == ["1", "2"]
    assert kept.to_dict("list") == {"id": ["007", "NA"]}


def test_empty_rows_and_columns_of_a_frame_stay():
    frame = pd.DataFrame({"age": [np.nan, 3], "code": [None, None]}, index=[7, 7])
    features, _ = load_new_rows(frame, SCHEMA, ())
    assert features.dtypes.astype(str).tolist() == ["float64", "category"]
    assert features.isna().to_numpy().tolist() == [[True, True], [False, True]]


@pytest.mark.parametrize("text", ["50,A,1\n", "code,age\nA,50\n"])
def test_after_a_study_with_no_header(new_rows, text):
    features, _ = new_rows(text, columns=["Age", "code", "y"])
    assert features.to_dict("list") == {"Age": [50], "code": ["a"]}


def test_refusals(new_rows, refusal):
    message = refusal(new_rows, "age,kode\nold,1\n")
    assert "no column 'code'" in message
    assert "line 2: column 'Age' holds 'old'" in message
    assert "no rows" in refusal(new_rows, "age,code\n")


def test_signs_of_another_unit(refusal):
    features = [Feature(name="kg", kind="number"), Feature(name="seen", kind="date")]
    schema = Schema(outcome="y", classes=("0", "1"), features=features)
    rows = pd.DataFrame({"kg": [180], "seen": ["2024-01-15"]})
    with pytest.warns(UserWarning, match="outside the dictionary's range.*'kg'"):
        load_new_rows(rows, schema, (), dictionary={"kg": Entry(type="number", range=(40, 140))})
    assert "takes dates" in refusal(load_new_rows, rows.assign(seen=45306), schema, ())
