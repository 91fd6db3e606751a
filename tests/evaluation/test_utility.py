"""The utility table, from predictions that the tests choose."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import COLUMNS, FIXED, clinic, course_of, figure, follow_up
from sklearn import metrics

import crossward
from crossward.evaluation.utility import Evaluation
from crossward.protocol.evaluate import ScoreMoments


def utility_of(frame, predictions, table="utility", **settings):
    """Every row is held out, in one fold."""
    with course_of(frame, "pooled", folds=1, **settings) as course:
        scoring, scored = course.sites._host._scoring, {}
        scoring._statistics.fold[:] = 0
        for name, p in predictions.items():
            p = np.asarray(p, dtype=float)
            if course.schema.task == "classification":
                p = np.log(np.column_stack([1 - p, p]) if p.ndim == 1 else p)
            held = scoring.as_held(np.arange(len(frame)), p.reshape(len(frame), -1))
            scoring.held[name] = held
            if course.plan.horizon:
                held.scores[:] = held.predictions
            scored[name] = ScoreMoments(len(p), held.scores.sum(0), (held.scores**2).sum(0))
        return Evaluation(course.sites, course.plan, course.schema, scored=scored).tables()[table]


def test_overall_rewards_telling_sites_apart_and_mean_does_not():
    frame = pd.DataFrame({"site": list("aabb"), "y": [0, 1, 0, 1], "x": range(4)})
    table = utility_of(frame, {"pooled": [0.1, 0.2, 0.8, 0.9]}, min_cell=1)
    assert figure(table, scope="mean", metric="auc").value == 1.0
    assert figure(table, scope="overall", metric="auc").value == 0.75
    assert figure(table, scope="mean", metric="auc").low < 0.5


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("spread", [1.0, 1e-4])
def test_figures_equal_scikit_learns(classes, spread):
    frame = clinic(classes=classes)
    random = np.random.default_rng(1)
    signal = np.eye(classes)[frame["y"]] + random.normal(size=(len(frame), classes))
    p = torch.from_numpy(spread * signal + np.arange(classes)).softmax(1).numpy()
    table = utility_of(frame, {"pooled": p})

    def expected(rows):
        y, own = frame["y"][rows], p[rows]
        scores = own[:, 1] if classes == 2 else own
        return {
            "auc": metrics.roc_auc_score(y, scores, multi_class="ovr"),
            "accuracy": metrics.accuracy_score(y, own.argmax(1)),
            "log_loss": metrics.log_loss(y, own),
            "average_precision": metrics.average_precision_score(y, scores),
            "brier": metrics.brier_score_loss(y, scores),
        }

    by_site = {site: expected(frame["site"] == site) for site in frame["site"].unique()}
    for metric, overall in expected(frame["y"] >= 0).items():
        values = [figure(table, group=site, metric=metric).value for site in by_site]
        assert values == pytest.approx([own[metric] for own in by_site.values()])
        mean = np.average(values, weights=[90, 60, 45])
        assert figure(table, scope="mean", metric=metric).value == pytest.approx(mean)
        ours = figure(table, scope="overall", metric=metric).value
        assert ours == pytest.approx(
            overall, abs=0.002 if metric in ("auc", "average_precision") else 1e-9
        )


def test_gain_is_the_paired_t_interval_and_positive_when_better():
    from scipy.stats import ttest_rel

    frame = clinic()
    y = frame["y"].to_numpy()
    alone = np.random.default_rng(0).uniform(0.2, 0.8, len(y))
    better = alone + 0.1 * (y - alone)
    table = utility_of(frame, {"alone": alone, "fedavg": better})
    expected = ttest_rel((alone - y)[:90] ** 2, (better - y)[:90] ** 2).confidence_interval()
    gain = figure(table, group="h00", metric="brier_gain")
    assert (gain.low, gain.high) == pytest.approx(expected)
    gains = table[table["metric"].str.endswith("_gain")]
    assert gains["metric"].nunique() == 8 and (gains["value"] >= 0).all()


def test_ten_copies_of_each_row_do_not_narrow_an_interval():
    frame = clinic().assign(person=range(195))
    p = np.random.default_rng(0).uniform(0.1, 0.9, 195)
    once = utility_of(frame, {"pooled": p}, patient="person")
    copies = np.repeat(range(195), 10)
    tenfold = utility_of(frame.iloc[copies], {"pooled": p[copies]}, patient="person")
    pd.testing.assert_frame_equal(once, tenfold)


def test_a_site_with_one_class_or_three_patients_has_a_reason_and_the_study_goes_on():
    frame = clinic((90, 60, 30, 3, 40))
    frame.loc[frame["site"] == "h02", "y"] = 0
    frame.loc[frame["site"] == "h04", "y"] = [1] * 2 + [0] * 38
    results = crossward.study(frame, **COLUMNS, schemes="all", audit_runs=4, rounds=2)
    for scheme in results.plan.schemes:
        one, three, few = (
            figure(results.utility, scheme=scheme, group=site, metric="auc")
            for site in ("h02", "h03", "h04")
        )
        assert np.isnan([one.value, three.value, few.value]).all()
        assert "in a class" in one.note and pd.isna(one.events) and "fewer than 5" in three.note
        assert pd.isna(three.patients) and pd.isna(few.events)
        mean = figure(results.utility, scheme=scheme, scope="mean", metric="auc")
        assert (mean.patients, mean.note) == (150, "over 2 of 5 sites")
        assert pd.isna(figure(results.utility, scheme=scheme, scope="overall", metric="auc").events)
    for table in (results.utility, results.privacy):
        assert (table["value"].isna() <= (table["note"] != "")).all()


def test_every_site_has_an_output_for_a_class_that_only_one_has():
    frame = clinic()
    frame.loc[[100, 101], "y"] = 2
    results = crossward.study(frame, **COLUMNS, **FIXED, schemes="alone,fedavg")
    assert results.schema.classes == ("0", "1", "2")
    assert results.models["alone"].models.members[0]["0.bias"].shape == (3, 3)
    assert results.utility.query("metric == 'log_loss'")["value"].notna().all()


def test_calibration_and_threshold_figures_equal_outside_software():
    import statsmodels.api as sm

    frame = clinic((400, 300))
    z = 0.5 + 0.25 * (frame["age"].to_numpy() - 60)
    y, p = frame["y"].to_numpy(), 1 / (1 + np.exp(-z))
    table = utility_of(frame, {"pooled": p}, threshold=0.3)
    for scope, group, n, tolerance in (("site", "h00", 400, 1e-6), ("overall", "", 700, 1e-4)):
        fits = {
            "calibration_slope": sm.Logit(y[:n], sm.add_constant(z[:n])),
            "calibration_intercept": sm.Logit(y[:n], np.ones(n), offset=z[:n]),
        }
        for metric, model in fits.items():
            fit, ours = (
                model.fit(disp=0, cov_type="HC0"),
                figure(table, scope=scope, group=group, metric=metric),
            )
            assert ours.value == pytest.approx(fit.params[-1], abs=tolerance)
            assert ours.high - ours.low == pytest.approx(3.92 * fit.bse[-1], rel=0.02)
        (tn, fp), (fn, tp) = metrics.confusion_matrix(y[:n], p[:n] >= 0.3)
        expected = {
            "sensitivity": tp / (tp + fn),
            "specificity": tn / (tn + fp),
            "net_benefit": (tp - fp * 3 / 7) / n,
        }
        for metric, value in expected.items():
            assert figure(table, scope=scope, group=group, metric=metric).value == pytest.approx(
                value
            )
    decisions = utility_of(frame, {"pooled": p}, "decisions")
    assert figure(decisions, scheme="pooled", threshold=0.3).net_benefit == pytest.approx(
        expected["net_benefit"], abs=0.002
    )
    assert figure(decisions, scheme="treat all", threshold=0.5).net_benefit == pytest.approx(
        2 * y.mean() - 1
    )
    points = utility_of(frame, {"pooled": p}, "calibration")
    assert points["rows"].sum() == 700 and 5 < len(points) <= 10
    assert np.average(points["observed"], weights=points["rows"]) == pytest.approx(y.mean())
    assert (points["observed"] * points["rows"]).round().min() >= 5


def test_regression_figures_equal_scikit_learns():
    frame = clinic().assign(y=lambda rows: rows["age"] + np.random.default_rng(0).normal(0, 9, 195))
    y, p = frame["y"], 0.5 * frame["age"] + 28
    table = utility_of(frame, {"pooled": p})
    expected = {
        "rmse": metrics.root_mean_squared_error(y, p),
        "mae": metrics.mean_absolute_error(y, p),
        "r2": metrics.r2_score(y, p),
        "calibration_slope": np.polyfit(p, y, 1)[0],
    }
    for metric, value in expected.items():
        assert figure(table, scope="overall", metric=metric).value == pytest.approx(value)


def test_the_c_index_is_within_site_and_equals_lifelines():
    from lifelines.utils import concordance_index

    frame = follow_up((150, 90))
    score = frame["age"].round(-1)
    table = utility_of(frame, {"pooled": score + 100 * (frame["site"] == "h01")}, time="days")
    own = [
        concordance_index(rows["days"], -score[rows.index], rows["y"])
        for _, rows in frame.groupby("site")
    ]
    assert [
        figure(table, group=s, metric="c_index").value for s in ("h00", "h01")
    ] == pytest.approx(own)
    assert min(own) < figure(table, scope="overall", metric="c_index").value < max(own)


def test_figures_at_a_horizon_allow_for_censoring():
    """They come out as if nobody had been lost, which dropping the censored does not."""
    frame = follow_up((12_000, 8_000), uncensored=True)
    log_odds = (frame["age"].to_numpy() - 60) / 10
    p, truth = 1 / (1 + np.exp(-log_odds)), frame["true days"] <= 20
    table = utility_of(frame, {"pooled": log_odds}, time="days", horizon=20, exclude="true days")
    known = (frame["y"] == 1) | (frame["days"] >= 20)
    for metric, measure in {
        "brier": lambda rows: metrics.brier_score_loss(truth[rows], p[rows]),
        "net_benefit": lambda rows: ((p >= 0.5) * (2 * truth - 1))[rows].mean(),
    }.items():
        ours = figure(table, scope="overall", metric=metric)
        assert ours.low < measure(known | True) < ours.high
    assert not ours.low < measure(known) < ours.high


def test_subgroups_have_their_own_figures_and_small_ones_none():
    frame = clinic((300, 200)).assign(group=["a"] * 150 + ["b"] * 347 + ["rare"] * 3)
    results = crossward.study(
        frame,
        **COLUMNS,
        **FIXED | {"audit_runs": 4},
        schemes="pooled",
        subgroups="group",
        exclude="group",
    )
    for table in (results.utility, results.privacy):
        assert {"group = a", "group = b"} <= set(table["group"])
        assert "group = rare" not in set(table["group"])
    a, b, everyone = (
        figure(results.utility, group=g, scope=s, metric="log_loss")
        for s, g in [("subgroup", "group = a"), ("subgroup", "group = b"), ("overall", "")]
    )
    assert (150 * a.value + 347 * b.value) / 497 == pytest.approx(everyone.value, abs=0.01)
    assert pd.isna(a.patients)


def test_a_suppressed_count_of_events_cannot_be_worked_out():
    frame = clinic((90, 60, 60))
    frame.loc[frame["site"] == "h02", "y"] = [1] * 2 + [0] * 58
    results = crossward.study(frame, **COLUMNS, **FIXED | {"audit_runs": 4}, schemes="alone,fedavg")
    overall = figure(results.utility, scheme="alone", scope="overall", metric="accuracy")
    assert overall.patients == 150 and "without h02" in overall.note
    assert results.calibration.query("scheme == 'alone'")["rows"].sum() == 150
    own = results.utility.query("group == 'h02'")
    assert len(own) and own["value"].isna().all()
    assert results.privacy.query("scope == 'class'")["patients"].isna().all()
