"""An epoch's batches for a chunk of jobs, longest first. Padding repeats a job's own row."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crossward.arrays import Floats, Ints
from crossward.site.jobs import Job


class Batches(NamedTuple):
    """Steps in a row, in which the same jobs take part."""

    rows: Tensor
    """[steps, the jobs that still have steps, width]."""
    share: Tensor | float
    """Each row's weight in the loss, [jobs, width, 1]; padding has none."""
    patient: Tensor | None = None
    """Under DP-SGD, where some patient has several rows: whose each row is."""

    def in_blocks(self, most_rows: int) -> Sequence[Tensor]:
        steps, jobs, width = self.rows.shape
        at_once = max(most_rows // (jobs * width), 1)
        return self.rows.split(at_once) if steps > at_once else [self.rows]


def shuffled_batches(jobs: list[Job], size: int, device: torch.device) -> Iterator[Batches]:
    lengths = np.array([len(job.rows) for job in jobs])
    steps = -(-lengths // size)
    padded = np.empty((len(jobs), lengths.max() + 1), dtype=np.int64)
    for row, job in zip(padded, jobs, strict=True):
        own = row[: len(job.rows)]
        own[:] = job.rows
        job.stream.shuffle(own)
        row[len(own) :] = own[0]
    done = 0
    # In each stretch the same jobs are active; it ends with the last batch of some of them.
    for end in np.unique(steps).tolist():
        active = int((steps >= end).sum())
        last = (end - 1) * size
        if end - 1 > done:
            full = padded[:active, done * size : last].reshape(active, -1, size).swapaxes(0, 1)
            yield Batches(torch.as_tensor(full.copy(), device=device), 1 / size)
        counts = np.minimum(lengths[:active] - last, size)[:, None]
        # BatchNorm cannot take a last batch of one row, so that one is padded too.
        width = min(max(counts.max(), 2), size)
        shares = ((np.arange(width) < counts) / counts)[..., None].astype(np.float32)
        rows = padded[None, :active, last : last + width].copy()
        yield Batches(torch.as_tensor(rows, device=device), torch.as_tensor(shares, device=device))
        done = end


def poisson_batches(jobs: list[Job], device: torch.device) -> Iterator[Batches]:
    """A patient's rows come together, and share a weight of one. A batch may be empty."""
    draws = [_draw(job) for job in jobs]
    steps = np.array([job.steps(0) for job in jobs])
    shape = (steps.max(), len(jobs), max(slot.max(initial=0) for _, slot, *_ in draws) + 1)
    rows, patients = np.zeros((2, *shape), dtype=np.int32)
    shares = np.zeros(shape, dtype=np.float32)
    for n, (job, (step, slot, own, patient, share)) in enumerate(zip(jobs, draws, strict=True)):
        rows[:, n] = job.rows[0] if len(job.rows) else 0
        rows[step, n, slot], patients[step, n, slot], shares[step, n, slot] = (
            own,
            patient + 1,
            share,
        )
    one_row_each = np.isin(shares, (0, 1)).all()
    widths = np.maximum((shares > 0).sum(-1).max(-1), 1).tolist()
    for n, width in enumerate(widths):
        own_rows, weight, owner = (
            torch.tensor(array[n, : (steps > n).sum(), :width], device=device)
            for array in (rows, shares, patients)
        )
        yield Batches(own_rows[None], weight[..., None], None if one_row_each else owner)


def _draw(job: Job) -> tuple[Ints, Ints, Ints, Ints, Floats]:
    """For each row drawn in an epoch: its step, place in the batch, number, patient and share."""
    assert job.noise
    order = np.argsort(job.noise.patient, kind="stable")
    _, first, counts = np.unique(job.noise.patient[order], return_index=True, return_counts=True)
    # One coin for each step and patient, tossed as a count and then as places.
    coins = len(first) * job.noise.steps
    heads = job.stream.choice(coins, job.stream.binomial(coins, 1 / job.noise.steps), replace=False)
    step, patient = np.divmod(np.sort(heads), max(len(first), 1))
    repeats = counts[patient]
    step, patient = np.repeat(step, repeats), np.repeat(patient, repeats)
    index = np.arange(len(step))
    nth_row = index - np.repeat(np.cumsum(repeats) - repeats, repeats)
    rows = job.rows[order[first[patient] + nth_row]]
    return step, index - np.searchsorted(step, step), rows, patient, 1 / counts[patient]
