"""A site's side of a training round: its jobs, the state that it keeps, and its update."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from crossward.arrays import Ints
from crossward.models.optimisers import fresh_state
from crossward.protocol.runs import POOL, Models, Weights, by_run, take
from crossward.protocol.train import Observation, Release, Train, Update
from crossward.randomness import key, stream
from crossward.schema import Schema
from crossward.site.auditing import Auditing
from crossward.site.jobs import Job
from crossward.site.private import Private
from crossward.site.records import Asked, Records
from crossward.site.trainer import Start, Trained, Trainer


@dataclass(frozen=True)
class _Kept:
    slots: dict[tuple[int, int], int]
    """(run, site) to a position in the stack."""
    weights: Weights
    optimiser: Weights


class Training:
    def __init__(
        self,
        records: Records,
        trainer: Trainer,
        auditing: Auditing,
        private: Private | None,
        schema: Schema,
    ) -> None:
        self._private, self._schema = private, schema
        self._records, self._trainer, self._auditing = records, trainer, auditing
        self._kept: dict[str, _Kept] = {}

    def train(self, request: Train, asked: Asked) -> Update:
        places = [
            (n, site)
            for n, run in enumerate(request.runs)
            for site in (
                (POOL,) if run.subset.site == POOL else self._records.sites_of(run.subset, asked)
            )
        ]
        kept = self._state(request, places)
        weights = kept.weights if kept else request.weights
        assert weights is not None
        jobs = [
            self._job(request, run, site, asked, kept.slots[run, site] if kept else run)
            for run, site in places
            if request.active[run]
        ]
        update, observation = self._no_update(request, weights), request.observation
        if observation:
            update.parts.update(
                {n: self._no_update(request, weights) for n in observation.insiders}
            )
            if observation.before:
                received = Models([run.subset for run in request.runs], request.scaling, [weights])
                self._auditing.observe(
                    "before", received, observation.phases, [asked] * len(request.runs)
                )
        for trained in self._trainer.train(
            [job for job in jobs if job],
            Start(weights, kept.optimiser if kept else request.optimiser),
            request.scaling,
            request.epochs,
        ):
            good = self._without_failures(trained, update.failed)
            if kept:
                slots = torch.tensor([job.start for job in good.jobs], dtype=torch.long)
                for name, tensor in (good.weights | good.optimiser).items():
                    (kept.weights | kept.optimiser)[name][slots] = tensor
            if request.share:
                _add(update, good, by_size=request.share == "size")
            if observation:
                self._observe(request, observation, good)
                for site, part in update.parts.items():
                    own = good.take(np.flatnonzero([job.site == site for job in good.jobs]))
                    _add(part, own, by_size=request.share == "size")
        return update

    def _no_update(self, request: Train, weights: Weights) -> Update:
        runs = len(request.runs)
        return Update(
            _zeros(weights if request.share else {}, runs),
            _zeros(request.optimiser or {}, runs),
            np.zeros(runs),
            np.zeros((runs, len(self._records.site_rows)), dtype=np.int64),
        )

    def _observe(self, request: Train, observation: Observation, trained: Trained) -> None:
        runs = [job.run for job in trained.jobs]
        subsets = [request.runs[run].subset for run in runs]
        models = Models(subsets, request.scaling.take(runs), [trained.weights])
        sites = [(job.site,) for job in trained.jobs]
        self._auditing.observe("local", models, observation.phases[runs], sites)

    def release(self, request: Release, asked: Asked) -> Weights:
        kept = self._kept[request.name]
        return take(kept.weights, [kept.slots[request.run, asked[0]]])

    def forget(self, name: str) -> None:
        self._kept.pop(name, None)

    def resolve(self, models: Models) -> Models:
        """Fills in the weights of models that are kept here. Another site's runs have no rows."""
        if models.kept is None:
            return models
        kept = self._kept[models.kept]
        slots = [kept.slots.get((n, subset.site), 0) for n, subset in enumerate(models.subsets)]
        return replace(models, members=[take(kept.weights, slots)])

    def _state(self, request: Train, places: list[tuple[int, int]]) -> _Kept | None:
        if not request.keep:
            return None
        if request.weights is not None:
            weights = take(request.weights, [run for run, _ in places])
            optimiser = fresh_state(weights, self._trainer.architecture.trainable)
            slots = {place: n for n, place in enumerate(places)}
            self._kept[request.name] = _Kept(slots, weights, optimiser)
        return self._kept[request.name]

    def _job(self, request: Train, run: int, site: int, asked: Asked, start: int) -> Job | None:
        subset, settings = request.runs[run].subset, request.runs[run].settings
        records, split, private = self._records, subset.split, self._private
        sites = asked if site == POOL else (site,)
        rows = records.rows(subset, sites, "training")
        secret = key(*records.secrets) if site == POOL else records.secrets[site]
        draws = stream(secret, split.label, request.round)
        if request.absence and draws.random() < request.absence:
            return None
        if private:
            noise = private.noise(request.name, split, sites, rows, request.epochs, self._schema)
            return Job(start, run, site, rows, private.stream(split, draws), settings, noise)
        # A model of so few patients alone would spell out their records.
        if not len(rows) or (subset.site >= 0 and records.too_small[site]):
            return None
        return Job(start, run, site, rows, draws, settings)

    def _without_failures(self, trained: Trained, failed: Ints) -> Trained:
        # A sum is not finite if any term is not, and it is far quicker than testing each.
        sums = [w.reshape(len(w), -1).sum(1) for w in trained.weights.values()]
        finite = torch.stack(sums).isfinite().all(0).numpy()
        if finite.all():
            return trained
        for job, good in zip(trained.jobs, finite, strict=True):
            if not good:
                failed[job.run, slice(None) if job.site == POOL else job.site] = 1
        return trained.take(np.flatnonzero(finite))


def _zeros(like: Weights, runs: int) -> Weights:
    return {name: torch.zeros(runs, *w.shape[1:], dtype=torch.float64) for name, w in like.items()}


def _add(update: Update, trained: Trained, by_size: bool) -> None:
    runs = torch.tensor([job.run for job in trained.jobs], dtype=torch.long)
    shares = np.array([job.size if by_size else 1 for job in trained.jobs], dtype=float)
    np.add.at(update.share, runs.numpy(), shares)
    parts = trained.weights | trained.optimiser
    for name, total in (update.weights | update.optimiser).items():
        total.index_add_(0, runs, parts[name] * by_run(torch.from_numpy(shares), total))
