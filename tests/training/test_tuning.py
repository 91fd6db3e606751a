import numpy as np
import pytest
import torch
from helpers import COLUMNS, clinic, course_of, figure

import crossward
from crossward.progress import Progress
from crossward.protocol.runs import Settings, Split, Subset
from crossward.protocol.train import Differences
from crossward.training.agenda import Agenda
from crossward.training.fitting import fit
from crossward.training.tuning import beats_by_a_standard_error, tune


def sums_of(d):
    d = np.array(d, dtype=float)
    return Differences(*np.array([[len(d), d.sum(), len(d), d @ d, d.sum(), len(d)]]).T)


def test_a_challenger_must_win_by_a_standard_error():
    # Sixteen differences of m +- 1 have a standard error of sqrt(16 / 15) / 4 = 0.258.
    noise = np.tile([1.0, -1.0], 8)
    assert beats_by_a_standard_error(sums_of(noise + 0.26))[0]
    assert not beats_by_a_standard_error(sums_of(noise + 0.255))[0]
    assert not beats_by_a_standard_error(sums_of([5.0] * 9))[0]


def test_a_useless_default_loses_and_a_diverged_one_too():
    good = Settings(0.05, 0.01, 5)
    with course_of(clinic((300, 200)), "fedavg", rounds=5, model="mlp") as course:
        for bad in (Settings(1e-7, 0.0, 5), Settings(1e30, 0.0, 5)):
            tuned = tune(course, {Subset(Split("all")): [bad, good]}, None, Progress())
            assert tuned.runs[0].settings == good


def test_given_settings_are_used_as_given():
    results = crossward.study(
        clinic(), **COLUMNS, schemes="all", rounds=4, learning_rate=0.0123, audit_runs=0
    )
    stepping = results.settings.query("scheme != 'newton'")
    assert stepping["scheme"].nunique() == 11
    assert set(stepping["rounds"]) == {4}
    assert set(stepping["learning_rate"]) == {0.0123}


def test_an_overfitting_model_is_stopped_early():
    results = crossward.study(
        clinic((300, 200), signal=0),
        **COLUMNS,
        **{"schemes": "pooled", "model": "mlp", "learning_rate": 0.03, "weight_decay": 0},
        audit_runs=0,
    )
    assert figure(results.settings, scheme="pooled").rounds < 10
    assert results.history["round"].max() == 30


@pytest.mark.parametrize("split", [Split("fold", 0), Split("half", 1)])
@pytest.mark.parametrize("scheme", ["fedavg", "pooled"])
def test_patients_outside_a_run_do_not_shape_its_model(scheme, split):
    """Not through scaling, categories, missing flags, tuning or stopping."""
    # The audit's runs take the final model's two rates, and redo only the stopping.
    rates = {"learning_rate": 0.02, "weight_decay": 0.001} if split.kind == "half" else {}

    def fitted_on(frame):
        with course_of(
            frame, scheme, model="mlp", hidden=8, audit_runs=4, folds=2, **rates
        ) as course:
            fitted = fit(course, Agenda.whole(course), Progress())
            training, _ = course.sites._host._records.patients.roles(split)
        n = [subset.split for subset in fitted.models.subsets].index(split)
        weights = {name: tensor[n] for name, tensor in fitted.models.members[0].items()}
        used = fitted.models.scaling.scale[n] != 0
        weights["0.weight"] = weights["0.weight"][:, used]
        return training, fitted.runs[n].settings, weights, course.schema

    frame = clinic()
    training, settings, weights, schema = fitted_on(frame)
    outside = np.flatnonzero(~training)
    frame.loc[outside, "lab"] = 1e6
    frame.loc[outside[:8], ["ward", "age", "smoker"]] = ["annex", np.nan, 7]
    if split.kind == "half":
        frame.loc[outside, "y"] = 1 - frame.loc[outside, "y"]
    _, new_settings, new_weights, new_schema = fitted_on(frame)
    assert len(new_schema.input_names) == len(schema.input_names) + 2
    assert new_settings == settings
    torch.testing.assert_close(new_weights, weights, atol=1e-4, rtol=1e-4)
