"""A stack's trainable weights as one buffer, [runs, values], so that one call steps them all."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from crossward.protocol.runs import Weights

# In floats: each run then starts on a cache line.
_ALIGNMENT = 16
# Outputs. With fewer, rows would be too short for vector instructions.
_FEWEST_TRANSPOSED = 16


class Layout:
    def __init__(self, weights: Weights, trainable: Sequence[str], transposed: bool) -> None:
        """`transposed` lays matrices out as [inputs, outputs], which batched products prefer."""
        self._shapes = {name: weights[name].shape[1:] for name in trainable}
        self._transposed = transposed
        self._spans: dict[str, slice] = {}
        self.size = self.matrices = 0
        """Matrices and kernels come first. After them are biases and normalisation gains."""
        for name in sorted(trainable, key=lambda name: len(self._shapes[name]) < 2):
            self._spans[name] = slice(self.size, self.size + math.prod(self._shapes[name]))
            self.size = self._spans[name].stop
            if len(self._shapes[name]) >= 2:
                self.matrices = self.size

    def zeros(self, runs: int, device: torch.device) -> Tensor:
        return torch.zeros(runs, self.size + -self.size % _ALIGNMENT, device=device)

    def pack(self, named: Weights, runs: Tensor, device: torch.device, prefix: str = "") -> Tensor:
        flat = self.zeros(len(runs), device)
        for name, view in self.views(flat).items():
            view.copy_(named[prefix + name][runs])
        return flat

    def unpack(self, flat: Tensor) -> Weights:
        return {name: view.contiguous() for name, view in self.views(flat).items()}

    def views(self, flat: Tensor) -> Weights:
        views = {}
        for name, shape in self._shapes.items():
            values = flat[:, self._spans[name]]
            if self._transposed and len(shape) == 2 and shape[0] >= _FEWEST_TRANSPOSED:
                views[name] = values.view(len(flat), shape[1], shape[0]).mT
            else:
                views[name] = values.view(len(flat), *shape)
        return views
