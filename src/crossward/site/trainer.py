"""The one training loop. A single model is a stack of one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from crossward.arrays import Ints
from crossward.models.adam import Adam, fresh_state
from crossward.models.architecture import Architecture
from crossward.models.tasks import Classification
from crossward.protocol.runs import Scaling, Weights, take
from crossward.site.inputs import Inputs, scaled_batch
from crossward.site.machine import Machine

# Floats that a chunk's step may touch. Larger chunks save dispatch and lose the cache.
_CHUNK_FLOATS = {"cpu": 2**21, "cuda": 2**27}
# Below this, a step is mostly Python, and a second thread only fights for the GIL.
_WORTH_A_CORE = 2**17


@dataclass(frozen=True)
class Job:
    """One run at one site."""

    start: int
    """Its position in the starting weights."""
    run: int
    """Its position in the scaling."""
    site: int
    rows: Ints
    stream: np.random.Generator
    learning_rate: float
    weight_decay: float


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
    task: Classification
    inputs: Inputs
    targets: Tensor
    batch_size: int

    def train(
        self,
        jobs: list[Job],
        weights: Weights,
        optimiser: Weights | None,
        scaling: Scaling,
        epochs: int,
    ) -> Iterator[Trained]:
        """Yields the jobs chunk by chunk, in a fixed order. Its arguments are left unchanged."""

        def train_chunk(chunk: list[Job]) -> Trained:
            starts = [job.start for job in chunk]
            own = self._on_device(take(weights, starts))
            if optimiser is None:
                state = fresh_state(own, self.architecture.trainable)
            else:
                state = self._on_device(take(optimiser, starts))
            own_scaling = scaling.take([job.run for job in chunk])
            for _ in range(epochs):
                self._epoch(chunk, own, state, own_scaling)
            return Trained(chunk, _on_cpu(own), _on_cpu(state) if optimiser else {})

        return self.machine.map(train_chunk, self._chunks(jobs, weights), self.architecture)

    def _steps(self, job: Job) -> int:
        return -(-len(job.rows) // self.batch_size)

    def _chunks(self, jobs: list[Job], weights: Weights) -> list[list[Job]]:
        """Longest first, so that the runs that still have rows are always a chunk's first."""
        jobs = sorted(jobs, key=lambda job: (-self._steps(job), job.learning_rate))
        if not jobs or not self.architecture.stacks:
            return [[job] for job in jobs]
        batch = min(self.batch_size, max(len(job.rows) for job in jobs))
        parameters = sum(tensor[0].numel() for tensor in weights.values())
        floats = 4 * parameters + 2 * batch * self.architecture.floats_per_row
        most = _CHUNK_FLOATS[self.machine.device.type] // floats
        share = sum(map(self._steps, jobs)) / self.machine.cores
        chunks: list[list[Job]] = [[]]
        steps = 0
        for job in jobs:
            size = len(chunks[-1])
            if size and (size >= most or (steps >= share and size * floats >= _WORTH_A_CORE)):
                chunks.append([])
                steps = 0
            chunks[-1].append(job)
            steps += self._steps(job)
        return chunks

    def _epoch(self, jobs: list[Job], weights: Weights, state: Weights, scaling: Scaling) -> None:
        device, size = self.machine.device, self.batch_size
        lengths = np.array([len(job.rows) for job in jobs])
        steps = -(-lengths // size)
        order = self._shuffled(jobs, lengths)
        centre, scale = scaling.centre.to(device), scaling.scale.to(device)
        done = 0
        # In each stretch the same runs are active; it ends with the last batch of some of them.
        for end in np.unique(steps).tolist():
            runs = int((steps >= end).sum())
            active = {name: tensor[:runs] for name, tensor in weights.items()}
            streams = [job.stream for job in jobs[:runs]]
            adam = Adam(
                weights,
                state,
                self.architecture.trainable,
                [job.learning_rate for job in jobs[:runs]],
                [job.weight_decay for job in jobs[:runs]],
            )
            own_rows, own_centre, own_scale = order[:runs], centre[:runs], scale[:runs]
            for step in range(done, end):
                share: Tensor | float = 1 / size
                width = size
                if step == end - 1:
                    share = _row_shares(
                        np.minimum(lengths[:runs] - step * size, size), size, device
                    )
                    width = share.shape[1]
                rows = own_rows[:, step * size : step * size + width].contiguous()
                targets = self.targets.index_select(0, rows.view(-1)).view(runs, width, -1)
                batch = scaled_batch(self.inputs, rows, own_centre, own_scale)
                slope = partial(self._slope, targets, share)
                adam.step(self.architecture.gradients(active, batch, slope, streams))
            done = end

    def _shuffled(self, jobs: list[Job], lengths: Ints) -> Tensor:
        """[jobs, rows]. Padding repeats a job's own row: no other may reach its model."""
        order = np.empty((len(jobs), lengths.max() + 1), dtype=np.int32)
        for row, job in zip(order, jobs, strict=True):
            row[: len(job.rows)] = job.stream.permutation(job.rows)
            row[len(job.rows) :] = row[0]
        return torch.from_numpy(order).to(self.machine.device)

    def _slope(self, targets: Tensor, share: Tensor | float, logits: Tensor) -> Tensor:
        return self.task.slope(logits, targets).mul_(share)

    def _on_device(self, weights: Weights) -> Weights:
        return {name: tensor.to(self.machine.device) for name, tensor in weights.items()}


def _on_cpu(weights: Weights) -> Weights:
    return {name: tensor.cpu() for name, tensor in weights.items()}


def _row_shares(counts: Ints, size: int, device: torch.device) -> Tensor:
    """Each row's weight in its batch's mean loss, [runs, rows, 1]; padding has none."""
    # BatchNorm cannot take a last batch of one row, so that one is padded too.
    width = min(max(counts.max(), 2), size)
    shares = (np.arange(width) < counts[:, None]) / counts[:, None]
    return torch.tensor(shares[..., None], dtype=torch.float32, device=device)
