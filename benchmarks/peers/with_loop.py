"""FedAvg as a plain PyTorch loop."""

from collections.abc import Callable

import torch
from torch import nn

from benchmarks.peers.peer_data import Rows
from benchmarks.peers.peer_models import adam, loss_of
from benchmarks.peers.work import BATCH_SIZE, Work


def train(
    network: nn.Module, sites: list[Rows], work: Work, after_round: Callable[[], None]
) -> None:
    def epoch(rows: Rows) -> None:
        optimiser = adam(network.parameters(), work)
        for inputs, targets in zip(*(t.split(BATCH_SIZE) for t in rows.shuffled()), strict=True):
            optimiser.zero_grad()
            loss_of(network(inputs), targets).backward()
            optimiser.step()

    federate(network, sites, work.rounds, epoch, after_round)


def federate(
    network: nn.Module,
    sites: list[Rows],
    rounds: int,
    epoch: Callable[[Rows], None],
    after_round: Callable[[], None],
) -> None:
    """`epoch` trains the network in place on one site's rows."""
    weights = [parameter.detach() for parameter in network.parameters()]
    all_rows = sum(len(rows.targets) for rows in sites)

    def assign(values: list[torch.Tensor]) -> None:
        for weight, value in zip(weights, values, strict=True):
            weight.copy_(value)

    for _ in range(rounds):
        start = [weight.clone() for weight in weights]
        mean = [torch.zeros_like(weight) for weight in weights]
        for rows in sites:
            assign(start)
            epoch(rows)
            for total, weight in zip(mean, weights, strict=True):
                total.add_(weight, alpha=len(rows.targets) / all_rows)
        assign(mean)
        after_round()
