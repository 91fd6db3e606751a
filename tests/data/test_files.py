import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossward.data.delimited import read_delimited
from crossward.data.load import load_cohort
from crossward.errors import Refusal
from crossward.plan import Plan

HEADER = "age,weight,ward,site,y\n"
ROWS = "63,71.5,Café,Zürich,1\n41,,None,Leeds,0\n55,80.25,icu,Leeds,1\n70,66,icu,Zürich,0\n"
CLEAN = HEADER + ROWS


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.features, other.features, check_exact=True)
    assert (one.classes, one.site_names) == (other.classes, other.site_names)
    for field in ("outcome", "site", "patient"):
        np.testing.assert_array_equal(getattr(one, field), getattr(other, field))


def test_clean_file(load):
    cohort = load(CLEAN)
    assert cohort.features.dtypes.astype(str).tolist() == ["float64", "category", "float64"]
    np.testing.assert_array_equal(cohort.features["weight"], [71.5, np.nan, 80.25, 66])
    assert cohort.features["ward"].tolist() == ["café", "none", "icu", "icu"]
    assert (cohort.site_names, cohort.site.tolist()) == (("Leeds", "Zürich"), [1, 0, 0, 1])
    assert (cohort.classes, cohort.outcome.tolist()) == (("0", "1"), [1, 0, 1, 0])
    assert (cohort.test, cohort.findings) == (None, ())


SAVED_AS = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Audit of 2024\nExported by,AB\n\n" + CLEAN,
    "footnote": CLEAN + "\nSource: the registry\n",
    "margins": ",,,,,,\n" + "".join(f",{line},\n,,,,,,\n" for line in CLEAN.splitlines()),
    "padding": CLEAN.replace(",", " , "),
    "row numbers": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "repeated header": CLEAN.replace("55,", HEADER + "55,"),
    "letter case": CLEAN.replace("icu,L", "ICU ,L"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_saved_another_way(load, form):
    assert_same(load(SAVED_AS[form]), load(CLEAN))


def test_gzip_and_no_header(load):
    assert_same(load(gzip.compress(CLEAN.encode()), name="data.csv.gz"), load(CLEAN))
    assert_same(load(ROWS, columns=HEADER), load(CLEAN))
    assert_same(load(CLEAN, columns=HEADER), load(CLEAN))


@pytest.mark.parametrize(
    ("content", "settings", "words"),
    [
        ("", {}, "is empty"),
        (HEADER, {}, "no rows"),
        (b"\x89PNG\x00\x00\x81", {}, "cannot be read as text"),
        (CLEAN, {"name": "data.csv.gz"}, "cannot be read"),
        (CLEAN, {"name": "data.rds"}, "Save the table as CSV"),
        (CLEAN, {"name": "data.xlsx"}, "cannot be read as a workbook"),
        (CLEAN, {"name": "data.parquet"}, "cannot be read as a .parquet"),
        (CLEAN, {"name": "data.sas7bdat"}, "cannot be read as a .sas7bdat"),
        (CLEAN.replace("ward", " AGE"), {}, "2 columns named 'age'"),
        (CLEAN.replace("41,,", "41,"), {}, "line 3 has 4 cells"),
        (CLEAN.replace("80.25", "80,25"), {}, "line 4 has 6 cells"),
        (CLEAN + "9,1,5,icu,Leeds,\n", {}, "line 6 has 6 cells"),
        (CLEAN.replace("None", '"None'), {}, "line 3: a quotation mark"),
        (CLEAN.replace("icu", '"icu'), {}, "line 4: a quotation mark"),
        (CLEAN + '1,1,icu,Leeds,"1', {}, "line 6: a quotation mark"),
        (ROWS, {"columns": "age,site,y"}, "5 columns, but --columns names 3"),
        (CLEAN.replace("Zürich", "leeds"), {}, "one site"),
        (CLEAN, {"exclude": "age:ward"}, "No column with values"),
        (CLEAN, {"sites": 2}, "Keep one"),
        (CLEAN, {"site": "y"}, "different columns"),
    ],
)
def test_bad_file(load, refusal, content, settings, words):
    assert words in refusal(load, content, **settings)


def test_every_problem_is_listed(load, refusal, tmp_path):
    message = refusal(load, CLEAN, outcome=None, site=None, exclude="wieght")
    assert all(words in message for words in ("--outcome", "--site", "Did you mean 'weight'?"))
    message = refusal(load_cohort, Plan.of(data=[tmp_path, tmp_path / "no.csv"], outcome="y"))
    assert "is a folder" in message
    assert "no.csv does not exist" in message


def test_lines_are_counted_as_in_an_editor(load, refusal):
    text = "Title\n\n" + CLEAN.replace("Café", '"two\nlines"').replace("70,", "old,")
    assert "line 8: column 'age' holds 'old'" in refusal(load, text)


def test_one_file_a_site(tmp_path, refusal):
    (tmp_path / "York.csv").write_text("Y; KG ;ward\nyes;70,5;B\nno;80;c\n")
    (tmp_path / "bath.csv").write_text("ward,kg,y\na,60.5,no\nb,61,no\n")
    plan = Plan.of(data=[tmp_path / "York.csv", tmp_path / "bath.csv"], outcome="y")
    cohort = load_cohort(plan)
    assert (cohort.site_names, cohort.site.tolist()) == (("bath", "York"), [0, 0, 1, 1])
    assert cohort.features.to_dict("list") == {"ward": list("abbc"), "kg": [60.5, 61, 70.5, 80]}
    assert cohort.outcome.tolist() == [0, 0, 1, 0]

    (tmp_path / "York.csv").write_text("y,kg\nyes,70\n")
    assert "York.csv lacks 'ward'" in refusal(load_cohort, plan)
    assert list(load_cohort(plan.changed(exclude="ward")).features) == ["kg"]
    assert "both be the site" in refusal(load_cohort, plan.changed(data=[plan.data[1]] * 2))


def test_mapping_is_one_frame_a_site(load):
    frame = pd.read_csv(io.StringIO(CLEAN), keep_default_na=False).sort_values("site")
    frames = {site: rows.drop(columns="site") for site, rows in frame.groupby("site")}
    assert_same(load_cohort(Plan.of(outcome="y"), frames), load(frame.to_csv(index=False)))


def test_frame_equals_its_csv(load):
    frame = pd.DataFrame(
        {
            "single": np.array([0.1, 1e-7, np.nan, 3], dtype=np.float32),
            "count": pd.array([1, None, 3, 4], dtype="Int64"),
            "flag": [True, False, None, True],
            "day": pd.to_datetime(["2024-01-02", None, "1969-12-31", "2024-03-04"]),
            "ward": pd.Categorical(["A", "b", None, "a"]),
            "site": [1.0, 2.0, 10.0, np.nan],
            "y": [True, False, True, False],
        }
    )
    cohort = load_cohort(Plan.of(outcome="y", site="site"), frame)
    assert_same(cohort, load(frame.to_csv(index=False)))
    assert cohort.site_names == ("1", "2", "10")
    np.testing.assert_array_equal(cohort.features["flag"], [1, 0, np.nan])
    np.testing.assert_array_equal(cohort.features["day"], [19724, np.nan, -1])


@given(st.text('ab1,;\t"\n\r é', max_size=40))
def test_any_text_is_read_or_refused(text):
    try:
        table = read_delimited(text.encode(), "data.csv")
    except Refusal as refused:
        assert "data.csv" in str(refused)
    else:
        assert all(len(column.codes) == len(table) for column in table.columns.values())


@pytest.mark.parametrize("value", ["≥65", "µg/L", "37 °C", "北京"])
def test_utf8_is_never_taken_for_windows_text(value):
    table = read_delimited(f"a,b\n1,x\n2,{value}\n".encode(), "data.csv")
    assert table.columns["b"].texts().tolist() == ["x", value]
