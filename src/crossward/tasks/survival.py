"""Time to an event, by Cox's model stratified by site. Predictions are log relative hazards."""

import numpy as np
import torch
from scipy.special import xlogy
from torch import Tensor

from crossward.arrays import Floats
from crossward.tasks.base import Task, Truth, gram
from crossward.tasks.risk_sets import RiskSets


class Survival(Task):
    has_intercept = False

    def targets(self, truth: Truth) -> Tensor:
        # Only the order of times matters, and ranks lose no tie or gap to float32.
        ranks = np.unique(truth.quantity, return_inverse=True)[1]
        return torch.from_numpy(np.column_stack([truth.outcome, ranks, truth.stratum]))

    def slope(self, logits: Tensor, targets: Tensor, share: Tensor | float) -> Tensor:
        """A batch's rows are each other's risk sets (Tarkhan and Simon 2020)."""
        shares = torch.as_tensor(share).to(logits).expand_as(logits)
        real = shares[..., 0].cpu().numpy() > 0
        event, time, stratum = targets.cpu().numpy()[real].T
        truth = Truth(event, time, stratum).within(np.nonzero(real)[0])
        scores = logits[..., 0].detach().cpu().numpy()
        slopes = np.zeros_like(scores)
        slopes[real] = RiskSets(scores[real], truth).expected_events() - event
        return torch.from_numpy(slopes).to(logits)[..., None] * shares

    def losses(self, predictions: Floats, truth: Truth) -> Floats:
        """Half the squared deviance residual, against the given rows' own baseline hazard."""
        expected = RiskSets(predictions[:, 0], truth).expected_events()
        return np.maximum(expected - truth.outcome - xlogy(truth.outcome, expected), 0)

    def tuning_losses(self, predictions: Floats, truth: Truth) -> Floats:
        """They sum to minus the partial log-likelihood. The deviance favours shrunken models."""
        sets = RiskSets(predictions[:, 0], truth)
        # These sum to zero, and give a row its part in the other rows' risk sets.
        losses = sets.expected_events() - truth.outcome
        losses[sets.event_rows] += sets.event_losses()
        return losses

    def row_gradients(self, x: Floats, scores: Floats, truth: Truth) -> Floats:
        """Minus the score residuals."""
        sets = RiskSets(scores, truth)
        means = sets.means(x)
        gradients = x * sets.expected_events()[:, None] - sets.exposure_to(means)
        gradients[sets.event_rows] -= x[sets.event_rows] - sets.tie_means(means)
        return gradients

    def derivatives(self, x: Floats, scores: Floats, truth: Truth) -> tuple[float, Floats, Floats]:
        sets = RiskSets(scores, truth)
        expected, means = sets.expected_events(), sets.means(x)
        hessian = gram(x, expected) - gram(means, np.ones(len(means)))
        return float(sets.event_losses().sum()), (expected - truth.outcome) @ x, hessian
