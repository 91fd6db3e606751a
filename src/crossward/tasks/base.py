"""What the engine needs from a kind of outcome."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from crossward.arrays import Floats, Ints


@dataclass(frozen=True)
class Truth:
    """Some rows' outcomes."""

    outcome: Ints
    """The class, or whether the event was seen."""
    quantity: Floats
    """The measurement, or the follow-up time."""
    stratum: Ints
    """Rows are at risk together only within one."""

    def take(self, rows: Ints) -> Self:
        return type(self)(self.outcome[rows], self.quantity[rows], self.stratum[rows])

    def within(self, groups: Ints) -> Self:
        """Cuts the strata further, as when the rows are those of several runs."""
        strata = groups * (self.stratum.max(initial=0) + 1) + self.stratum
        return type(self)(self.outcome, self.quantity, strata)


class Task(ABC):
    """A model's outputs are *logits*; *predictions* are float64 [rows, width]."""

    outputs = 1
    width = 1
    standardised = False
    """Whether the model learns the outcome in units of its spread."""
    has_intercept = True
    """Whether the loss changes when one constant is added to every row's output."""

    @abstractmethod
    def targets(self, truth: Truth) -> Tensor:
        """[rows, ...], as `slope` takes them."""

    @abstractmethod
    def slope(self, logits: Tensor, targets: Tensor, share: Tensor | float) -> Tensor:
        """The gradient of the batch's loss, in which each row has its `share`. Padding has 0."""

    def predictions(self, logits: Tensor) -> Tensor:
        return logits

    def mix(self, predictions: Tensor, shares: Tensor) -> Tensor:
        """An ensemble's prediction, from its members' on the first axis."""
        return torch.sum(predictions * shares, 0)

    @abstractmethod
    def losses(self, predictions: Floats, truth: Truth) -> Floats: ...

    def tuning_losses(self, predictions: Floats, truth: Truth) -> Floats:
        """Lowest, on average, for the true model."""
        return self.losses(predictions, truth)

    def signal(self, predictions: Floats, truth: Truth) -> Floats:
        """What the audit reads: high where a row fits well, and near Gaussian over runs."""
        return -(self.losses(predictions, truth) ** 0.25)

    def signals(self, logits: Tensor, gain: Tensor, offset: Tensor, truth: Truth) -> Floats:
        """`signal` of several runs on the same rows, from their logits [runs, rows, outputs]."""
        predictions = self.predictions(logits.double() * gain[:, None] + offset[:, None])
        return np.array([self.signal(own, truth) for own in predictions.numpy()])

    def log_likelihood(self, losses: Floats) -> Floats:
        return -losses

    def row_gradients(self, x: Floats, scores: Floats, truth: Truth) -> Floats:
        """Of a linear model with one output, whose `scores` on the rows `x` are given."""
        return x * self._glm(scores, truth)[1][:, None]

    def derivatives(self, x: Floats, scores: Floats, truth: Truth) -> tuple[float, Floats, Floats]:
        """That model's summed loss, gradient and Hessian."""
        loss, residuals, curvatures = self._glm(scores, truth)
        return loss, np.einsum("i,ij->j", residuals, x), gram(x, curvatures)

    def _glm(self, scores: Floats, truth: Truth) -> tuple[float, Floats, Floats]:
        """The summed loss, and each row's first and second derivative in its score."""
        raise NotImplementedError

    def shokri_inputs(self, predictions: Floats, truth: Truth) -> Floats:
        """What stands in for the probability vector."""
        columns = np.column_stack([predictions, self.signal(predictions, truth)])
        return (columns - columns.mean(0)) / (columns.std(0) + 1e-12)


def gram(x: Floats, weights: Floats) -> Floats:
    """x' diag(weights) x. Through torch, which keeps to the calling thread's share of the cores."""
    return (torch.from_numpy(x * weights[:, None]).T @ torch.from_numpy(x)).numpy()
