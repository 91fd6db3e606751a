"""A peer's share of a study: it trains runs and scores those with held-out rows. No audit."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.peers.clock import Clock
from benchmarks.peers.peer_data import Data, Rows, Run, load
from benchmarks.peers.peer_models import loss_of, network_for
from benchmarks.peers.work import Work

Train = Callable[[nn.Module, list[Rows], Work, Callable[[], None]], None]
"""Trains a network in place by FedAvg over the sites, and calls back after each round."""

# Larger batches of images fall out of cache, and take longer.
_IMAGES_AT_ONCE = 128


def train_share(work: Work, train: Train, clock: Clock, process: int, of: int) -> list[float]:
    # Crossward does the same: Adam's moments can decay into denormals, which are slow.
    torch.set_flush_denormal(True)
    data, qualities = load(work), []
    for number in _shares(data.runs, of)[process]:
        torch.manual_seed(number)
        qualities += _train_run(work, train, clock, data, data.runs[number])[-1:]
    return qualities


def _shares(runs: list[Run], processes: int) -> list[list[int]]:
    """Longest first, each to the process with the fewest rows so far."""
    sizes = [int(run.training.sum()) for run in runs]
    shares: list[list[int]] = [[] for _ in range(processes)]
    for number in sorted(range(len(runs)), key=lambda n: -sizes[n]):
        min(shares, key=lambda share: sum(sizes[n] for n in share)).append(number)
    return shares


def _train_run(work: Work, train: Train, clock: Clock, data: Data, run: Run) -> list[float]:
    """Held-out quality: each round's for images, and the last round's for a table's fold."""
    training, held_out = data.by_site(run, run.training), data.by_site(run, run.held_out)
    network = network_for(work, data.rows.inputs.shape[1])
    qualities = []

    @clock.phase("evaluation")
    def draw_curves() -> None:
        # The paper's curves, which Crossward draws too, include the loss on the training images.
        _loss_and_accuracy(network, training)
        qualities.append(_loss_and_accuracy(network, held_out)[1])

    with clock.phase("training"):
        train(network, training, work, draw_curves if work.images else lambda: None)
    if held_out and not work.images:
        with clock.phase("evaluation"):
            qualities.append(_mean_auc(network, held_out))
    return qualities


@torch.inference_mode()
def _loss_and_accuracy(network: nn.Module, sites: list[Rows]) -> tuple[float, float]:
    batches = [batch for rows in sites for batch in rows.inputs.split(_IMAGES_AT_ONCE)]
    logits = torch.cat([network(batch) for batch in batches])
    targets = torch.cat([rows.targets for rows in sites])
    return float(loss_of(logits, targets)), float((logits.argmax(1) == targets).float().mean())


@torch.inference_mode()
def _mean_auc(network: nn.Module, sites: list[Rows]) -> float:
    """Crossward's headline: each site's own AUC, weighted by its patients."""
    aucs = [_auc(network(inputs).squeeze(1), targets == 1) for inputs, targets in sites]
    return float(np.average(aucs, weights=[len(rows.targets) for rows in sites]))


def _auc(scores: Tensor, events: Tensor) -> float:
    return float((scores[events, None] - scores[~events]).sign().mean() + 1) / 2
