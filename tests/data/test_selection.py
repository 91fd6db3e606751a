import numpy as np
import pytest

TABLE = """id,Age,lab a,lab b,ward,site,y
p2,17,-1,5,"ICU, east",a,0
p1,40,2,-1.0,west,a,1
P2,> 89,3,9.99,west,b,0
p3,,4,7,,b,1
p4,65,5,8,north,b,1
p5,70,6,9,north,a,0
"""


def test_names_ranges_and_files_are_spelled_out(load, tmp_path):
    (tmp_path / "list.txt").write_text("AGE\n\nlab a:ward\ny\n")
    settings = {"exclude": " WARD", "missing": "LAB A:lab b=-1", "patient": "ID", "outcome": "Y"}
    cohort = load(TABLE, features=f"@{tmp_path / 'list.txt'}", **settings)
    assert list(cohort.features) == ["Age", "lab a", "lab b"]
    np.testing.assert_array_equal(cohort.features.iloc[:2, 1:], [[np.nan, 5], [2, np.nan]])
    assert cohort.patient.tolist() == [0, 1, 0, 2, 3, 4]
    assert cohort.plan.missing == ("lab a=-1", "lab b=-1")
    assert (cohort.plan.outcome, cohort.plan.patient) == ("y", "id")
    assert "patients-at-several-sites" in [finding.code for finding in cohort.findings]
    assert load(TABLE, **cohort.plan.model_dump()).plan == cohort.plan


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("age>=18", [2, 3, 5, 6]),
        ("age<=89", [-1, 2, 5, 6]),
        ("ward=WEST,north", [2, 3, 5, 6]),
        ("ward!=icu, east", [2, 3, 5, 6]),
        ("lab a=2.0,3", [2, 3]),
        (["ward!=", "lab a>2"], [3, 5, 6]),
    ],
)
def test_where(load, where, kept):
    assert load(TABLE, where=where).features["lab a"].tolist() == kept


def test_where_on_dates(load_x):
    cohort = load_x(["1970-01-01", "1970-01-05", "1970-01-06"], where="x>=1970-01-05")
    assert cohort.features["x"].tolist() == [4, 5]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"where": "ward=wset"}, "Did you mean 'west'?"),
        ({"where": "ward>1"}, "cannot compare"),
        ({"where": "age>old"}, "compare with a number"),
        ({"where": "age>=95"}, "may or may not"),
        ({"where": "age<0"}, "No row meets"),
        ({"where": "age"}, "Write it like"),
        ({"missing": "-1"}, "COLS=VALUE"),
        ({"missing": "lab b=9,99"}, "Repeat --missing"),
        ({"features": "ward:age"}, "Write Age:ward"),
        ({"features": "@absent.txt"}, "absent.txt cannot be read"),
        ({"patient": "ward"}, "line 5: the patient id 'ward' is missing"),
    ],
)
def test_refusals(load, refusal, settings, words):
    assert words in refusal(load, TABLE, **settings)


def test_rows_left_out_are_counted(load):
    cohort = load("x,site,y\n1,a,0\n2,b,1\n3,,1\n" + "4,c,?\n" * 6, missing="x=99")
    assert cohort.features["x"].tolist() == [1, 2]
    assert {finding.code: finding.message.split(": ")[-1] for finding in cohort.findings} == {
        "missing-unused": "no cell of its columns holds it.",
        "no-site": "fewer than 5.",
        "no-outcome": "6.",
        "sites-without-outcome": "'c'.",
    }
