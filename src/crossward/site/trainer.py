"""The one training loop. A single model is a stack of one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from torch import Tensor

from crossward.arrays import Ints
from crossward.models.architecture import Architecture, Clip, Coded, Loss
from crossward.models.optimisers import OPTIMISERS, fresh_state
from crossward.protocol.runs import Scaling, Weights, first, take
from crossward.site.batches import Batch, poisson_batches, shuffled_batches
from crossward.site.gradients import Penalty, noised
from crossward.site.inputs import Inputs, batch_for, floats_per_row, scaled_batch
from crossward.site.jobs import Job, chunks
from crossward.site.machine import Machine
from crossward.tasks.base import Task


@dataclass(frozen=True)
class Start:
    """Where jobs start from. A job's `start` is its position in each of these."""

    weights: Weights
    optimiser: Weights | None = None
    anchor: Weights | None = None
    """What a job's pull is towards, if not these weights."""
    correction: Weights | None = None
    """Added to every gradient, as in SCAFFOLD."""


@dataclass(frozen=True)
class Trained:
    jobs: list[Job]
    weights: Weights
    optimiser: Weights

    def take(self, index: Ints) -> "Trained":
        jobs = [self.jobs[n] for n in index]
        return Trained(jobs, take(self.weights, index), take(self.optimiser, index))


@dataclass(frozen=True)
class Trainer:
    machine: Machine
    architecture: Architecture
    task: Task
    inputs: Inputs
    targets: Tensor
    batch_size: int

    def train(
        self, jobs: list[Job], start: Start, scaling: Scaling, epochs: int
    ) -> Iterator[Trained]:
        """Yields the jobs chunk by chunk, in a fixed order. Its arguments are left unchanged."""
        cut = [[job] for job in jobs]
        if jobs and self.architecture.stacks:
            batch = min(self.batch_size, max(len(job.rows) for job in jobs))
            parameters = sum(tensor[0].numel() for tensor in start.weights.values())
            floats = 4 * parameters + 2 * batch * floats_per_row(self.architecture, self.inputs)
            cut = chunks(
                jobs, self.batch_size, floats, self.machine.device.type, self.machine.cores
            )
        work = partial(self._train_chunk, start=start, scaling=scaling, epochs=epochs)
        return self.machine.map(work, cut, self.architecture)

    def _train_chunk(self, jobs: list[Job], start: Start, scaling: Scaling, epochs: int) -> Trained:
        device, trainable = self.machine.device, self.architecture.trainable

        def own(tensors: Weights) -> Weights:
            return {
                name: t.to(device) for name, t in take(tensors, [j.start for j in jobs]).items()
            }

        weights = own(start.weights)
        state = own(start.optimiser) if start.optimiser else fresh_state(weights, trainable)
        scaling = scaling.take([job.run for job in jobs]).to(device)
        anchor = own(start.anchor) if start.anchor else weights
        penalty = Penalty.of(anchor, trainable, jobs, own(start.correction or {}))
        for _ in range(epochs):
            if jobs[0].noise:
                batches = poisson_batches(jobs, device)
            else:
                batches = shuffled_batches(jobs, self.batch_size, device)
            self._epoch(batches, jobs, weights, state, scaling, penalty)
        return Trained(jobs, _on_cpu(weights), _on_cpu(state) if start.optimiser else {})

    def _epoch(
        self,
        batches: Iterator[Batch],
        jobs: list[Job],
        weights: Weights,
        state: Weights,
        scaling: Scaling,
        penalty: Penalty,
    ) -> None:
        trainable, runs = self.architecture.trainable, 0
        for batch in batches:
            if len(batch.rows) != runs:
                # Jobs that have run out of rows drop off the end, and are left untouched.
                runs = len(batch.rows)
                jobs, scaling, penalty = jobs[:runs], scaling.first(runs), penalty.first(runs)
                weights, state = first(weights, runs), first(state, runs)
                rates = [job.settings.learning_rate for job in jobs]
                optimiser = OPTIMISERS[jobs[0].settings.optimiser](weights, state, trainable, rates)
                streams = [job.stream for job in jobs]
            targets = self.targets.index_select(0, batch.rows.view(-1)).view(*batch.rows.shape, -1)
            if self.task.standardised:
                targets = (targets - scaling.offset[:, None]) / scaling.gain[:, None]
            loss = Loss(self.task, targets, batch.share)
            if noise := jobs[0].noise:
                clip = Clip(noise.clip, batch.patient)
                inputs: Tensor | Coded = scaled_batch(
                    self.inputs, batch.rows, scaling.centre, scaling.scale
                )
                sums = self.architecture.gradients(weights, inputs, loss, streams, clip)
                gradients = noised(sums, jobs)
            else:
                inputs = batch_for(self.architecture, self.inputs, batch.rows, scaling)
                gradients = self.architecture.gradients(weights, inputs, loss, streams)
            for name, gradient in zip(trainable, gradients, strict=True):
                penalty.add_to(gradient, name, weights[name])
            optimiser.step(gradients)


def _on_cpu(tensors: Weights) -> Weights:
    return {name: tensor.cpu() for name, tensor in tensors.items()}
