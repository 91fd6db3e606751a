"""Adam for a stack whose runs have their own learning rate, decay and step count."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

import torch
from torch import Tensor
from torch.optim.adam import adam

from crossward.protocol.runs import Weights, by_run

# Keras's default, which the paper used.
EPSILON = 1e-7


def fresh_state(weights: Weights, trainable: Sequence[str]) -> Weights:
    state = {
        f"{moment}/{name}": torch.zeros_like(weights[name])
        for moment in ("mean", "square")
        for name in trainable
    }
    return {**state, "steps": torch.zeros(len(weights[trainable[0]]), dtype=torch.long)}


class Adam:
    """Steps the first `runs` of a stack in place, and leaves the rest untouched.

    PyTorch's fused kernel takes one learning rate a call and one step count a tensor, so the
    stack is cut into slices of neighbours that agree in both.
    """

    def __init__(
        self,
        weights: Weights,
        state: Weights,
        trainable: Sequence[str],
        learning_rates: Sequence[float],
        weight_decays: Sequence[float],
    ) -> None:
        runs = len(learning_rates)
        self._weights = [weights[name][:runs] for name in trainable]
        self._steps = state["steps"][:runs]
        device = self._weights[0].device
        decays = torch.tensor(weight_decays, device=device)
        # Biases and normalisation gains, which have no second axis of their own, do not decay.
        self._decayed = [
            (n, tensor, by_run(decays, tensor))
            for n, tensor in enumerate(self._weights)
            if tensor.ndim > 2 and any(weight_decays)
        ]
        self._calls: dict[float, list[tuple[int, slice]]] = defaultdict(list)
        counts: dict[float, list[Tensor]] = defaultdict(list)
        start = 0
        for (rate, steps), same in groupby(zip(learning_rates, self._steps.tolist(), strict=True)):
            span = slice(start, start := start + len(list(same)))
            self._calls[rate] += [(n, span) for n in range(len(trainable))]
            counts[rate] += torch.full((len(trainable),), float(steps), device=device).unbind()
        self._arguments = {
            rate: (
                [self._weights[n][span] for n, span in pieces],
                [state[f"mean/{trainable[n]}"][span] for n, span in pieces],
                [state[f"square/{trainable[n]}"][span] for n, span in pieces],
                counts[rate],
            )
            for rate, pieces in self._calls.items()
        }

    def step(self, gradients: list[Tensor]) -> None:
        for n, tensor, decay in self._decayed:
            gradients[n].addcmul_(tensor, decay)
        for rate, pieces in self._calls.items():
            weights, means, squares, counts = self._arguments[rate]
            adam(
                weights,
                [gradients[n][span] for n, span in pieces],
                means,
                squares,
                [],
                counts,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=0.0,
                eps=EPSILON,
                maximize=False,
            )
        self._steps += 1
