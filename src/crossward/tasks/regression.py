"""A measurement, by squared error. Predictions are in the outcome's own units."""

import numpy as np
import torch
from torch import Tensor

from crossward.arrays import Floats
from crossward.tasks.base import Task, Truth


class Regression(Task):
    standardised = True

    def targets(self, truth: Truth) -> Tensor:
        return torch.tensor(truth.quantity[:, None], dtype=torch.float32)

    def slope(self, logits: Tensor, targets: Tensor, share: Tensor | float) -> Tensor:
        return (logits - targets).mul_(share)

    def losses(self, predictions: Floats, truth: Truth) -> Floats:
        return (predictions[:, 0] - truth.quantity) ** 2

    def log_likelihood(self, losses: Floats) -> Floats:
        return -losses / (2 * losses.mean() + 1e-300)

    def _glm(self, scores: Floats, truth: Truth) -> tuple[float, Floats, Floats]:
        residuals = scores - truth.quantity
        return float((residuals**2).sum() / 2), residuals, np.ones(len(scores))
