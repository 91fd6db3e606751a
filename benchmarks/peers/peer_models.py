"""Crossward's models and optimiser, as a PyTorch user would write them."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from benchmarks.peers.work import HIDDEN, Work

# Crossward's, which is Keras's.
_ADAM_EPSILON = 1e-7


def network_for(work: Work, features: int) -> nn.Module:
    if work.images:
        return _paper_cnn()
    if work.model == "mlp":
        return nn.Sequential(nn.Linear(features, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1))
    linear = nn.Linear(features, 1)
    for parameter in linear.parameters():
        nn.init.zeros_(parameter)
    return linear


def loss_of(logits: Tensor, targets: Tensor) -> Tensor:
    if logits.shape[1] > 1:
        return nn.functional.cross_entropy(logits, targets)
    return nn.functional.binary_cross_entropy_with_logits(logits.squeeze(1), targets)


def adam(parameters: Iterable[Tensor], work: Work) -> torch.optim.Adam:
    """Biases decay too, unlike Crossward's: a second group would slow the peers' step."""
    return torch.optim.Adam(
        parameters,
        work.learning_rate,
        eps=_ADAM_EPSILON,
        weight_decay=work.weight_decay,
        fused=work.fused_peers or None,
    )


def _paper_cnn() -> nn.Module:
    network = nn.Sequential(
        *(nn.Conv2d(3, 32, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(8 * 8 * 64, 512), nn.ReLU(), nn.Linear(512, 10)),
    )
    for parameter in network.parameters():
        (nn.init.xavier_uniform_ if parameter.ndim > 1 else nn.init.zeros_)(parameter)
    return network
