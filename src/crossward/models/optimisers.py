"""Adam and plain SGD, for a stack whose runs have their own settings and step counts.

Weights, gradients and moments are flat, [runs, values], and are stepped in place.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, groupby

import torch
from torch import Tensor

from crossward.protocol.runs import Weights

# Keras's default, which the paper used.
EPSILON = 1e-7
MOMENTS = ("mean/", "square/")


def fresh_state(weights: Weights, trainable: Sequence[str]) -> Weights:
    state = {
        moment + name: torch.zeros_like(weights[name]) for moment in MOMENTS for name in trainable
    }
    like = weights[trainable[0]]
    return {**state, "steps": like.new_zeros(len(like), dtype=torch.long)}


class Sgd:
    def __init__(self, weights: Tensor, gradients: Tensor, rates: Sequence[float]) -> None:
        self._all = self._active = (weights, gradients, weights.new_tensor(rates)[:, None])

    def keep_to(self, runs: int) -> None:
        """Later steps move only the first runs."""
        self._active = (self._all[0][:runs], self._all[1][:runs], self._all[2][:runs])

    def step(self) -> None:
        weights, gradients, rates = self._active
        weights.addcmul_(gradients, rates, value=-1)


class Adam:
    """PyTorch's fused kernel takes one learning rate a call and one step count a tensor, so the
    stack is cut into slices of neighbours that agree in both."""

    def __init__(
        self,
        weights: Tensor,
        gradients: Tensor,
        rates: Sequence[float],
        moments: Sequence[Tensor],
        steps: Sequence[int],
        epoch: Sequence[int],
    ) -> None:
        """Each run has taken `steps`, and takes `epoch` more in each pass over its rows."""
        groups = [
            (rate, taken, len(list(same)))
            for (rate, taken, _), same in groupby(zip(rates, steps, epoch, strict=True))
        ]
        self._rates, counts, sizes = zip(*groups, strict=True)
        self._counts = weights.new_tensor(counts)
        parts = [tensor.split(sizes) for tensor in (weights, gradients, *moments)]
        self._slices = list(zip(*parts, self._counts.unbind(), strict=True))
        self._ends = list(accumulate(sizes))
        self.keep_to(len(weights))

    def keep_to(self, runs: int) -> None:
        """Later steps move only the first runs, which are those with the longest epochs."""
        slices = bisect_left(self._ends, runs) + 1
        by_rate = defaultdict(list)
        for rate, tensors in zip(self._rates[:slices], self._slices, strict=False):
            by_rate[rate].append(tensors)
        self._calls = [(rate, [*zip(*own, strict=True)]) for rate, own in by_rate.items()]
        self._active_counts = self._counts[:slices]

    def step(self) -> None:
        self._active_counts.add_(1)
        for rate, (weights, gradients, means, squares, counts) in self._calls:
            # The kernel behind torch.optim.Adam, whose checks would take longer than a small step.
            torch._fused_adam_(
                *(weights, gradients, means, squares, (), counts),
                lr=rate,
                beta1=0.9,
                beta2=0.999,
                weight_decay=0.0,
                eps=EPSILON,
                amsgrad=False,
                maximize=False,
            )
