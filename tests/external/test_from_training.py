import numpy as np
import pandas as pd
import pytest
from helpers import clinic, figure
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from crossward import Plan, Refusal, audit_training
from crossward.external.learners import Learner
from crossward.external.reading import read_cohort, read_table

QUICK = {"outcome": "y", "exclude": "site", "audit_runs": 6}
EVEN_ROWS = np.arange(0, 195, 2)


def auc(result, attack="best"):
    return figure(result.privacy, attack=attack, metric="auc", scope="overall")


def fixed_rule(features, outcome):
    return lambda rows: expit((rows["age"] - 60) / 10)


def predictions(train, frame, rows=EVEN_ROWS):
    plan = Plan.of(outcome="y", exclude="site")
    cohort, _ = read_cohort([read_table(frame, "records", plan)], plan)
    return Learner(train, cohort, logits=False).predictions(rows, 0)


def test_a_forest_that_memorises_is_caught_by_every_attack_and_the_seed_fixes_the_result():
    forest, frame = ExtraTreesClassifier(5), clinic(signal=0.5)
    settings = {"outcome": "y", "site": "site", "subgroups": "ward", "audit_runs": 6}
    result, again = (audit_training(frame, forest, **settings) for _ in range(2))
    for attack in ("loss", "shokri", "lira", "rmia", "best"):
        assert auc(result, attack).low > 0.7
    assert {"h02", "ward = east", "most exposed tenth"} <= set(result.privacy["group"])
    assert [finding.code for finding in result.findings] == ["few-runs", "saturated"]
    pd.testing.assert_frame_equal(result.privacy, again.privacy)
    assert forest.random_state is None and not hasattr(forest, "classes_")


def test_a_model_that_ignores_its_data_is_at_chance_however_the_sites_differ():
    frame = clinic()
    frame.loc[frame["site"] == "h00", "age"] += 30
    result = audit_training(frame, fixed_rule, outcome="y", site="site", audit_runs=6)
    assert auc(result, "loss").value == pytest.approx(0.5)
    assert auc(result).low <= 0.5 <= auc(result).high
    assert "no clear sign" in result.sentences[0]


def test_twins_share_out_the_patients_and_get_the_columns_as_they_were_written():
    frame, seen = clinic().replace({"ward": {"east": "East"}}), []

    def train(features, outcome):
        seen.append(features)
        return fixed_rule(features, outcome)

    audit_training(pd.concat([frame.assign(who=frame.index)] * 2), train, patient="who", **QUICK)
    for one, twin in zip(seen[::2], seen[1::2], strict=True):
        assert sorted([*one["age"], *twin["age"]]) == sorted([*frame["age"]] * 2)
        assert not set(one["age"]) & set(twin["age"])
    assert list(seen[0].columns) == ["age", "lab", "smoker", "ward"]
    assert (seen[0]["ward"] == "East").any()


def test_regression():
    frame = clinic()
    frame["y"] += np.random.default_rng(0).normal(size=len(frame))
    assert auc(audit_training(frame, DecisionTreeRegressor, **QUICK)).value > 0.95
    assert auc(audit_training(frame, LinearRegression(), **QUICK)).value < 0.65


def test_changing_a_non_member_leaves_the_run_identical():
    frame, changed = clinic(), clinic()
    changed.loc[1, ["age", "lab", "ward"]] = 500.0, np.nan, "annexe"
    before, after = (predictions(LogisticRegression(), own) for own in (frame, changed))
    np.testing.assert_array_equal(np.delete(before, 1, 0), np.delete(after, 1, 0))


def test_a_pipeline_gets_the_raw_columns():
    frame = clinic()
    model = make_pipeline(make_column_transformer(("passthrough", ["age"])), LogisticRegression())
    found = predictions(model, frame)
    expected = model.fit(frame.iloc[EVEN_ROWS], frame["y"][EVEN_ROWS]).predict_log_proba(frame)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("estimator", [LogisticRegression(), GaussianNB()])
def test_margins_stay_ordered_where_probabilities_round_to_1(estimator):
    frame = clinic()[["site", "age", "y"]]
    frame.loc[[1, 3, 5], "age"] = 20_000, 40_000, 80_000
    logs = predictions(estimator, frame)[[1, 3, 5]]
    assert (np.exp(logs).max(1) == 1).all() and np.isfinite(logs).all()
    assert (np.diff(logs.min(1)) < 0).all()


@pytest.mark.parametrize("estimator", [LogisticRegression(), SVC(), ExtraTreesClassifier(3)])
def test_a_class_missing_from_a_run_keeps_the_others_in_place(estimator):
    frame = clinic(classes=3, signal=5)
    rows = np.flatnonzero(frame["y"] != 1)
    logs = predictions(estimator, frame, rows)
    assert np.isneginf(logs[:, 1]).all()
    assert (logs.argmax(1) == frame["y"])[rows].mean() > 0.85


def test_a_class_with_one_patient_is_audited():
    frame = clinic()
    frame.loc[0, "y"] = 2
    result = audit_training(frame, LogisticRegression(), **QUICK)
    assert 0.45 < auc(result).value < 0.7
    assert "saturated" not in {finding.code for finding in result.findings}


def test_a_function_may_return_logits():
    def train(features, outcome):
        return lambda rows: (rows["age"] - 60) / 10

    by_logit = audit_training(clinic(), train, returns_logits=True, **QUICK)
    expected = audit_training(clinic(), fixed_rule, **QUICK).performance.value
    assert by_logit.performance.value == pytest.approx(expected) and expected > 0.7


@pytest.mark.parametrize(
    ("train", "settings", "message"),
    [
        (fixed_rule, {"audit_runs": 2}, "even number from 4"),
        ("model.pkl", {}, "must be a function"),
        (LinearRegression(), {}, "does not do classification"),
        (lambda x, y: None, {}, "returned NoneType"),
        (lambda x, y: x["height"], {}, "failed in run 1, with KeyError"),
        (lambda x, y: lambda rows: rows["age"], {}, "--returns-logits"),
        (lambda x, y: lambda rows: expit(rows["lab"]), {}, "not finite"),
        (lambda x, y: lambda rows: y, {}, "shape"),
        (fixed_rule, {"where": "lab>1"}, "needs 40 patients"),
    ],
)
def test_bad_input_is_refused(train, settings, message):
    with pytest.raises(Refusal, match=message):
        audit_training(clinic(), train, **QUICK | settings)
