"""Two or more classes, by cross-entropy. Predictions are log probabilities."""

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn import functional

from crossward.arrays import Floats, Ints
from crossward.tasks.base import Task, Truth


class Classification(Task):
    def __init__(self, classes: int) -> None:
        self.width = classes
        # A binary model has one output, the log odds of the event.
        self.outputs = 1 if classes == 2 else classes

    def targets(self, truth: Truth) -> Tensor:
        return torch.eye(self.width)[:, -self.outputs :][torch.tensor(truth.outcome)]

    def slope(self, logits: Tensor, targets: Tensor, share: Tensor | float) -> Tensor:
        # With the rows last, since a softmax along a short last axis is slow.
        probabilities = logits.sigmoid() if self.outputs == 1 else logits.mT.softmax(-2).mT
        return probabilities.sub_(targets).mul_(share)

    def predictions(self, logits: Tensor) -> Tensor:
        """A margin survives here even where a probability rounds to 1."""
        if logits.shape[-1] == 1:
            return functional.logsigmoid(torch.cat([-logits, logits], -1))
        return logits.mT.log_softmax(-2).mT

    def mix(self, predictions: Tensor, shares: Tensor) -> Tensor:
        return (predictions + shares.log()).logsumexp(0)

    def losses(self, predictions: Floats, truth: Truth) -> Floats:
        return -predictions[np.arange(len(predictions)), truth.outcome]

    def signal(self, predictions: Floats, truth: Truth) -> Floats:
        return log_odds(predictions, truth.outcome)

    def signals(self, logits: Tensor, gain: Tensor, offset: Tensor, truth: Truth) -> Floats:
        """Log odds are differences of logits, so no probability need be worked out."""
        if self.outputs == 1:
            return logits[..., 0].numpy() * (2 * truth.outcome - 1).astype(np.float32)
        return np.array([log_odds(own, truth.outcome) for own in logits.numpy()])

    def _glm(self, scores: Floats, truth: Truth) -> tuple[float, Floats, Floats]:
        loss = np.logaddexp(0, scores * (1 - 2 * truth.outcome)).sum()
        return float(loss), expit(scores) - truth.outcome, expit(scores) * expit(-scores)

    def shokri_inputs(self, predictions: Floats, truth: Truth) -> Floats:
        return np.exp(predictions)


def log_odds(predictions: Floats, classes: Ints | int) -> Floats:
    """Of one class for each row, against all the others."""
    if predictions.shape[1] == 2:
        return (predictions[:, 1] - predictions[:, 0]) * (2 * np.asarray(classes) - 1)
    chosen = (np.arange(len(predictions)), classes)
    # With the classes first, since sums along a short last axis are slow.
    others = predictions.T.copy()
    others[chosen[::-1]] = -np.inf
    return predictions[chosen] - torch.from_numpy(others).logsumexp(0).numpy()
