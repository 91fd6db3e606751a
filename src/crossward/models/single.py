"""Models that are limited by arithmetic: one run at a time, with autograd."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor

from crossward.models.architecture import Clip, Coded, Loss, Streams
from crossward.protocol.runs import Weights


class Single(ABC):
    stacks = False
    code_cost: int | None = None
    trainable: list[str]

    @abstractmethod
    def forward(self, weights: Weights, inputs: Tensor, streams: Streams | None) -> Tensor:
        """One run, with no run axis. It is in training mode when it has `streams`."""

    def logits(self, weights: Weights, inputs: Tensor | Coded) -> Tensor:
        assert isinstance(inputs, Tensor)
        with torch.no_grad():
            return self.forward({name: w[0] for name, w in weights.items()}, inputs[0], None)[None]

    def gradients(
        self,
        weights: Weights,
        inputs: Tensor | Coded,
        loss: Loss,
        streams: Streams,
        clip: Clip | None = None,
    ) -> list[Tensor]:
        assert isinstance(inputs, Tensor)
        if clip:
            return self._clipped(weights, inputs, loss, streams, clip)
        own = {name: tensor[0].detach() for name, tensor in weights.items()}
        leaves = [own[name].requires_grad_() for name in self.trainable]
        logits = self.forward(own, inputs[0], streams)[None]
        slope = loss.slope(logits.detach())
        gradients = torch.autograd.grad(logits, leaves, slope, materialize_grads=True)
        return [gradient.to_dense()[None] for gradient in gradients]

    def _clipped(
        self, weights: Weights, inputs: Tensor, loss: Loss, streams: Streams, clip: Clip
    ) -> list[Tensor]:
        """One patient at a time, so that no layer can mix patients."""
        assert isinstance(loss.share, Tensor)
        rows = torch.arange(inputs.shape[1], device=inputs.device)
        patient = rows if clip.patient is None else clip.patient[0]
        sums = [torch.zeros_like(weights[name]) for name in self.trainable]
        for one in patient[loss.share[0, :, 0] > 0].unique():
            own = patient == one
            own_loss = Loss(loss.task, loss.targets[:, own], loss.share[:, own])
            gradients = self.gradients(weights, inputs[:, own], own_loss, streams)
            norm = float(torch.nn.utils.get_total_norm(gradients))
            if math.isfinite(norm):
                for total, gradient in zip(sums, gradients, strict=True):
                    total.add_(gradient, alpha=clip.bound / max(norm, clip.bound))
        return sums
