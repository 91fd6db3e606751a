"""`newton` against statsmodels and lifelines on the pooled rows."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import COLUMNS, clinic, figure, follow_up
from lifelines import CoxPHFitter
from lifelines.statistics import proportional_hazard_test

import crossward

NEWTON = {**COLUMNS, "schemes": "newton", "weight_decay": 0, "audit_runs": 0, "folds": 2}


def terms_of(frame, **settings):
    return crossward.study(frame, **NEWTON | settings).coefficients.set_index("term")


def design(frame, ours):
    """The terms that have an estimate, built by hand."""
    columns = {
        "(intercept)": 1.0,
        "age": frame["age"],
        "lab": frame["lab"].fillna(frame["lab"].mean()),
        "smoker": frame["smoker"],
        "lab is missing": frame["lab"].isna(),
        **{f"ward = {ward}": frame["ward"] == ward for ward in ("east", "north", "south")},
    }
    assert ours["note"].str.contains("reference").sum() == 1
    return pd.DataFrame(columns).astype(float)[ours.index[ours["note"] == ""]]


def assert_agree(ours, estimates, errors):
    np.testing.assert_allclose(ours["estimate"][estimates.index], estimates, atol=1e-5, rtol=0)
    np.testing.assert_allclose(ours["standard_error"][errors.index], errors, atol=1e-5, rtol=0)


@pytest.mark.parametrize("repeated", [False, True])
@pytest.mark.parametrize("model", [sm.Logit, sm.OLS])
def test_logistic_and_linear_equal_statsmodels(model, repeated):
    frame = clinic((300, 200, 100))
    if model is sm.OLS:
        frame["y"] = 3 * frame["y"] + np.random.default_rng(0).normal(50, 2, 600)
    person, options = np.arange(600) // 4, {}
    if repeated:
        options = {"cov_type": "cluster", "cov_kwds": {"groups": person, "use_correction": False}}
        options["use_t"] = model is sm.OLS
    ours = terms_of(frame.assign(person=person), patient="person") if repeated else terms_of(frame)
    fit = model(frame["y"], design(frame, ours)).fit(**options)
    assert len(fit.params) == 7
    assert_agree(ours, fit.params, fit.bse)
    np.testing.assert_allclose(
        ours.loc[fit.params.index, ["low", "high"]], fit.conf_int(), atol=1e-4
    )
    if model is sm.Logit:
        assert ours.loc["age", "ratio"] == pytest.approx(np.exp(fit.params["age"]))


def test_stratified_cox_with_ties_equals_lifelines():
    frame = follow_up((300, 200, 100))
    ours = terms_of(frame, time="days")
    table = design(frame, ours).join(frame[["days", "y", "site"]])
    fit = CoxPHFitter().fit(
        table, "days", "y", strata="site", fit_options={"precision": 1e-12, "r_precision": 1e-14}
    )
    assert len(fit.params_) == 6 and frame["days"].duplicated().mean() > 0.5
    assert_agree(ours, fit.params_, fit.standard_errors_)


def test_clustered_cox_errors_equal_lifelines():
    frame = follow_up((120, 80))[["site", "y", "days", "age", "smoker"]].assign(
        person=np.arange(200) // 2
    )
    frame["days"] += np.random.default_rng(0).random(200)
    fit = CoxPHFitter().fit(frame, "days", "y", strata="site", cluster_col="person")
    ours = terms_of(frame, time="days", patient="person")
    np.testing.assert_allclose(
        ours["standard_error"][fit.params_.index], fit.standard_errors_, rtol=1e-3
    )


def test_an_effect_that_reverses_over_time_is_flagged():
    frame = follow_up((500, 400))
    random = np.random.default_rng(3)
    steady = crossward.study(frame, **NEWTON, time="days")
    assert "hazards-not-proportional" not in [finding.code for finding in steady.findings]
    frame["days"] = random.weibull(np.where(frame["smoker"] == 1, 0.85, 1.2)) * 30
    results = crossward.study(frame, **NEWTON, time="days")
    (finding,) = [f for f in results.findings if f.code == "hazards-not-proportional"]
    assert "smoker" in finding.message and "age" not in finding.message.split(" changes")[0]
    ours = results.coefficients.set_index("term")
    table = design(frame, ours).join(frame[["days", "y", "site"]])
    fit = CoxPHFitter().fit(table, "days", "y", strata="site")
    statistic = proportional_hazard_test(fit, table, time_transform="km").summary["p"]
    assert (statistic["smoker"] < 0.001) and ours.loc["smoker", "hazards_p_value"] < 0.001


def test_separation_and_collinear_columns_are_named_and_the_rest_is_right():
    frame = clinic((300, 200)).assign(years=lambda rows: rows["age"].round(3), constant=4.0)
    frame["age"] = frame["years"] * 2
    frame["marker"] = ((frame["y"] == 1) & (frame.index % 9 == 0)).astype(int)
    ours = terms_of(frame, confirm="all")
    assert "separates" in ours.loc["marker", "note"] and np.isnan(ours.loc["marker", "estimate"])
    assert "collinear" in ours.loc["years", "note"] and "constant" in ours.loc["constant", "note"]
    rest = frame["marker"] == 0
    fit = sm.Logit(frame["y"][rest], design(frame, ours)[rest]).fit(disp=0)
    assert_agree(ours, fit.params, fit.bse)


def test_penalised_newton_is_the_pooled_ridge_fit_in_a_few_rounds():
    from sklearn.linear_model import LogisticRegression

    frame = clinic()[["site", "y", "age", "smoker"]]
    results = crossward.study(frame, **NEWTON | {"weight_decay": 0.05})
    x = np.column_stack(
        [(frame["age"] - frame["age"].mean()) / frame["age"].std(ddof=0), frame["smoker"]]
    )
    expected = LogisticRegression(C=1 / (0.05 * 195), tol=1e-10).fit(x, frame["y"]).predict_proba(x)
    ours = crossward.predict(results.models["newton"], frame)
    np.testing.assert_allclose(ours["probability_1"], expected[:, 1], atol=1e-5)
    assert figure(results.settings, scheme="newton").rounds <= 8


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"epsilon": 3}, "--epsilon"),
        ({"model": "mlp"}, "linear"),
        ({"classes": 3}, "several classes"),
    ],
)
def test_newton_is_refused_by_name_and_otherwise_left_out(settings, cause):
    from crossward.data.load import load_cohort
    from crossward.resolve import resolve

    frame, settings = clinic(classes=settings.get("classes", 2)), settings | {"classes": None}

    def schemes(chosen):
        return resolve(
            load_cohort(crossward.Plan.of(**COLUMNS, **settings, schemes=chosen), frame)
        ).schemes

    with pytest.raises(crossward.Refusal, match=cause):
        schemes("alone,newton")
    assert "newton" not in schemes(None) + schemes("all")
    assert "personalised" in schemes(None)


def test_no_coefficient_rests_on_a_few_patients_and_a_hold_out_is_fitted_too():
    frame = clinic().assign(rare=[1] + [0] * 194)
    ours = terms_of(frame, folds=1)
    assert np.isnan(ours.loc["rare", "estimate"])
    fit = sm.Logit(frame["y"], design(frame, ours)).fit(disp=0)
    assert_agree(ours, fit.params, fit.bse)
