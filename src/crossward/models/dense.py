"""Linear models and MLPs, as batched matrix products over the run axis.

The backward pass is written out: at these sizes autograd's bookkeeping costs more than the sums.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from crossward.models.architecture import Clip, Coded, Loss, Streams
from crossward.models.dropout import dropout_mask
from crossward.models.products import product
from crossward.protocol.runs import Weights
from crossward.randomness import key, scramble, stream

_gate = torch.ops.aten.threshold_backward.grad_input


class Dense:
    stacks = True
    thread_safe = True

    def __init__(
        self,
        input_names: Sequence[str],
        hidden: Sequence[int],
        outputs: int,
        dropout: float = 0.0,
        fan_in: int | None = None,
    ) -> None:
        """`fan_in` counts a table's features, however many inputs their categories take."""
        self._input_keys = np.array([key(name) for name in input_names], dtype=np.uint64)
        self._widths = [len(input_names), *hidden, outputs]
        self._fan_in = fan_in or len(input_names)
        self._dropout = dropout
        self._layers = [(f"{n}.weight", f"{n}.bias") for n in range(len(hidden) + 1)]
        self.trainable = [name for layer in self._layers for name in layer]
        self.code_cost: int | None = self._widths[1]
        self.floats_per_row = sum(self._widths)

    def initial(self, seed: int) -> Weights:
        """Uniform within 1/sqrt(fan-in), as in PyTorch. A linear model starts from zero."""
        draws = stream(seed)
        weights = {}
        for n, (inputs, outputs) in enumerate(pairwise(self._widths)):
            if n == 0:
                # Drawn by name: a category that only other runs see must not shift these draws.
                units = draws.integers(2**64, size=(outputs, 1), dtype=np.uint64)
                uniform = scramble(self._input_keys, units) / 2.0**64
            else:
                uniform = draws.random((outputs, inputs))
            bound = (inputs if n else self._fan_in) ** -0.5 if len(self._layers) > 1 else 0.0
            for name, values in zip(self._layers[n], (uniform, draws.random(outputs)), strict=True):
                weights[name] = torch.from_numpy((2 * values - 1) * bound).float()
        return weights

    def logits(self, weights: Weights, inputs: Tensor | Coded) -> Tensor:
        return self._activations(weights, inputs, None)[-1]

    def gradients(
        self,
        weights: Weights,
        inputs: Tensor | Coded,
        loss: Loss,
        streams: Streams,
        into: Sequence[Tensor],
        clip: Clip | None = None,
    ) -> None:
        *activations, logits = self._activations(weights, inputs, streams)
        errors = [loss.slope(logits)]
        for n in range(len(self._layers) - 1, 0, -1):
            matrix = weights[self._layers[n][0]]
            error = errors[0] * matrix if matrix.shape[1] == 1 else product(errors[0], matrix)
            # A unit that was dropped is zero too, so one gate serves ReLU and dropout.
            _gate(error, activations[n], 0, grad_input=error)
            errors.insert(0, error / (1 - self._dropout) if self._dropout else error)
        if clip:
            factors = (clip.bound / _norms(errors, activations, clip.patient)).clamp_(max=1)
            errors = [error * factors.nan_to_num_(0) for error in errors]
        for n, (error, activation) in enumerate(zip(errors, activations, strict=True)):
            matrix = into[2 * n]
            torch.sum(error, 1, out=into[2 * n + 1])
            if n == 0 and isinstance(inputs, Coded):
                _coded_gradient(error, inputs, matrix)
            elif matrix.stride(-1) == 1:
                product(error.mT, activation, matrix)
            else:
                product(activation.mT, error, matrix.mT)
        if not loss.task.has_intercept:
            # It is rounding alone, which Adam would scale up to whole steps.
            into[-1].zero_()

    def first_layer(self, weights: Weights) -> tuple[Tensor, Tensor]:
        matrix, bias = self._layers[0]
        return weights[matrix], weights[bias]

    def onwards(
        self, weights: Weights, first: Tensor, streams: Streams | None = None
    ) -> list[Tensor]:
        """Each layer's activations, from the first layer's sums, which it overwrites."""
        activations = [first]
        for matrix, bias in self._layers[1:]:
            hidden = activations[-1].relu_()
            if streams and self._dropout:
                hidden = activations[-1] = hidden * dropout_mask(hidden, self._dropout, streams)
            activations.append(product(hidden, weights[matrix].mT).add_(weights[bias].unsqueeze(1)))
        return activations

    def _activations(
        self, weights: Weights, inputs: Tensor | Coded, streams: Streams | None
    ) -> list[Tensor]:
        matrix, bias = self.first_layer(weights)
        if isinstance(inputs, Coded):
            values = inputs.numbers
            first = product(values, matrix[..., : values.shape[-1]].mT)
            first += _coded_product(matrix, inputs)
        else:
            values = inputs.flatten(2)
            first = product(values, matrix.mT)
        return [values, *self.onwards(weights, first.add_(bias.unsqueeze(1)), streams)]


def _picks(inputs: Coded, units: int) -> Tensor:
    return inputs.codes.flatten(1)[:, None].expand(-1, units, -1)


def _coded_product(matrix: Tensor, inputs: Coded) -> Tensor:
    """The categories' part of the first layer: each code picks out its column."""
    runs, units, _ = matrix.shape
    picked = matrix.gather(2, _picks(inputs, units)).view(runs, units, *inputs.codes.shape[1:])
    return picked.mul_(inputs.values[:, None]).sum(-1).mT


def _coded_gradient(error: Tensor, inputs: Coded, into: Tensor) -> None:
    spread = (error.mT.contiguous()[..., None] * inputs.values[:, None]).flatten(2)
    into.zero_().scatter_add_(2, _picks(inputs, into.shape[1]), spread)
    into[..., : inputs.numbers.shape[-1]] = product(error.mT, inputs.numbers)


def _norms(errors: list[Tensor], activations: list[Tensor], patient: Tensor | None) -> Tensor:
    """The norm of the gradient of each row's patient, without forming it (Goodfellow 2015)."""
    layers = list(zip(errors, activations, strict=True))
    if patient is None:
        squares = [e.square().sum(-1, True) * (a.square().sum(-1, True) + 1) for e, a in layers]
        return torch.stack(squares).sum(0).sqrt_()
    products = torch.stack([e @ e.mT * (a @ a.mT + 1) for e, a in layers]).sum(0)
    same = (patient[:, :, None] == patient[:, None, :]).to(products)
    return (same @ (products * same).sum(-1, True)).clamp_(min=0).sqrt_()
