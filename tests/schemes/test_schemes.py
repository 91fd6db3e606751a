"""Each scheme on numbers worked by hand, and identities between schemes."""

import gc
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import COLUMNS, FIXED, clinic, course_of, run, trained
from torch import nn

import crossward
from crossward.plan import Plan
from crossward.prediction import predictions
from crossward.progress import Progress
from crossward.protocol.runs import Scaling, Split
from crossward.protocol.train import Update
from crossward.schemes import SCHEMES
from crossward.schemes.base import Stack, State


class HalfwaySites:
    """Sites of 10 and 30 rows. An epoch moves the one weight halfway to 0, and to 8."""

    names = ("small", "large")

    def __init__(self):
        self.kept = {}

    def ask(self, site, request):
        runs = len(request.runs)
        weight = request.weights["w"] if request.weights else self.kept[site]
        for _ in range(request.epochs):
            weight = (weight + 8 * site) / 2
        self.kept[site] = weight
        own = np.array([one.subset.site in (site, -1) for one in request.runs]) & request.active
        share = own * (10.0 + 20 * site if request.share == "size" else 1.0)
        total = {"w": weight * torch.from_numpy(share)}
        return Update(total, request.optimiser or {}, share, np.zeros((runs, 2), dtype=int))

    def sum(self, request):
        a, b = self.ask(0, request), self.ask(1, request)
        return Update({"w": a.weights["w"] + b.weights["w"]}, {}, a.share + b.share, a.failed)


@pytest.mark.parametrize(
    ("scheme", "settings", "expected"),
    [
        ("fedavg", {}, [5.5]),  # 4 -> (2 + 3 x 6) / 4 = 5 -> (2.5 + 3 x 6.5) / 4
        ("fedavg", {"weighting": "equal"}, [4.0]),
        ("fedavg", {"local_epochs": 2}, [5.875]),  # 4 -> 5.5 -> (1.375 + 3 x 7.375) / 4
        ("average", {}, [5.5]),  # (1 + 3 x 7) / 4
        ("ensemble", {}, [1.0, 7.0]),
        ("cyclic", {}, [5.25]),  # 4 -> 2 -> 5 -> 2.5 -> 5.25
        ("cyclic", {"cyclic_round": "epoch", "local_epochs": 2}, [1.0]),
        ("transfer", {}, [6.25]),  # 4 -> 2 -> 1 -> 4.5 -> 6.25
    ],
)
def test_two_steps_by_hand(scheme, settings, expected):
    scaling = Scaling.of(torch.zeros(1, 1), torch.ones(1, 1), 1)
    stack = Stack(scheme, HalfwaySites(), Plan.of(**settings), ["w"], [run(rounds=2)], scaling)
    state = State([{"w": torch.tensor([4.0])}])
    for step in (1, 2):
        state = SCHEMES[scheme].step(stack, state, step)
    assert [member["w"].item() for member in state.members] == expected
    if scheme == "ensemble":
        assert state.shares.tolist() == [[0.25, 0.75]]


def test_one_round_of_fedavg_is_parameter_averaging_and_two_are_not():
    models = {}
    for scheme in ("fedavg", "average"):
        with course_of(clinic(), scheme, model="mlp") as course:
            models[scheme] = trained(course, [run(rounds=1), run(rounds=2)]).members[0]["0.weight"]
    torch.testing.assert_close(models["fedavg"][0], models["average"][0])
    assert not torch.allclose(models["fedavg"][1], models["average"][1], atol=1e-3)


def probabilities(*arguments):
    return np.exp(predictions(*arguments))


def test_an_ensemble_averages_probabilities():
    frame = clinic(classes=3)
    saved = crossward.study(frame, **COLUMNS, **FIXED, schemes="ensemble").models["ensemble"]
    table = frame.astype({"ward": "category"})
    rows = [np.arange(len(frame))]
    each = [
        probabilities(
            replace(saved, models=replace(saved.models, members=[m], shares=None)), table, rows
        )
        for m in saved.models.members
    ]
    expected = np.average(each, axis=0, weights=[90, 60, 45])
    np.testing.assert_allclose(probabilities(saved, table, rows), expected, atol=1e-12)


def test_batch_norm_buffers_are_averaged_by_size():
    def factory(shape, outputs):
        return nn.Sequential(nn.BatchNorm1d(shape[0], momentum=1.0), nn.Linear(shape[0], outputs))

    frame = clinic((10, 30))[["site", "y"]].assign(x=[-1, 1] * 5 + [9, 11] * 15)
    with course_of(frame, "fedavg", factory, model="custom", standardise=False) as course:
        (weights,) = trained(course, [run(rounds=1)]).members
    assert weights["0.running_mean"].item() == pytest.approx(7.5)
    assert weights["0.num_batches_tracked"].dtype == torch.long
    assert weights["0.num_batches_tracked"].item() == 1


def test_sites_drop_out_at_the_stated_rate():
    runs = [run(Split("half", n), rounds=1) for n in range(200)]
    with course_of(clinic(), "fedavg", site_dropout=0.4, audit_runs=200) as course:
        stack = course.stack(runs)
        start = course._initial(runs)
        present = course.sites.sum(stack.request(1, start, absence=0.4)).share
        (weights,) = trained(course, runs).members
    assert present.mean() / 3 == pytest.approx(0.6, abs=0.06)
    moved = weights["0.weight"].flatten(1).any(1).numpy()
    assert moved.tolist() == (present > 0).tolist()
    assert not moved.all()


class FailsOnTheMarker(nn.Module):
    """Gives NaN on one site's rows, from its fifth batch there."""

    seen = 0

    def __init__(self, shape, outputs):
        super().__init__()
        self.linear = nn.Linear(shape[0], outputs)

    def forward(self, x):
        if self.training and (x[:, 0] > 1000).any():
            FailsOnTheMarker.seen += 1
            if FailsOnTheMarker.seen >= 5:
                return self.linear(x) * torch.nan
        return self.linear(x)


@pytest.mark.parametrize("scheme", ["fedavg", "average", "ensemble"])
def test_a_site_that_sends_nan_is_named_and_the_last_good_model_kept(scheme):
    frame = clinic()
    frame.loc[frame["site"] == "h01", "age"] += 2000
    settings = {**COLUMNS, **FIXED, "schemes": scheme, "folds": 1, "standardise": False}
    results = {}
    for rounds in (2, 5):
        FailsOnTheMarker.seen = 0
        results[rounds] = crossward.study(
            frame, model=FailsOnTheMarker, **settings | {"rounds": rounds}
        )
    early, late = ([f for f in results[n].findings if f.code == "diverged"] for n in (2, 5))
    assert not early and "at h01:" in late[0].message
    torch.testing.assert_close(*(results[n].models[scheme].models.members for n in (2, 5)))
    assert results[5].utility["note"].str.startswith("training diverged").all()


def test_memory_is_flat_over_rounds():
    def tensor_bytes():
        gc.collect()
        return sum(o.nbytes for o in gc.get_objects() if type(o) is torch.Tensor)

    sizes, rounds = [], iter(range(1, 201))

    def watch(_):
        if next(rounds) in (20, 200):
            sizes.append(tensor_bytes())

    with course_of(clinic((12,) * 100), "fedavg", model="mlp") as course:
        course.train(course.stack([run(rounds=200)]), watch, Progress())
    assert sizes[1] <= sizes[0] + 50_000
