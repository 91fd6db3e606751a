import numpy as np
import pandas as pd
import pytest
from helpers import COLUMNS, clinic

from crossward.data.examples import example
from crossward.data.load import load_cohort
from crossward.plan import Plan

N = 900


@pytest.fixture
def rows():
    return clinic(sizes=(400, 300, 200))


@pytest.fixture
def random():
    return np.random.default_rng(1)


def cohort_of(frame, **settings):
    return load_cohort(Plan.of(**{**COLUMNS, **settings}), frame)


def said(frame, code="outcome-leak", **settings):
    return " ".join(f.message for f in cohort_of(frame, **settings).findings if f.code == code)


def test_honest_data_raises_nothing(rows):
    assert cohort_of(rows).findings == ()
    assert not any(said(clinic(seed=seed)) for seed in range(20))


def test_a_weaker_leak_earns_a_remark(rows, random):
    frame = rows.assign(later=rows[COLUMNS["outcome"]] + random.normal(0, 0.55, N))
    assert "above all 'later'" in said(frame, "possible-leak")
    assert not said(frame)
    assert not said(frame, "possible-leak", confirm="later")


def test_records_that_appear_twice(rows, random):
    rows = rows.assign(dose=random.normal(size=N), size=random.normal(size=N))
    assert "Remove the copies" in said(pd.concat([rows, rows[:100]]), "repeated-rows")
    assert not said(rows, "repeated-rows")
    assert not said(rows, "repeated-rows", features="smoker,ward")


def test_identifiers_are_left_out(rows, random):
    ids = {
        "encounter_id": random.permutation(N) * 977,
        "Patient ID": [f"MB-{n:04}" for n in range(N)],
        "patientunitstayid": random.permutation(N) * 13,
        "x1": random.permutation(N) + 1,
        "ref": [f"k{n:x}z{n}" for n in range(N)],
    }
    measures = {
        "uric acid": random.permutation(N) * 7,
        "LV ID": random.normal(5, 1, N),
        "cost": random.choice(10**6, N, replace=False),
        "admission_type_id": random.integers(12, size=N),
    }
    frame = rows.assign(**ids, **measures)
    cohort = cohort_of(frame)
    assert set(cohort.plan.exclude) == set(ids)
    assert set(cohort.features) == {"age", "lab", "smoker", "ward", *measures}
    assert "x1" in cohort_of(frame, confirm="x1").features
    assert list(cohort_of(frame, features="age,x1").features) == ["age", "x1"]


def test_a_repeated_identifier_needs_a_decision(rows, refusal):
    frame = rows.assign(patient_nbr=np.arange(N) // 20)
    assert "--patient 'patient_nbr'" in refusal(cohort_of, frame)
    assert "--patient 'patient_nbr'" in refusal(cohort_of, frame, features="age")
    assert cohort_of(frame, patient="patient_nbr").patient.max() == 44
    assert cohort_of(frame, exclude="patient_nbr").patient.max() == N - 1


def test_columns_that_differ_at_one_site(rows, random):
    chol, odd = random.normal(240, 40, N), rows["site"] == "h02"
    frame = rows.assign(
        zeroed=np.where(odd, 0, chol),
        absent=np.where(odd, np.nan, chol),
        mmol=np.where(odd, chol / 38.67, chol),
        older=rows["age"] + 15 * odd,
        rare=np.arange(N) == 0,
    )
    assert "sites: 'zeroed' at 'h02'." in said(frame, "constant-at-site")
    assert "sites: 'absent' at 'h02'." in said(frame, "missing-at-site")
    assert "sites: 'mmol' at 'h02'." in said(frame, "scale-at-site")
    assert "--missing 'zeroed=0'" in said(frame, "suspected-sentinel")


def test_sentinels(rows, random):
    gap = random.random(N) < 0.1
    frame = rows.assign(
        ph=np.where(gap, -1, random.normal(7.4, 0.1, N)),
        weight=np.where(gap, 999, random.normal(80, 15, N)),
        excess=random.integers(-8, 9, N),
        visits=random.poisson(4, N),
        saturation=random.integers(85, 101, N),
    )
    message = said(frame, "suspected-sentinel")
    assert message.count("--missing") == 2
    assert "'ph=-1'" in message
    assert "'weight=999'" in message
    assert not said(frame, "suspected-sentinel", missing=["ph=-1", "weight=999"])


def test_single_leaks(rows, random):
    event = rows["y"] == 1
    frame = rows.assign(
        grade=event * random.integers(1, 5, N),
        autopsy=np.where(event & (random.random(N) < 0.4), random.random(N), np.nan),
    )
    assert "away: 'autopsy', 'grade'." in said(frame)
    assert "away: 'autopsy'." in said(frame, confirm="grade")
    assert not said(frame, confirm="grade,autopsy")
    assert not said(frame, confirm="ALL")


def test_leaks_of_columns_together(rows, random):
    before = random.normal(size=N)
    frame = rows.assign(before=before, after=before + 0.2 * rows["y"])
    assert "Together" in said(frame)
    stay = random.gamma(2, size=N)
    assert "Together" in said(rows.assign(y=stay, start=9 * before, end=9 * before + stay))


def test_leaks_of_a_quantity_or_a_class(rows, random):
    stay = random.gamma(2, size=N)
    assert "away: 'hours'" in said(rows.assign(y=stay, hours=np.round(24 * stay)))
    assert "away: 'hours'" in said(rows.assign(t=stay, hours=np.round(24 * stay)), time="t")
    assert not said(rows.assign(t=stay), time="t")
    assert "away: 'stay'" in said(rows.assign(y=np.digitize(stay, [1, 2.5]), stay=stay))


def test_prevalence_and_repeated_patients_are_no_leak(rows, random):
    sick = rows["site"] == "h00"
    y = random.random(N) < np.where(sick, 0.99, 0.01)
    assert not said(rows.assign(y=y, scanner=sick, tilt=sick + random.normal(0, 0.1, N)))
    wide = pd.DataFrame(random.normal(size=(60, 300))).add_prefix("gene")
    wide = wide.assign(y=np.arange(60) % 2, site=np.arange(60) // 30, who=np.arange(60))
    assert not said(pd.concat([wide] * 4), patient="who")


def test_the_example_is_confirmed():
    frame, settings = example("cancer")
    assert not said(frame, site=None, **settings)
