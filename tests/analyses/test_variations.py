import numpy as np
import pytest
from helpers import COLUMNS, FIXED, clinic, figure

import crossward


def test_the_sweeps_default_cell_is_fedavg_itself():
    results = crossward.study(clinic(), **COLUMNS, **FIXED, schemes="fedavg", sweep=True)
    cell = figure(results.sweep, local_epochs=1, batch_size=32)
    assert cell.value == pytest.approx(figure(results.utility, scope="mean", metric="auc").value)
    # Three rounds, there and back, to three sites, of eight 4-byte numbers.
    assert cell.bytes_sent == 3 * 2 * 3 * 8 * 4
    assert results.sweep["overfitting"].nunique() >= 6


def test_simulated_sites_get_a_learning_curve():
    frame = clinic((400,)).drop(columns="site")
    frame[[f"noise {n}" for n in range(20)]] = np.random.default_rng(0).normal(size=(400, 20))
    results = crossward.study(frame, outcome="y", sites=2, schemes="pooled", audit_runs=0)
    assert results.learning["fraction"].tolist() == [0.125, 0.25, 0.5, 1]
    assert results.learning["value"].iloc[-1] > results.learning["value"].iloc[0] + 0.05


def test_a_site_that_is_left_out_gets_a_model_that_never_saw_it():
    frame = clinic((300, 200, 600))
    odd = frame["site"] == "h02"
    frame.loc[odd, "y"] = 1 - frame.loc[odd, "y"]
    table = crossward.study(
        frame, **COLUMNS, schemes="alone,pooled", leave_site_out=True, audit_runs=0, folds=2
    ).utility
    unseen = figure(table, scheme="pooled", scope="unseen_site", group="h02", metric="auc")
    own = figure(table, scheme="alone", scope="site", group="h02", metric="auc")
    gain = figure(table, scheme="pooled", scope="unseen_site", group="h02", metric="auc_gain")
    assert unseen.value < 0.25 and own.value > 0.75
    assert gain.value == pytest.approx(unseen.value - own.value)


def test_the_profile_suppresses_a_small_cell_and_its_complement():
    frame = clinic((90, 60))
    frame.loc[90:, "ward"] = ["east"] * 2 + ["north"] * 20 + ["south"] * 38
    profile = crossward.study(frame, **COLUMNS, **FIXED, schemes="pooled").profile
    shares = profile.query("site == 'h01' and feature == 'ward' and statistic == 'share'")["value"]
    np.testing.assert_allclose(shares, [np.nan, np.nan, 38 / 60])
    mean = figure(profile, site="h00", feature="age", statistic="mean").value
    assert mean == pytest.approx(frame["age"][:90].mean())
