"""Adam and plain SGD, for a stack whose runs have their own settings and step counts."""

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


class Sgd:
    """Steps the `trainable` weights in place."""

    def __init__(
        self, weights: Weights, state: Weights, trainable: Sequence[str], rates: Sequence[float]
    ) -> None:
        self._weights = [weights[name] for name in trainable]
        self._rates = [by_run(w.new_tensor(rates), w) for w in self._weights]

    def step(self, gradients: list[Tensor]) -> None:
        for tensor, gradient, rate in zip(self._weights, gradients, self._rates, strict=True):
            tensor.addcmul_(gradient, rate, value=-1)


class Adam:
    """Steps the `trainable` weights and their state in place.

    PyTorch's fused kernel takes one learning rate a call and one step count a tensor, so the
    stack is cut into slices of neighbours that agree in both.
    """

    def __init__(
        self, weights: Weights, state: Weights, trainable: Sequence[str], rates: Sequence[float]
    ) -> None:
        self._steps = state["steps"]
        self._slices: dict[float, list[tuple[int, slice]]] = defaultdict(list)
        counts: dict[float, list[Tensor]] = defaultdict(list)
        start, like = 0, weights[trainable[0]]
        for (rate, steps), same in groupby(zip(rates, self._steps.tolist(), strict=True)):
            span = slice(start, start := start + len(list(same)))
            self._slices[rate] += [(n, span) for n in range(len(trainable))]
            counts[rate] += like.new_full((len(trainable),), steps).unbind()
        self._arguments = {
            rate: (
                [weights[trainable[n]][span] for n, span in slices],
                [state[f"mean/{trainable[n]}"][span] for n, span in slices],
                [state[f"square/{trainable[n]}"][span] for n, span in slices],
                counts[rate],
            )
            for rate, slices in self._slices.items()
        }

    def step(self, gradients: list[Tensor]) -> None:
        for rate, slices in self._slices.items():
            weights, means, squares, counts = self._arguments[rate]
            adam(
                weights,
                [gradients[n][span] for n, span in slices],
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


OPTIMISERS: dict[str, type[Adam | Sgd]] = {"adam": Adam, "sgd": Sgd}
