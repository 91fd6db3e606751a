"""FedProx, SCAFFOLD, FedAdam and personalisation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import COLUMNS, FIXED, clinic, course_of, figure, run, trained

import crossward
from crossward.plan import Plan
from crossward.protocol.runs import Scaling, Settings
from crossward.protocol.train import Update
from crossward.schemes import SCHEMES
from crossward.schemes.base import Stack, State


def test_fedprox_is_fedavg_at_mu_zero_and_stays_nearer_the_start_otherwise():
    def weights(scheme, mu):
        with course_of(clinic(), scheme, mu=mu, local_epochs=5) as course:
            return trained(course, [run(rounds=2)]).members[0]["0.weight"]

    torch.testing.assert_close(weights("fedprox", 0), weights("fedavg", 0), atol=0, rtol=0)
    assert weights("fedprox", 1).norm() < 0.6 * weights("fedavg", 0).norm()


def test_scaffold_reaches_the_pooled_optimum_of_unequal_quadratics_and_fedavg_does_not():
    x = np.r_[np.tile([-0.3, 0.3], 20), np.tile([-3.0, 3.0], 5)]
    y = np.r_[5 * x[:40], -x[40:]] + np.linspace(0, 0.01, 50)
    frame = pd.DataFrame({"site": ["a"] * 40 + ["b"] * 10, "x": x, "y": y})
    descent = replace(run(), settings=Settings(0.02, 0.0, 80, "sgd"))
    slopes = {}
    for scheme in ("scaffold", "fedavg"):
        with course_of(frame, scheme, local_epochs=20, batch_size=100, task="regression") as course:
            models = trained(course, [descent])
        slopes[scheme] = (
            models.members[0]["0.weight"] * models.scaling.scale * models.scaling.gain
        ).item()
    optimum = np.polyfit(x, y, 1)[0]
    assert slopes["scaffold"] == pytest.approx(optimum, abs=1e-3)
    assert abs(slopes["fedavg"] - optimum) > 0.1


def test_fedadam_steps_by_hand_and_averages_buffers_plainly():
    class Sites:
        def sum(self, request):
            total = {"w": request.weights["w"] + 0.5, "variance": torch.tensor([0.04])}
            return Update(total, {}, np.ones(1), np.zeros((1, 2), dtype=int))

    scaling = Scaling.of(torch.zeros(1, 1), torch.ones(1, 1), 1)
    stack = Stack("fedadam", Sites(), Plan(server_rate=0.1), ["w"], [run(rounds=1)], scaling)
    state = State([{"w": torch.tensor([1.0]), "variance": torch.tensor([0.05])}])
    for round in (1, 2):
        state = SCHEMES["fedadam"].step(stack, state, round)
        # Momentum 0.05, and a root mean square of 0.05. The run has stopped by round 2.
        assert state.members[0]["w"].item() == pytest.approx(1 + 0.1 * 0.05 / 0.051)
        assert state.members[0]["variance"].item() == pytest.approx(0.04)


def test_personalised_learns_each_sites_own_base_rate():
    frame = clinic((500, 400, 100))
    rare = frame[(frame["site"] == "h01") & (frame["y"] == 1)].sample(frac=0.85, random_state=0)
    settings = FIXED | {"rounds": 20, "schemes": "fedavg,personalised"}
    table = crossward.study(frame.drop(rare.index), **COLUMNS, **settings).utility
    shared, own = (
        figure(table, scheme=scheme, group="h01", metric="calibration_intercept").value
        for scheme in ("fedavg", "personalised")
    )
    assert shared < -1 and abs(own) < 0.25
