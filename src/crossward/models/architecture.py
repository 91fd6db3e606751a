"""What the stack trainer needs from a kind of model."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

from crossward.protocol.runs import Weights
from crossward.tasks.base import Task

Streams = Sequence[np.random.Generator]


class Coded(NamedTuple):
    """A batch of a wide table, with its categories left as codes."""

    numbers: Tensor
    """Scaled, [runs, rows, numbers]."""
    codes: Tensor
    """[runs, rows, features]: the one input of each feature that may not be 0."""
    values: Tensor
    """Those inputs' values: 1, or 0 for a category that the run does not use."""


class Loss(NamedTuple):
    task: Task
    targets: Tensor
    share: Tensor | float

    def slope(self, logits: Tensor) -> Tensor:
        return self.task.slope(logits, self.targets, self.share)


class Clip(NamedTuple):
    """Bounds the norm of each patient's gradient."""

    bound: float
    patient: Tensor | None
    """[runs, rows]; None where each row is a patient."""


class Architecture(Protocol):
    """Inputs are [runs, rows, ...] and logits [runs, rows, outputs]."""

    trainable: list[str]
    """The weights that have gradients. The others are buffers."""
    floats_per_row: int
    """The size of one row's activations, roughly."""
    stacks: bool
    """Whether it takes more than one run at a time."""
    thread_safe: bool
    code_cost: int | None
    """The weights that one category's code picks out; None if it cannot take `Coded` inputs."""

    def initial(self, seed: int) -> Weights:
        """One run's starting weights, with no run axis."""

    def logits(self, weights: Weights, inputs: Tensor | Coded) -> Tensor: ...

    def gradients(
        self,
        weights: Weights,
        inputs: Tensor | Coded,
        loss: Loss,
        streams: Streams,
        into: Sequence[Tensor],
        clip: Clip | None = None,
    ) -> None:
        """Fills one of `into` for each of `trainable`. Each run has its own random stream."""
