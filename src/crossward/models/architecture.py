"""What the stack trainer needs from a kind of model."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from torch import Tensor

from crossward.protocol.runs import Weights

Slope = Callable[[Tensor], Tensor]
"""Logits to the loss's gradient with respect to them."""
Streams = Sequence[np.random.Generator]


class Architecture(Protocol):
    """Inputs are [runs, rows, ...] and logits [runs, rows, outputs]."""

    trainable: list[str]
    """The weights that have gradients. The others are buffers."""
    floats_per_row: int
    """The size of one row's activations, roughly."""
    stacks: bool
    """Whether it takes more than one run at a time."""
    thread_safe: bool

    def initial(self, seed: int) -> Weights:
        """One run's starting weights, with no run axis."""

    def logits(self, weights: Weights, inputs: Tensor) -> Tensor: ...

    def gradients(
        self, weights: Weights, inputs: Tensor, slope: Slope, streams: Streams
    ) -> list[Tensor]:
        """One for each of `trainable`, in training mode. Each run has its own random stream."""
