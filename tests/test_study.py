"""Whole studies through the Python API."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import COLUMNS, FIXED, SeparateSites, clinic, figure, follow_up
from torch import nn

import crossward
from crossward.data.load import load_cohort
from crossward.engine import run_study
from crossward.progress import Progress
from crossward.site import jobs
from crossward.site.machine import Machine

TABLES = (
    "history",
    "utility",
    "privacy",
    "settings",
    "sites",
    "profile",
    "coefficients",
    "calibration",
)


def assert_same_tables(first, second, tolerance):
    for name in TABLES:
        # An attack's figures move in steps, so rounding can shift one by a patient.
        atol = max(tolerance, 0.005) if name == "privacy" and tolerance else tolerance
        pd.testing.assert_frame_equal(
            getattr(first, name), getattr(second, name), atol=atol, rtol=0
        )


@pytest.mark.parametrize(
    ("frame", "settings"),
    [
        (clinic(), {"schemes": "alone,average,ensemble,transfer,cyclic,fedavg"}),
        (
            clinic(),
            {"schemes": "alone,scaffold,personalised,newton", "rounds": 3, "leave_site_out": True},
        ),
        (
            follow_up(),
            {"schemes": "alone,fedadam,newton", "rounds": 3, "time": "days", "horizon": 20},
        ),
    ],
)
def test_sites_that_hold_only_their_own_rows_give_the_same_study(frame, settings):
    common = {"folds": 2, "audit_runs": 4, "site_dropout": 0.2, "subgroups": "ward"}
    plan = crossward.Plan.of(**COLUMNS, **common, **settings)
    simulated = crossward.study(frame, **plan.model_dump(exclude={"data"}))
    cohort = load_cohort(plan, frame)
    with Machine() as machine:
        sites = SeparateSites(cohort, simulated.plan, machine)
        separate = run_study(simulated.plan, sites, Progress())
    assert_same_tables(simulated, separate, 1e-4)


def test_workers_and_chunks_do_not_change_the_result_and_the_seed_does(monkeypatch):
    settings = {**COLUMNS, **FIXED, "model": "mlp", "dropout": 0.2, "audit_runs": 4}
    first = crossward.study(clinic(), **settings, jobs=1)
    monkeypatch.setitem(jobs.CHUNK_FLOATS, "cpu", 20_000)
    assert_same_tables(first, crossward.study(clinic(), **settings, jobs=3), 1e-4)
    other = crossward.study(clinic(), **settings, seed=1)
    assert not np.allclose(first.history["value"], other.history["value"], atol=1e-3)


def test_the_saved_plan_reruns_the_study(tmp_path):
    clinic().to_csv(tmp_path / "clinic.csv", index=False)
    settings = {**COLUMNS, "schemes": "alone,fedavg", "audit_runs": 4, "exclude": "smoker"}
    first = crossward.study(tmp_path / "clinic.csv", **settings, out=tmp_path / "out")
    assert_same_tables(first, crossward.study(tmp_path / "out" / "plan.toml"), 0)


def test_progress_only_moves_forward_and_ends_at_one():
    seen = []
    crossward.study(clinic(), **COLUMNS, audit_runs=4, progress=lambda _, done: seen.append(done))
    assert (np.diff(seen) > -1e-9).all()
    assert seen[-1] == pytest.approx(1)


def test_a_module_with_the_wrong_output_is_refused():
    with pytest.raises(crossward.Refusal, match=r"must give \(2, 1\)"):
        crossward.study(clinic(), **COLUMNS, model=lambda shape, _: nn.Linear(shape[0], 2))


@pytest.fixture
def squares(tmp_path):
    """Bright corners: top left for class 1."""
    random = np.random.default_rng(0)
    labels = random.integers(2, size=180)
    images = random.integers(100, size=(180, 8, 8), dtype=np.uint8)
    images[labels == 1, :3, :3] += 150
    path = tmp_path / "squares.npz"
    np.savez(
        path, x_train=images[:120], y_train=labels[:120], x_test=images[120:], y_test=labels[120:]
    )
    return path, labels[120:]


@pytest.mark.parametrize("model", ["cnn", "mlp", "custom"])
def test_images_are_learnt_and_evaluated_on_the_files_test_split(squares, model, tmp_path):
    def factory(shape, outputs):
        return nn.Sequential(nn.Conv2d(shape[0], 4, 3), nn.Flatten(), nn.Linear(144, outputs))

    path, labels = squares
    custom = factory if model == "custom" else None
    results = crossward.study(
        path,
        sites=2,
        model=custom or model,
        rounds=4,
        batch_size=8,
        schemes="alone,fedavg",
        out=tmp_path / "out",
    )
    auc = figure(results.utility, scheme="fedavg", scope="overall", metric="auc")
    assert auc.value > 0.95 and auc.patients == 60
    assert set(results.privacy[results.privacy["scope"] == "overall"]["patients"].dropna()) == {120}
    predictions = crossward.predict(tmp_path / "out/models/fedavg", path, model=custom)
    accuracy = figure(results.utility, scheme="fedavg", scope="overall", metric="accuracy")
    assert (predictions["prediction"].astype(int) == labels).mean() == pytest.approx(accuracy.value)


def mean_aucs(results):
    table = results.utility
    return table[(table["scope"] == "mean") & (table["metric"] == "auc")].set_index("scheme")[
        "value"
    ]


def test_heart_agrees_with_tuned_logistic_regression(real_data):
    auc = mean_aucs(
        crossward.study(
            real_data / "heart.csv", outcome="disease", site="hospital", exclude="num", audit_runs=0
        )
    )
    assert auc["pooled"] == pytest.approx(0.832, abs=0.02)
    assert auc["alone"] == pytest.approx(0.814, abs=0.02)
    assert auc["fedavg"] == pytest.approx(auc["pooled"], abs=0.02)


@pytest.mark.slow
def test_stroke_agrees_with_tuned_logistic_regression(real_data):
    auc = mean_aucs(
        crossward.study(real_data / "stroke.csv", outcome="FDEAD", site="COUNTRY", audit_runs=0)
    )
    assert auc["pooled"] == pytest.approx(0.793, abs=0.01)
    assert auc["alone"] == pytest.approx(0.783, abs=0.015)
    assert auc["fedavg"] == pytest.approx(auc["pooled"], abs=0.01)


@pytest.mark.slow
def test_the_cnn_finds_pneumonia(real_data):
    results = crossward.study(
        real_data / "pneumoniamnist.npz", sites=3, schemes="fedavg", audit_runs=0
    )
    auc = figure(results.utility, scope="overall", metric="auc")
    assert auc.patients == 624
    assert auc.value >= 0.91


@pytest.mark.parametrize("model", ["linear", "mlp"])
def test_categories_left_as_codes_train_the_same_model(model, monkeypatch):
    frame = clinic(classes=3).assign(code=[f"c{n % 23}" for n in range(195)])
    settings = {**COLUMNS, **FIXED, "model": model, "schemes": "alone,ensemble", "min_cell": 3}
    results = []
    for cost in (1e-9, 1e9):
        monkeypatch.setattr("crossward.site.feeding._PICK_COST", cost)
        results.append(crossward.study(frame, **settings))
    assert_same_tables(*results, 1e-4)


def test_a_site_of_five_alone_still_predicts_on_the_outcomes_scale():
    frame = clinic((90, 60, 5)).assign(y=np.random.default_rng(0).normal(140, 4, 155))
    table = crossward.study(frame, **COLUMNS, **FIXED, schemes="alone").utility
    assert figure(table, group="h02", metric="rmse").value < 15


def test_a_module_in_double_precision_trains():
    class Double(torch.nn.Linear):
        def forward(self, rows):
            return super().forward(rows.double())

    def auc(model):
        settings = {**COLUMNS, **FIXED, "schemes": "alone,cyclic", "model": model}
        return crossward.study(clinic(), **settings).utility.query("metric == 'auc'")["value"]

    double = auc(lambda shape, outputs: Double(shape[0], outputs).double())
    np.testing.assert_allclose(double, auc(lambda s, n: torch.nn.Linear(s[0], n)), atol=0.002)
