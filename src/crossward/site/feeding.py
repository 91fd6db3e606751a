"""Batches for a stack: the data is held once, and each run's scaling is applied to its batch."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from crossward.models.architecture import Architecture, Coded
from crossward.protocol.runs import Scaling
from crossward.site.inputs import Inputs, TableInputs

# Picking one weight out takes about as long as this many spelled-out inputs.
_PICK_COST = 4


def floats_per_row(architecture: Architecture, inputs: Inputs) -> int:
    """The size of one row's activations, roughly."""
    if isinstance(inputs, TableInputs) and _takes_codes(architecture, inputs):
        return 3 * inputs.codes.shape[1] * (architecture.code_cost or 1) + inputs.numbers.shape[1]
    return architecture.floats_per_row


def _takes_codes(architecture: Architecture, inputs: Inputs) -> bool:
    """Whether picking weights out is less work than multiplying zeros."""
    if not isinstance(inputs, TableInputs) or architecture.code_cost is None:
        return False
    return 0 < _PICK_COST * architecture.code_cost * inputs.codes.shape[1] < inputs.width


class Feed(NamedTuple):
    """Gives each run of a stack its batches, as that run scales them."""

    inputs: Inputs
    coded: bool
    floats_per_row: int
    centre: Tensor
    scale: Tensor
    """Like `centre`, [runs, 1, inputs]; for codes, with a last 0 for no input."""

    @classmethod
    def of(
        cls, architecture: Architecture, inputs: Inputs, scaling: Scaling, spelled: bool = False
    ) -> Self:
        coded = _takes_codes(architecture, inputs) and not spelled
        centre, scale = scaling.centre[:, None], scaling.scale[:, None]
        if not coded:
            return cls(inputs, False, architecture.floats_per_row, centre, scale)
        return cls(inputs, True, floats_per_row(architecture, inputs), centre, pad(scale, (0, 1)))

    def first(self, runs: int) -> Self:
        return self._replace(centre=self.centre[:runs], scale=self.scale[:runs])

    def batches(self, rows: Tensor) -> Sequence[Tensor | Coded]:
        """One for each step of `rows`, which are [steps, runs, rows]."""
        inputs, flat, centre, scale = self.inputs, rows.view(-1), self.centre, self.scale
        if not (self.coded and isinstance(inputs, TableInputs)):
            return self._scaled(inputs.take(flat), rows.shape, centre, scale)
        count = inputs.numbers.shape[1]
        numbers = self._scaled(
            inputs.numbers.index_select(0, flat),
            rows.shape,
            centre[..., :count],
            scale[..., :count],
        )
        codes = inputs.codes.index_select(0, flat).view(*rows.shape[:2], -1).long()
        values = scale[:, 0].expand(len(rows), -1, -1).gather(2, codes)
        # The code for no input has the value 0, so it may point anywhere.
        parts = (own.view(*rows.shape, -1) for own in (codes.clamp_(max=inputs.width - 1), values))
        return [Coded(*step) for step in zip(numbers, *parts, strict=True)]

    def _scaled(
        self, values: Tensor, shape: torch.Size, centre: Tensor, scale: Tensor
    ) -> Sequence[Tensor]:
        pixels = math.prod(values.shape[1:-1])
        batch = values.view(*shape[:2], shape[2] * pixels, values.shape[-1])
        batch.sub_(centre).mul_(scale)
        if self.inputs.has_missing:
            batch.nan_to_num_(0.0)
        return (batch.view(*shape, *values.shape[1:]) if values.ndim > 2 else batch).unbind()
