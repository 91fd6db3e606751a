"""Sampling, clipping and noise."""

import random

import numpy as np
import pytest
import torch
from helpers import COLUMNS, clinic, figure, follow_up, gradients_of, needs_cuda
from torch import nn

import crossward
from crossward.data.draft import draft_plan
from crossward.data.load import load_cohort
from crossward.models import cnn, single
from crossward.models.architecture import Clip, Loss
from crossward.models.custom import Custom
from crossward.models.dense import Dense
from crossward.protocol.runs import Scaling, Settings
from crossward.randomness import Entropy
from crossward.site.batches import poisson_batches
from crossward.site.inputs import ArrayInputs
from crossward.site.jobs import Job, Noise
from crossward.site.learners import Learners, Start
from crossward.site.machine import Machine
from crossward.site.private import Private
from crossward.site.records import Records
from crossward.site.trainer import Trainer
from crossward.tasks.classification import Classification

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def seeded_entropy(request, monkeypatch):
    if "does_not_come_from_the_seed" not in request.node.name:
        monkeypatch.setattr("secrets.randbits", random.Random(0).getrandbits)


def job(patient, steps, seed=0, multiplier=1.0, clip=1.0):
    noise = Noise(steps, multiplier, clip, 40.0, np.array(patient, dtype=int))
    rows = np.arange(len(patient), dtype=np.int32)
    return Job(0, 0, 0, rows, np.random.default_rng(seed), Settings(1.0, 0.0, 1, "sgd"), noise)


def test_each_step_takes_whole_patients_independently():
    patient = np.repeat(np.arange(40), [1, 3] * 20)[::-1]
    sizes, taken = [], np.zeros(40)
    for seed in range(300):
        for batch in poisson_batches([job(patient, 8, seed), job([0], 2)], CPU):
            share = batch.share[0, :, 0].numpy()
            totals = np.bincount(patient[batch.rows[0, 0].numpy()], share, 40)
            assert np.isin(totals.round(5), (0, 1)).all()
            sizes.append(totals.sum())
            taken += totals
    assert len(sizes) == 2400
    assert np.mean(sizes) == pytest.approx(5, abs=0.15)
    # A binomial's variance: batches of a fixed size would have none.
    assert np.var(sizes) == pytest.approx(40 * (1 / 8) * (7 / 8), rel=0.1)
    assert taken.min() > 240 and taken.max() < 360


def mlp(shape, outputs):
    return nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Linear(6, outputs))


@pytest.mark.parametrize("patient", [None, [1, 1, 2, 3, 3, 3, 4, 0]])
@pytest.mark.parametrize("kind", ["dense", "custom", "mapped"])
def test_clipping_equals_opacus_gradients_clipped_by_patient(kind, patient):
    from opacus import GradSampleModule

    torch.manual_seed(0)
    x, y, module = 3 * torch.randn(8, 4), torch.randint(3, (8,)), mlp(None, 3)
    architecture = Dense(list("abcd"), (6,), 3) if kind == "dense" else Custom(mlp, (4,), 3)
    architecture.maps_rows = kind == "mapped"
    weights = {
        name: p.detach().clone()[None]
        for name, p in zip(architecture.trainable, module.parameters(), strict=True)
    }
    owner = torch.tensor(patient or [1, 2, 3, 4, 5, 6, 7, 0])
    share = (owner > 0) / torch.bincount(owner)[owner]
    loss = Loss(Classification(3), torch.eye(3)[y][None], share[None, :, None])
    clip = Clip(3.0, owner[None] if patient else None)
    ours = gradients_of(architecture, weights, x[None], loss, clip)

    wrapped = GradSampleModule(module, loss_reduction="sum")
    nn.functional.cross_entropy(wrapped(x.requires_grad_()), y, reduction="sum").backward()
    by_row = torch.cat([p.grad_sample.flatten(1) for p in module.parameters()], 1)
    by_patient = torch.stack([by_row[owner == n].mean(0) for n in owner[owner > 0].unique()])
    norms = by_patient.norm(dim=1)
    assert norms.min() < 3 < norms.max()
    expected = by_patient.renorm(2, 0, 3.0).sum(0)
    torch.testing.assert_close(
        torch.cat([g.flatten() for g in ours]), expected, atol=1e-5, rtol=1e-4
    )


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("rows_at_once", [3, 100])
def test_a_cnns_batched_clipping_equals_one_patient_at_a_time(monkeypatch, device, rows_at_once):
    monkeypatch.setattr(cnn, "has_bfloat16", lambda device: False)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.manual_seed(0)
    architecture = cnn.Cnn((8, 8, 1), 3, 0.0)
    weights = {name: w[None].to(device) for name, w in architecture.initial(0).items()}
    size = sum(w.numel() for w in weights.values())
    monkeypatch.setitem(single._GRADIENT_FLOATS, device, rows_at_once * size)
    owner = torch.tensor([1, 1, 2, 3, 3, 3, 3, 4, 5, 6, 0], device=device)
    share = ((owner > 0) / torch.bincount(owner)[owner])[None, :, None]
    loss = Loss(Classification(3), torch.eye(3)[torch.randint(3, (1, 11))].to(device), share)
    x = torch.randn(1, 11, 8, 8, 1).to(device)
    x[0, 8] = torch.nan

    def clipped():
        return gradients_of(architecture, weights, x, loss, Clip(0.5, owner[None]))

    batched = clipped()
    architecture.maps_rows = False
    torch.testing.assert_close(batched, clipped(), atol=1e-5, rtol=1e-4)
    # Five patients with finite gradients, each clipped to 0.5.
    assert 0.3 < torch.nn.utils.get_total_norm(batched) <= 2.5


@pytest.mark.parametrize("released", [False, True])
def test_an_empty_batch_is_a_step_of_noise_over_the_expected_batch(monkeypatch, released):
    empty = job([], 4, multiplier=3.0, clip=2.0)
    if released:
        empty = empty._replace(stream=Entropy().stream())
        # None of its noise may come from a generator that can be predicted.
        monkeypatch.delattr(torch, "Generator")
    architecture, task = Dense([str(n) for n in range(4000)], (), 1), Classification(2)
    start = {name: tensor[None] for name, tensor in architecture.initial(0).items()}
    scaling = Scaling.of(torch.zeros(1, 4000), torch.ones(1, 4000), 1)
    with Machine(1, "cpu") as machine:
        trainer = Trainer(
            machine, architecture, task, ArrayInputs(torch.ones(1, 4000)), torch.ones(1, 1), 32
        )
        (result,) = trainer.train([empty], Start(start), scaling, 1)
    # Four steps of noise 3 x 2, each over an expected 40 / 4 patients.
    assert result.weights["0.weight"].std() == pytest.approx(2 * 6 / 10, rel=0.05)
    assert result.weights["0.weight"].mean().abs() < 0.1


def test_a_sites_noise_goes_to_its_weights_in_their_own_order():
    """A site replays stored requests, so its noise must not depend on the layout in memory."""
    architecture = Dense(list("abc"), (20,), 1)
    start = {name: torch.zeros(1, *w.shape) for name, w in architecture.initial(0).items()}
    own = job([], 1, multiplier=40.0)._replace(stream=Entropy(1).stream())
    learners = Learners(architecture, [own], Start(start), [1], CPU)
    learners.keep_to(1)
    learners.step()
    ours = torch.cat([weight.flatten() for weight in learners.weights().values()])
    np.testing.assert_allclose(-ours, Entropy(1).stream().standard_normal(101, np.float32), 1e-6)


PRIVATE = {**COLUMNS, "epsilon": 3, "rounds": 2, "audit_runs": 0, "folds": 2}


def test_a_released_models_noise_does_not_come_from_the_seed():
    dictionary = {
        "age": {"type": "number", "range": (20, 100)},
        "lab": {"type": "number", "range": (-4, 4)},
        "ward": {"type": "category", "levels": ["east", "north", "south"]},
    }
    first, second = (
        crossward.study(clinic(), **PRIVATE, schemes="fedavg", dictionary=dictionary).models[
            "fedavg"
        ]
        for _ in range(2)
    )
    assert first.schema == second.schema
    assert first.models.scaling.centre[0, :2].tolist() == [60, 0]
    difference = first.models.members[0]["0.weight"] - second.models.members[0]["0.weight"]
    assert difference.abs().max() > 1e-3


def test_every_scheme_spends_its_budget_and_no_more():
    results = crossward.study(clinic((500, 300)), **PRIVATE, schemes="all")
    spent = results.privacy.query("metric == 'epsilon'")
    assert spent["scheme"].nunique() == 11 and "newton" not in results.models
    assert spent["value"].between(2.9, 3.0).all()
    assert (results.settings["rounds"] == 2).all() and results.profile.empty


def test_a_patient_at_two_sites_must_be_declared_and_halves_each_sites_budget():
    frame = clinic().assign(person=[*range(194), 0])
    with pytest.raises(crossward.Refusal, match="--sites-per-patient 2"):
        crossward.study(frame, **PRIVATE, patient="person")
    cohort = load_cohort(crossward.Plan.of(**PRIVATE, patient="person", sites_per_patient=2), frame)
    private = Private(Records(cohort, [1, 2, 3], cohort.plan), cohort.plan)
    assert [ledger.budget.epsilon for ledger in private.ledgers] == [1.5] * 3


def test_who_trains_and_where_does_not_follow_from_the_seed():
    plan = crossward.Plan.of(outcome="y", sites=3, epsilon=3, folds=1)
    first, second = (load_cohort(plan, clinic().drop(columns="site")) for _ in range(2))
    assert 0.2 < (first.site == second.site).mean() < 0.5
    one, other = (Records(first, [1, 2, 3], plan).patients.trainable for _ in range(2))
    assert 0.5 < (one == other).mean() < 0.85


def test_a_dictionary_drafted_from_the_rows_is_not_taken_as_public(tmp_path):
    clinic().to_csv(tmp_path / "clinic.csv", index=False)
    draft = draft_plan(crossward.Plan.of(data=tmp_path / "clinic.csv", **COLUMNS), tmp_path)
    (tmp_path / "plan.toml").write_text(draft)
    with pytest.raises(crossward.Refusal, match="drafted from the patients' rows"):
        crossward.study(tmp_path / "plan.toml", epsilon=3)


def test_scaling_and_categories_come_from_noisy_counts():
    frame = clinic((3000, 2000))
    frame.loc[:7, "ward"] = "a rare ward"
    saved = crossward.study(frame, **PRIVATE, schemes="fedavg").models["fedavg"]
    assert [f.levels for f in saved.schema.features if f.name == "ward"] == [
        ("east", "north", "south")
    ]
    centre, scale = saved.models.scaling.centre[0, 0], saved.models.scaling.scale[0, 0]
    assert 55 < centre < 70 and abs(centre - frame["age"].mean()) > 0.1
    assert 8 < 1 / scale < 35


def test_the_intercept_is_corrected_after_clipping(monkeypatch):
    frame = clinic((9000, 7000))
    frame = frame[(frame["y"] == 0) | (frame.index % 4 == 0)]

    def intercept():
        settings = PRIVATE | {"rounds": 4, "clip": 0.7, "batch_size": 128}
        table = crossward.study(frame, **settings, schemes="fedavg").utility
        return figure(table, scope="overall", metric="calibration_intercept").value

    corrected = intercept()
    monkeypatch.setattr("crossward.engine.recalibrated", lambda sites, name, models: models)
    assert abs(corrected) < abs(intercept()) / 2


def test_a_regression_learns_under_dp():
    frame = clinic((3000, 2000)).assign(y=lambda rows: rows["age"] * 2 + 8 * np.sin(rows.index))
    table = crossward.study(
        frame, **PRIVATE | {"rounds": 5}, schemes="fedavg", confirm="all"
    ).utility
    assert figure(table, scope="overall", metric="r2").value > 0.7


def test_several_epsilons_give_a_curve_and_one_set_of_models():
    settings = PRIVATE | {"epsilon": "1,inf", "audit_runs": 4}
    results = crossward.study(clinic((500, 300)), **settings, schemes="fedavg")
    curve = results.tradeoff.query("metric == 'auc' and observer in ('', 'outsider')")
    assert curve["epsilon"].tolist() == [1, 1, np.inf, np.inf]
    assert figure(results.privacy, scope="overall", metric="epsilon").value <= 1


def test_survival_and_batch_norm_are_refused():
    with pytest.raises(crossward.Refusal, match="Survival cannot use --epsilon"):
        crossward.study(follow_up(), **PRIVATE, time="days")
    with pytest.raises(crossward.Refusal, match="BatchNorm"):
        crossward.study(
            clinic(),
            **PRIVATE,
            model=lambda s, n: nn.Sequential(nn.Linear(s[0], n), nn.BatchNorm1d(n)),
        )
