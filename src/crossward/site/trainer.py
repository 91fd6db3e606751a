"""The one training loop. A single model is a stack of one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from crossward.arrays import Ints
from crossward.models.architecture import Architecture, Clip, Loss
from crossward.protocol.runs import Scaling, Weights, take
from crossward.site.batches import Batches, poisson_batches, shuffled_batches
from crossward.site.feeding import Feed, floats_per_row
from crossward.site.inputs import Inputs
from crossward.site.jobs import Job, chunks
from crossward.site.learners import Learners, Start
from crossward.site.machine import Machine
from crossward.tasks.base import Task

# A thin stack's batches are gathered several steps ahead, up to this many floats.
_FLOATS_AHEAD = {"cpu": 2**17, "cuda": 2**26}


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
        """Yields the jobs chunk by chunk, in a fixed order and on the device. Its arguments are
        left unchanged."""
        cut = [[job] for job in sorted(jobs, key=lambda job: -job.steps(self.batch_size))]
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
        device, size = self.machine.device, self.batch_size
        learners = Learners(self.architecture, jobs, start, [j.steps(size) for j in jobs], device)
        scaling = scaling.take([job.run for job in jobs]).to(device)
        # A stack works out its own gradients, and is spared autograd's bookkeeping.
        with torch.inference_mode(self.architecture.stacks):
            for _ in range(epochs):
                if jobs[0].noise:
                    batches = poisson_batches(jobs, device)
                else:
                    batches = shuffled_batches(jobs, size, device)
                self._epoch(batches, jobs, learners, scaling)
        return Trained(jobs, learners.weights(), learners.state(epochs))

    def _epoch(
        self, stretches: Iterator[Batches], jobs: list[Job], learners: Learners, scaling: Scaling
    ) -> None:
        runs, noise = 0, jobs[0].noise
        whole = Feed.of(self.architecture, self.inputs, scaling, spelled=bool(noise))
        ahead = _FLOATS_AHEAD[self.machine.device.type] // whole.floats_per_row
        for stretch in stretches:
            if stretch.rows.shape[1] != runs:
                # Jobs that have run out of rows drop off the end.
                runs = stretch.rows.shape[1]
                (weights, gradients), feed = learners.keep_to(runs), whole.first(runs)
                streams = [job.stream for job in jobs[:runs]]
            clip = Clip(noise.clip, stretch.patient) if noise else None
            for rows in stretch.in_blocks(ahead):
                targets = self.targets.index_select(0, rows.view(-1)).view(*rows.shape, -1)
                if self.task.standardised:
                    targets = (targets - scaling.offset[:runs, None]) / scaling.gain[:runs, None]
                for inputs, own in zip(feed.batches(rows), targets.unbind(), strict=True):
                    loss = Loss(self.task, own, stretch.share)
                    self.architecture.gradients(weights, inputs, loss, streams, gradients, clip)
                    learners.step()
