"""The sum of a round's trained models, as it leaves the site."""

import math
from dataclasses import replace

import numpy as np
import torch

from crossward.arrays import Ints
from crossward.protocol.runs import POOL, Weights, by_run, moved
from crossward.protocol.train import Train, Update
from crossward.site.trainer import Trained

# Beyond this a model has diverged, though it is still finite; and it would not fit a secure sum.
_LARGEST_WEIGHT = 1e4


def no_update(request: Train, weights: Weights, sites: int) -> Update:
    runs = len(request.runs)
    return Update(
        _zeros(weights if request.share else {}, runs),
        _zeros(request.optimiser or request.control or {}, runs),
        np.zeros(runs),
        np.zeros((runs, sites), dtype=np.int64),
    )


def without_failures(trained: Trained, trainable: list[str], failed: Ints) -> Trained:
    finite = np.ones(len(trained.jobs), dtype=bool)
    for name, tensor in trained.weights.items():
        flat = tensor.reshape(len(tensor), -1)
        # NaN fails both comparisons. Buffers, such as variances, may rightly be large.
        limit = _LARGEST_WEIGHT if name in trainable else math.inf
        finite &= ((flat.amax(1) < limit) & (flat.amin(1) > -limit)).cpu().numpy()
    if finite.all():
        return trained
    for job, good in zip(trained.jobs, finite, strict=True):
        if not good:
            failed[job.run, slice(None) if job.site == POOL else job.site] = 1
    return trained.take(np.flatnonzero(finite))


def _zeros(like: Weights, runs: int) -> Weights:
    return {name: w.new_zeros(runs, *w.shape[1:], dtype=torch.float64) for name, w in like.items()}


def add_to(update: Update, trained: Trained, by_size: bool) -> None:
    runs = torch.tensor([job.run for job in trained.jobs], dtype=torch.long)
    shares = np.array([job.size if by_size else 1 for job in trained.jobs], dtype=float)
    np.add.at(update.share, runs.numpy(), shares)
    for totals, parts in ((update.weights, trained.weights), (update.optimiser, trained.optimiser)):
        for name, total in totals.items():
            factors = by_run(total.new_tensor(shares), total)
            total.index_add_(0, runs.to(total.device), parts[name] * factors)


def on_cpu(update: Update) -> Update:
    return replace(
        update,
        weights=moved(update.weights, "cpu"),
        optimiser=moved(update.optimiser, "cpu"),
        parts={site: on_cpu(part) for site, part in update.parts.items()},
    )
