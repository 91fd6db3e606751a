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
        probabilities = logits.sigmoid() if self.outputs == 1 else logits.softmax(-1)
        return probabilities.sub_(targets).mul_(share)

    def predictions(self, logits: Tensor) -> Tensor:
        """A margin survives here even where a probability rounds to 1."""
        if logits.shape[-1] == 1:
            return functional.logsigmoid(torch.cat([-logits, logits], -1))
        return logits.log_softmax(-1)

    def mix(self, predictions: Tensor, shares: Tensor) -> Tensor:
        return (predictions + shares.log()).logsumexp(0)

    def losses(self, predictions: Floats, truth: Truth) -> Floats:
        return -predictions[np.arange(len(predictions)), truth.outcome]

    def signal(self, predictions: Floats, truth: Truth) -> Floats:
        return log_odds(predictions, truth.outcome)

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
    others = predictions.copy()
    others[chosen] = -np.inf
    return predictions[chosen] - torch.from_numpy(others).logsumexp(1).numpy()
