"""What is predicted: the loss, the predictions and the audit's signal."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from crossward.schema import Schema


@dataclass(frozen=True)
class Classification:
    """Cross-entropy. A binary model has one output, the log odds of the event."""

    classes: int

    @property
    def outputs(self) -> int:
        return 1 if self.classes == 2 else self.classes

    @property
    def ranked(self) -> range:
        """The classes that AUC ranks against the rest."""
        return range(self.classes - self.outputs, self.classes)

    def targets(self, outcome: Tensor) -> Tensor:
        return functional.one_hot(outcome, self.classes)[:, -self.outputs :].float().contiguous()

    def slope(self, logits: Tensor, targets: Tensor) -> Tensor:
        """The gradient of each row's loss with respect to its logits."""
        return (logits.sigmoid() if self.outputs == 1 else logits.softmax(-1)).sub_(targets)

    def log_probabilities(self, logits: Tensor) -> Tensor:
        """[..., classes] in float64. A margin survives here even where a probability is 1.0."""
        logits = logits.double()
        if logits.shape[-1] == 1:
            return functional.logsigmoid(torch.cat([-logits, logits], -1))
        return logits.log_softmax(-1)


def margins(log_probabilities: Tensor, classes: Tensor) -> Tensor:
    """The log odds of one class for each row, against all the others."""
    index = classes[..., None]
    others = log_probabilities.scatter(-1, index, -torch.inf).logsumexp(-1)
    return log_probabilities.gather(-1, index)[..., 0] - others


def task_for(schema: Schema) -> Classification:
    return Classification(len(schema.classes))
