import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from crossward.data.load import load_cohort, load_new_rows
from crossward.plan import Plan
from crossward.schema import Feature, Schema

SITES = ["Cleveland", "Hungary", "Long Beach", "Zürich"]


@pytest.fixture
def heart():
    random, n = np.random.default_rng(0), 120
    return pd.DataFrame(
        {
            "age": random.integers(30, 78, n),
            "oldpeak": np.where(random.random(n) < 0.1, np.nan, random.integers(0, 60, n) / 10),
            "cp": random.choice(["typical", "atypical", "angoré"], n),
            "seen": pd.to_datetime(random.integers(18000, 19000, n), unit="D").date,
            "hospital": np.repeat(SITES, n // 4),
            "disease": random.integers(2, size=n),
        }
    )


def cohort_of(data=(), frame=None, **settings):
    plan = Plan.of(**{"data": data, "outcome": "disease", "site": "hospital", **settings})
    return load_cohort(plan, frame)


def assert_same(one, other):
    pd.testing.assert_frame_equal(one.features, other.features, check_exact=True)
    assert (one.classes, one.site_names) == (other.classes, other.site_names)
    assert one.dates == other.dates == ("seen",)
    for field in ("outcome", "site", "patient"):
        np.testing.assert_array_equal(getattr(one, field), getattr(other, field))


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, rows in sheets.items():
            rows.to_excel(book, sheet_name=name, index=False, startrow=2, startcol=1)
            book.sheets[name]["A1"] = "Heart audit"


def windows_export(frame, path):
    lines = frame.to_csv(sep=";", decimal=",", index=False).splitlines()
    lines = ["Heart audit;;;;;", "", *lines[:9], ";;;;;", "", *lines[9:]]
    path.write_bytes("\r\n".join(lines).encode("cp1252"))


WRITERS = {
    "windows.csv": windows_export,
    "unicode.txt": lambda frame, path: frame.to_csv(path, sep="\t", encoding="utf-16"),
    "a.xlsx": lambda frame, path: workbook(
        path, rows=frame.reindex([*range(9), -1, *range(9, 120)])
    ),
    "a.parquet": lambda frame, path: frame.set_index("age").to_parquet(path),
    "a.sav": pyreadstat.write_sav,
    "a.dta": pyreadstat.write_dta,
    "a.xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("name", WRITERS)
def test_saved_another_way(heart, tmp_path, name):
    heart.to_csv(tmp_path / "clean.csv", index=False)
    WRITERS[name](heart, tmp_path / name)
    clean = cohort_of(tmp_path / "clean.csv")
    assert_same(cohort_of(tmp_path / name), clean)
    kinds = {"age": "number", "cp": "category", "oldpeak": "number", "seen": "date"}
    features = tuple(Feature(name=column, kind=kind) for column, kind in kinds.items())
    schema = Schema(outcome="disease", classes=("0", "1"), features=features)
    pd.testing.assert_frame_equal(load_new_rows(tmp_path / name, schema, ())[0], clean.features)


def test_a_file_or_a_sheet_for_each_site(heart, tmp_path, refusal):
    parts = {
        site: rows.drop(columns="hospital").sample(frac=1, axis=1, random_state=len(site))
        for site, rows in reversed(list(heart.groupby("hospital")))
    }
    for site, rows in parts.items():
        rows.to_csv(tmp_path / f"{site}.csv", index=False)
    workbook(tmp_path / "a.xlsx", notes=pd.DataFrame({"about": ["an audit"]}), **parts)
    clean = cohort_of(frame=heart)
    assert_same(cohort_of(list(tmp_path.glob("*.csv")), site=None), clean)
    sheets = cohort_of(tmp_path / "a.xlsx", site=None)
    assert_same(sheets, clean)
    assert any("Not read: 'notes'" in finding.message for finding in sheets.findings)
    assert "several sheets" in refusal(cohort_of, tmp_path / "a.xlsx", site=None, sites=2)
    workbook(tmp_path / "a.xlsx", raw=heart, cleaned=heart.drop(columns="cp"))
    assert "different columns: 'raw', 'cleaned'" in refusal(cohort_of, tmp_path / "a.xlsx")


def test_cells_of_a_sheet(tmp_path, refusal):
    rows = pd.DataFrame({"hospital": ["a", "b"], "disease": [True, False], "dose": [1.234, 2.125]})
    workbook(tmp_path / "a.xlsx", rows=rows.assign(at=datetime.datetime(1970, 1, 2, 12)))
    assert cohort_of(tmp_path / "a.xlsx").features.to_dict("list") == {
        "at": [1.5, 1.5],
        "dose": [1.234, 2.125],
    }
    workbook(tmp_path / "a.xlsx", rows=rows.assign(cost=["$12", "$1,200.50"]))
    assert "sheet 'rows', row 4: column 'cost' holds '$12'" in refusal(
        cohort_of, tmp_path / "a.xlsx"
    )


def test_a_cell_merged_down_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Audit"], ["hospital", "disease", "x"], ["a", 0, 1], [None, 1, 2], ["b", 1, 3]):
        book.active.append(row)
    for cells in ("A1:C1", "A3:A4"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    assert cohort_of(tmp_path / "a.xlsx").site.tolist() == [0, 0, 1]


@pytest.mark.parametrize("cells", [["$12", "$15"], ["12 €", "1,50 €"], ["5%", "7%"], ["($3)", "4"]])
def test_amounts_are_not_categories(load_x, refusal, cells):
    assert "a number with a unit" in refusal(load_x, cells)


def test_value_labels_and_declared_gaps(tmp_path):
    rows = pd.DataFrame(
        {"hospital": [1, 2, 1], "disease": [0, 1, 1], "sex": [1, 2, 9], "age": [50, 999, 60]}
    )
    pyreadstat.write_sav(
        rows,
        tmp_path / "a.sav",
        variable_value_labels={
            "hospital": {1: "Leeds", 2: "York"},
            "sex": {1: "Male", 2: "Female", 9: "Not asked"},
            "age": {999: "Unknown"},
        },
        missing_ranges={"sex": [9], "age": [999]},
    )
    cohort = cohort_of(tmp_path / "a.sav")
    assert cohort.site_names == ("Leeds", "York")
    assert cohort.features["sex"].cat.codes.tolist() == [1, 0, -1]
    assert cohort.features["sex"].cat.categories.tolist() == ["female", "male"]
    np.testing.assert_array_equal(cohort.features["age"], [50, np.nan, 60])
