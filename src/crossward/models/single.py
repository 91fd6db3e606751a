"""Models that are limited by arithmetic: one run at a time, with autograd."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from crossward.models.architecture import Slope, Streams
from crossward.protocol.runs import Weights


class Single(ABC):
    stacks = False
    trainable: list[str]

    @abstractmethod
    def forward(self, weights: Weights, inputs: Tensor, streams: Streams | None) -> Tensor:
        """One run, with no run axis. It is in training mode when it has `streams`."""

    def logits(self, weights: Weights, inputs: Tensor) -> Tensor:
        with torch.no_grad():
            return self.forward({name: w[0] for name, w in weights.items()}, inputs[0], None)[None]

    def gradients(
        self, weights: Weights, inputs: Tensor, slope: Slope, streams: Streams
    ) -> list[Tensor]:
        own = {name: tensor[0] for name, tensor in weights.items()}
        leaves = [own[name].requires_grad_() for name in self.trainable]
        logits = self.forward(own, inputs[0], streams)[None]
        gradients = torch.autograd.grad(
            logits, leaves, slope(logits.detach()), materialize_grads=True
        )
        return [gradient.contiguous()[None] for gradient in gradients]
