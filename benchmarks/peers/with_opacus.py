"""FedAvg with DP-SGD by Opacus at each site.

It uses the parts that `PrivacyEngine` assembles, without the slower `DataLoader`. On a model this
small, expanded weights are the fastest of Opacus's modes, before hooks and then ghost clipping.
"""

import warnings
from collections.abc import Callable
from functools import cache

import torch
from opacus.accountants.utils import get_noise_multiplier
from opacus.grad_sample import GradSampleModuleExpandedWeights
from opacus.optimizers import DPOptimizer
from torch import nn

from benchmarks.peers.peer_data import Rows
from benchmarks.peers.peer_models import adam, loss_of
from benchmarks.peers.with_loop import federate
from benchmarks.peers.work import BATCH_SIZE, CLIP, DELTA, Work

# The search for a multiplier starts from far too much noise, where the accountant's bound is loose.
warnings.filterwarnings("ignore", "Optimal order is the largest alpha")


def train(
    network: nn.Module, sites: list[Rows], work: Work, after_round: Callable[[], None]
) -> None:
    private = GradSampleModuleExpandedWeights(network)

    def epoch(rows: Rows) -> None:
        patients = len(rows.targets)
        steps = max(round(patients / BATCH_SIZE), 1)
        optimiser = DPOptimizer(
            adam(network.parameters(), work),
            noise_multiplier=_noise_multiplier(work.epsilon, steps, work.rounds),
            max_grad_norm=CLIP,
            expected_batch_size=patients / steps,
        )
        for drawn in torch.rand(steps, patients) < 1 / steps:
            inputs, targets = rows.take(drawn.nonzero().squeeze(1))
            optimiser.zero_grad(set_to_none=True)
            loss_of(private(inputs), targets).backward()
            optimiser.step()

    federate(network, sites, work.rounds, epoch, after_round)


@cache
def _noise_multiplier(epsilon: float, steps: int, epochs: int) -> float:
    """By the RDP accountant, which is the quickest with a guarantee."""
    return get_noise_multiplier(
        target_epsilon=epsilon,
        target_delta=DELTA,
        sample_rate=1 / steps,
        steps=steps * epochs,
        accountant="rdp",
    )
