"""Fits cut into parcels and filled by replicas, in this process but through the codec."""

import itertools
import pickle
from concurrent.futures import Future
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from helpers import FIXED, clinic, follow_up
from models.backbones import image_file, random_backbone
from runtime.studies import SMALL, assert_same_study
from torch import nn

import crossward
from crossward.codec import encode
from crossward.data.load import load_cohort
from crossward.engine import run_study
from crossward.progress import Progress
from crossward.protocol.runs import Split
from crossward.resolve import resolve
from crossward.runtime.portable import Portable
from crossward.runtime.replica import Consignment, Order, Original, Replica
from crossward.runtime.simulated import SimulatedSites
from crossward.site.ledger import Overspent
from crossward.site.machine import Machine
from crossward.training.agenda import Agenda
from crossward.training.fitting import fit
from crossward.training.opening import Opening

NEVER_DIALLED = "127.0.0.1:1"
PRIVATE = {**SMALL, "epsilon": 3, "rounds": 2, "batch_size": 128}


class Replicas:
    """Three take turns, and the first fills each of its orders twice."""

    def send(self, cohort, plan, factory):
        sent = pickle.dumps(Consignment.of(cohort, plan, factory))
        self.replicas = [Replica(pickle.loads(sent), 1) for _ in range(self.count())]
        self._turns, self.orders = itertools.cycle(self.replicas), 0

    def count(self):
        return 3

    def submit(self, order, rank, listener):
        replica, reply = next(self._turns), Future()
        if replica is self.replicas[0]:
            replica.fill(order)
        reply.set_result(replica.fill(order))
        self.orders += 1
        return reply


@pytest.fixture
def both_ways(monkeypatch):
    workers = Replicas()

    @contextmanager
    def connect(address):
        yield workers
        for replica in workers.replicas:
            replica.close()

    monkeypatch.setattr("crossward.runtime.cluster.connect", connect)
    # The splits and the noisy description of both studies; all later noise stays fresh.
    monkeypatch.setattr("crossward.runtime.simulated.fresh_secret", lambda: 7)

    def studies(data, **settings):
        spread = crossward.study(data, **settings, scheduler=NEVER_DIALLED)
        assert workers.orders > len(spread.plan.schemes)
        return crossward.study(data, **settings), spread

    return studies


def with_dropout(shape, outputs):
    return nn.Sequential(nn.Linear(shape[0], 4), nn.Dropout(0.2), nn.Linear(4, outputs))


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("frame", "settings"),
    [
        (clinic(), {"schemes": "alone,fedavg"}),
        (clinic(), {"schemes": "all", "rounds": 2, "site_dropout": 0.2, "leave_site_out": True}),
        slow(clinic(), {"schemes": "all", "subgroups": "ward"}),
        (clinic(classes=3), {**FIXED, "model": "mlp", "dropout": 0.2, "audit_runs": 4}),
        (follow_up(), {"rounds": 2, "time": "days", "horizon": 20}),
        (clinic().assign(y=lambda rows: rows["age"] + rows["y"]), {"rounds": 2, "folds": 1}),
        (clinic(), {**FIXED, "audit_released": True, "audit_runs": 10, "schemes": "alone,fedavg"}),
        (clinic(), {**FIXED, "model": with_dropout, "schemes": "alone,fedavg", "audit_runs": 4}),
        (clinic(), {**FIXED, "site": None, "sites": 2, "sweep": True, "schemes": "pooled"}),
        (clinic((90, 60, 3)), {**FIXED, "schemes": "alone,personalised", "audit_runs": 4}),
    ],
)
def test_parcels_give_the_same_study(both_ways, frame, settings):
    assert_same_study(*both_ways(frame, **SMALL | settings))


def test_the_same_runs_diverge(both_ways):
    settings = {**FIXED, "learning_rate": 1e6, "audit_runs": 4, "schemes": "alone,fedavg"}
    local, spread = both_ways(clinic(), **SMALL | settings)
    assert "diverged" in {finding.code for finding in spread.findings}
    assert_same_study(local, spread)


def test_folds_that_stop_at_different_rounds_give_one_history(both_ways):
    # Tuning trains on too few rows to show, so the history is the folds' own.
    settings = {"schemes": "pooled", "min_cell": 170, "folds": 3, "learning_rate": 0.5}
    local, spread = both_ways(clinic((175, 20), signal=0), **SMALL | settings)
    assert len(spread.history) > 0
    assert_same_study(local, spread)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["cnn", "resnet18", "frozen"])
def test_parcels_give_the_same_study_of_images(both_ways, tmp_path, model):
    settings = {**FIXED, "sites": 2, "rounds": 1, "schemes": "alone,fedavg", "model": model}
    settings |= {"learning_rate": 1e-4, "audit_runs": 4}
    shape = (16, 16, 1) if model == "cnn" else (8, 112, 1)
    if model != "cnn":
        backbone = random_backbone(tmp_path / "backbone.safetensors")
        settings |= {"model": "resnet18", "frozen": model == "frozen", "pretrained": backbone}
    assert_same_study(*both_ways(image_file(tmp_path / "images.npz", 48, shape), **settings))


@pytest.mark.slow
def test_under_dp_only_the_released_models_differ(both_ways):
    settings = {**PRIVATE, "epsilon": "3,inf", "schemes": "alone,pooled,fedavg,personalised"}
    local, spread = both_ways(clinic((300, 200)), **settings)
    assert_same_study(local, spread, but=["models"])
    assert "epsilon" in set(spread.privacy["metric"])


@contextmanager
def opened(settings, entropy=None):
    cohort = load_cohort(crossward.Plan.of(**settings), clinic((300, 200)))
    plan = resolve(cohort)
    with Machine(1, "cpu") as machine:
        sites = SimulatedSites(cohort, plan, machine, entropy=entropy)
        Opening(plan, sites, None)
        yield Consignment.of(cohort, plan, None), sites


def final_and_fold(sites, fingerprint=None):
    original = Original(sites.plan, sites.entropy, fingerprint or sites.host.fingerprint())
    agenda = Agenda([Split("all"), Split("fold")], Split("all"), [])
    return encode(Order(original, "fedavg", sites.plan, agenda))


def test_no_two_trainings_share_noise_and_the_ledger_books_only_one():
    with opened(PRIVATE) as (consignment, sites):
        one, other = Replica(consignment, 1), Replica(consignment, 1)
        fits = [Portable.from_bytes(own.fill(final_and_fold(sites))) for own in (one, one, other)]
        one.close(), other.close()
        for first, second in itertools.combinations(fits, 2):
            ours, theirs = (own.fitted.models.members[0]["0.weight"] for own in (first, second))
            assert not torch.allclose(ours[0], theirs[0], atol=1e-4)
            # A fold is never released, so its noise is seeded. Its patients are the same too.
            torch.testing.assert_close(ours[1], theirs[1])
            assert first.holdings.pages == second.holdings.pages
        fits[0].settle(sites.host)
        with pytest.raises(Overspent, match="second training"):
            fits[1].settle(sites.host)


def test_a_replica_that_draws_other_splits_is_refused():
    with opened(PRIVATE) as (consignment, sites), opened(PRIVATE) as (_, others):
        replica = Replica(consignment, 1)
        with pytest.raises(crossward.Refusal, match="other splits"):
            replica.fill(final_and_fold(sites, others.host.fingerprint()))
        replica.close()


def test_stored_fits_stand_in_for_training():
    settings = {**SMALL, "rounds": 2, "schemes": "alone,ensemble,fedavg,personalised,newton"}
    stored = {}

    def storing(course, agenda, progress):
        def pending():
            fitted = fit(course, agenda, progress)
            stored[course.name] = Portable.of(course.sites.host, course.name, fitted).to_bytes()
            return fitted

        return pending

    def restoring(course, agenda, progress):
        return lambda: Portable.from_bytes(stored[course.name]).settle(course.sites.host)

    results = []
    for fitter in (storing, restoring):
        with opened(settings) as (_, sites):
            results.append(run_study(sites.plan, sites, Progress(), fitter=fitter))
    assert_same_study(*results)
    assert np.isfinite(results[1].privacy["value"]).any()
