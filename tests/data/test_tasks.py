import numpy as np
import pandas as pd
import pytest

from crossward.data.load import load_cohort
from crossward.plan import Plan


def cohort_of(columns, **settings):
    frame = pd.DataFrame(columns).assign(x=1)
    frame = frame if "site" in frame else frame.assign(site=frame.index % 2)
    return load_cohort(Plan.of(outcome="y", site="site", **settings), frame)


def test_a_measurement_is_regressed():
    cohort = cohort_of({"y": ["0,1", "0,2", "-", "0,3", "1,4", "2,5", "7"]})
    assert (cohort.task, cohort.plan.task, cohort.classes) == ("regression", "regression", ())
    assert cohort.quantity.tolist() == [0.1, 0.2, 0.3, 1.4, 2.5, 7]
    assert not cohort.outcome.any()
    assert "regression-inferred" in [finding.code for finding in cohort.findings]


def test_the_task_overrules_the_look():
    assert cohort_of({"y": [0, 1, 2]}, task="regression").quantity.tolist() == [0, 1, 2]
    assert len(cohort_of({"y": range(30, 80)}, task="classification").classes) == 50


def test_survival():
    columns = {"y": ["1:dead", "0:alive", "1:dead", "0:alive"], "T": [0, 3.5, None, 2]}
    cohort = cohort_of(columns, time="t", positive="1:dead", horizon=3)
    assert (cohort.task, cohort.plan.time, list(cohort.features)) == ("survival", "T", ["x"])
    assert (cohort.outcome.tolist(), cohort.quantity.tolist()) == ([1, 0, 0], [0, 3.5, 2])
    assert cohort_of({"y": [1, 1], "t": [1, 2]}, time="t").outcome.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("columns", "settings", "words"),
    [
        ({"t": [1, -2, 3]}, {"time": "t"}, "'-2', a negative follow-up"),
        ({"t": ["1", "2", "2020-01-01"]}, {"time": "t"}, "a plain number is needed"),
        ({"y": [0, 1, 2]}, {"time": "t"}, "Name the event with --positive"),
        ({}, {"time": "t", "horizon": 4}, "beyond all follow-up"),
        ({}, {"time": "t", "task": "regression"}, "--time asks for survival"),
        ({}, {"time": "y"}, "different columns"),
        ({}, {"task": "survival"}, "needs --time"),
        ({}, {"horizon": 1}, "--horizon is for survival"),
        ({}, {"task": "regression", "positive": 1}, "--positive is for an event"),
        ({"y": [2, 2, 2]}, {"task": "regression"}, "one value"),
        ({"y": [10**8, 10**8 + 1, 10**8 + 3]}, {"task": "regression"}, "Subtract a constant"),
        ({"y": [1, 2, "high"]}, {"task": "regression"}, "--missing 'y=high'"),
    ],
)
def test_refusals(refusal, columns, settings, words):
    assert words in refusal(cohort_of, {"y": [0, 1, 1], "t": [1, 2, 3], **columns}, **settings)


def test_subgroups(refusal):
    columns = {
        "y": np.arange(60) % 2,
        "Age": [*range(40, 99), None],
        "sex": ["F", "f ", "F", "M", None] * 12,
        "town": [f"town {n}" for n in range(60)],
    }
    cohort = cohort_of(columns, subgroups="age:SEX", exclude="sex,town")
    assert cohort.plan.subgroups == ("Age", "sex")
    assert cohort.subgroups["sex"].tolist()[:5] == ["F", "F", "F", "M", "missing"]
    assert cohort.subgroups["Age"].value_counts(sort=False).to_dict() == {
        "under 50": 10,
        "50 to under 70": 20,
        "70 to under 80": 10,
        "80 and over": 19,
        "missing": 1,
    }
    assert "the limit is 50" in refusal(cohort_of, columns, subgroups="town")


def test_flow_gives_no_small_count_away():
    rows = [("a", 0, 1)] * 6 + [("a", 1, 0)] * 5 + [("b", 1, 1)] * 7 + [("b", None, 1)] * 2
    rows += [("c", None, 1)] * 8 + [(None, 1, 1)] * 5
    cohort = cohort_of(pd.DataFrame(rows, columns=["site", "y", "adult"]), where="adult=1")
    assert cohort.flow.astype(object).fillna("").to_numpy().tolist() == [
        ["a", 11, 5, 0, 6],
        ["b", "", 0, "", 7],
        ["c", 8, 0, 8, 0],
        ["(no site)", 5, 0, 0, 0],
    ]
    messages = {finding.code: finding.message for finding in cohort.findings}
    assert messages["no-outcome"].endswith("more than 8.")
