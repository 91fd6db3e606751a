"""A site's side of a training round: its jobs and its update."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from crossward.protocol.runs import POOL, Models, Settings, moved
from crossward.protocol.train import Observation, Train, Update
from crossward.randomness import key, stream
from crossward.schema import Schema
from crossward.site.auditing import Auditing
from crossward.site.jobs import Job
from crossward.site.keeping import Keeping
from crossward.site.private import Private
from crossward.site.records import Asked, Records
from crossward.site.trainer import Trained, Trainer
from crossward.site.updates import add_to, no_update, on_cpu, without_failures

# The precision of the prior on a site's own intercept: enough to bound it at a one-class site.
_INTERCEPT_PRECISION = 0.25


class Training:
    def __init__(
        self,
        records: Records,
        trainer: Trainer,
        keeping: Keeping,
        auditing: Auditing,
        private: Private | None,
        schema: Schema,
    ) -> None:
        self._records, self._trainer, self._keeping = records, trainer, keeping
        self._auditing, self._private, self._schema = auditing, private, schema

    def train(self, request: Train, asked: Asked) -> Update:
        """Only the sum comes off the device; what the site keeps stays there."""
        device = self._trainer.machine.device
        weights, optimiser, control = (
            own and moved(own, device)
            for own in (request.weights, request.optimiser, request.control)
        )
        request = replace(request, weights=weights, optimiser=optimiser, control=control)
        places = [
            (n, site)
            for n, run in enumerate(request.runs)
            for site in (
                (POOL,) if run.subset.site == POOL else self._records.sites_of(run.subset, asked)
            )
        ]
        start, positions = self._keeping.start(request, places)
        jobs = [
            job
            for (run, site), position in zip(places, positions, strict=True)
            if request.active[run] and (job := self._job(request, run, site, asked, position))
        ]
        empty = partial(no_update, request, start.weights, len(self._records.site_rows))
        update, observation = empty(), request.observation
        if observation:
            update.parts.update({site: empty() for site in observation.insiders})
            if observation.before and request.weights:
                subsets = [run.subset for run in request.runs]
                received = Models(subsets, request.scaling, [request.weights])
                self._auditing.observe(
                    "before", received, observation.phases, [asked] * len(subsets)
                )
        trainer = replace(self._trainer, batch_size=request.batch_size)
        for trained in trainer.train(jobs, start, request.scaling, request.epochs):
            finite = without_failures(trained, trainer.architecture.trainable, update.failed)
            good = self._keeping.finish(request, start, finite)
            if request.share:
                add_to(update, good, by_size=request.share == "size")
            if observation:
                self._observe(request, observation, good)
                for site, part in update.parts.items():
                    own = good.take(np.flatnonzero([job.site == site for job in good.jobs]))
                    add_to(part, own, by_size=request.share == "size")
        return on_cpu(update)

    def _observe(self, request: Train, observation: Observation, trained: Trained) -> None:
        runs = [job.run for job in trained.jobs]
        subsets = [request.runs[run].subset for run in runs]
        models = Models(subsets, request.scaling.take(runs), [trained.weights])
        sites = [(job.site,) for job in trained.jobs]
        self._auditing.observe("local", models, observation.phases[runs], sites)

    def _job(self, request: Train, run: int, site: int, asked: Asked, start: int) -> Job | None:
        subset, settings = request.runs[run].subset, request.runs[run].settings
        records, split, private = self._records, subset.split, self._private
        if site == POOL:
            sites, secret = asked, key(*records.secrets)
            rows = records.rows(subset, asked, "training")
        else:
            sites, secret = (site,), records.secrets[site]
            rows = records.rows_at(split, site, "training")
        draws = stream(
            secret, split.label, request.round, *["adaptation"] * bool(request.adaptation)
        )
        if request.absence and draws.random() < request.absence:
            return None
        job = Job(start, run, site, rows, draws, settings, pull=(request.pull, request.pull))
        if private:
            noise = private.noise(request, split, sites, rows, self._schema)
            job = job._replace(stream=private.stream(split, draws), noise=noise)
        # A model of so few patients alone would spell out their records.
        elif not len(rows) or (
            (subset.site >= 0 or request.adaptation) and records.too_small[site]
        ):
            return None
        if adaptation := request.adaptation:
            rate = adaptation.rate / math.sqrt(job.steps(request.batch_size))
            pull = (adaptation.precision / job.size, _INTERCEPT_PRECISION / job.size)
            job = job._replace(settings=Settings(rate, 0.0, settings.rounds), pull=pull)
        return job
