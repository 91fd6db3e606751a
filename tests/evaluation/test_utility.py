"""The utility table, from predictions that the tests choose."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import COLUMNS, FIXED, clinic, course_of, figure
from sklearn import metrics

import crossward
from crossward.evaluation.utility import Evaluation
from crossward.protocol.evaluate import ScoreMoments


def utility_of(frame, predictions, **settings):
    """Every row is held out, in one fold."""
    with course_of(frame, "pooled", folds=1, **settings) as course:
        scoring, scored = course.sites._host._scoring, {}
        scoring._fold[:] = 0
        for name, p in predictions.items():
            p = np.asarray(p, dtype=float)
            full = np.column_stack([1 - p, p]) if p.ndim == 1 else p
            scoring.keep(name, np.arange(len(frame)), torch.from_numpy(np.log(full)))
            odds = scoring._log_odds[name]
            scored[name] = ScoreMoments(len(odds), odds.sum(0), (odds**2).sum(0))
        return Evaluation(course.sites, scored, 1, course.plan.min_cell).table()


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
            "brier": metrics.brier_score_loss(y, scores),
        }

    by_site = {site: expected(frame["site"] == site) for site in frame["site"].unique()}
    for metric, overall in expected(frame["y"] >= 0).items():
        values = [figure(table, group=site, metric=metric).value for site in by_site]
        assert values == pytest.approx([own[metric] for own in by_site.values()])
        mean = np.average(values, weights=[90, 60, 45])
        assert figure(table, scope="mean", metric=metric).value == pytest.approx(mean)
        ours = figure(table, scope="overall", metric=metric).value
        assert ours == pytest.approx(overall, abs=0.002 if metric == "auc" else 1e-9)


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
    assert (table[table["metric"].str.endswith("_gain")]["value"] > 0).all()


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
        assert "one outcome class" in one.note and "fewer than 5" in three.note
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
    assert results.utility["value"].notna().all()
