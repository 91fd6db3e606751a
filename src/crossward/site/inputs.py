"""Rows as a model's inputs. The data is held once; each run's scaling is applied to the batch."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import pad

from crossward.data.cohort import Features
from crossward.errors import Refusal
from crossward.models.architecture import Architecture, Coded
from crossward.models.resnet import Resnet, backbone_features
from crossward.plan import Plan
from crossward.protocol.runs import Scaling
from crossward.schema import Schema
from crossward.site.machine import Machine

# Below this many values, a table's categories are spelled out once and not in every batch.
_SPELL_OUT_BELOW = 2**24
# Picking one weight out takes about as long as this many spelled-out inputs.
_PICK_COST = 4
_IMAGES_AT_ONCE = 16
# Resampling leaves fractions a little outside 0 to 1.
_OVERSHOOT = 0.1


class Inputs(Protocol):
    has_missing: bool

    def take(self, rows: Tensor) -> Tensor:
        """A new float32 tensor [rows, ...], with NaN for a missing number."""


def as_fractions(values: Tensor) -> Tensor:
    return values / 255 if values.dtype == torch.uint8 else values


class ArrayInputs:
    """Images, or any other plain array. Bytes are read as fractions of 255."""

    has_missing = False

    def __init__(self, values: Tensor) -> None:
        self._values = values

    def take(self, rows: Tensor) -> Tensor:
        return as_fractions(self._values.index_select(0, rows))


class TableInputs:
    def __init__(self, table: pd.DataFrame, schema: Schema, device: torch.device) -> None:
        self.width = len(schema.input_names)
        numbers = table[schema.numbers].to_numpy(np.float32)
        self.gaps = torch.as_tensor(np.flatnonzero(np.isnan(numbers).any(0)), device=device)
        """The numbers that are ever missing."""
        self.has_missing = len(self.gaps) > 0
        # Row by row: picking rows of a data frame's own layout would copy all of it each time.
        self.numbers = torch.tensor(numbers, device=device).contiguous()
        self.codes = torch.tensor(_input_codes(table, schema), device=device)
        """[rows, coded features]: the input that is 1, or one past the last for `other`."""
        small = len(table) * self.width < _SPELL_OUT_BELOW
        self._spelled = self._spell(self.numbers, self.codes).contiguous() if small else None

    def take(self, rows: Tensor) -> Tensor:
        if self._spelled is not None:
            return self._spelled.index_select(0, rows)
        return self._spell(self.numbers.index_select(0, rows), self.codes.index_select(0, rows))

    def _spell(self, numbers: Tensor, codes: Tensor) -> Tensor:
        inputs = numbers.new_zeros(len(numbers), self.width + 1)
        inputs[:, : numbers.shape[1]] = numbers
        return inputs.scatter_(1, codes.long(), 1.0)[:, :-1]


def _input_codes(table: pd.DataFrame, schema: Schema) -> np.typing.NDArray[np.int32]:
    coded = [feature for feature in schema.features if feature.levels or feature.flags_missing]
    codes = np.full((len(table), len(coded)), len(schema.input_names), dtype=np.int32)
    first = len(schema.numbers)
    for n, feature in enumerate(coded):
        column = table[feature.name]
        if feature.levels:
            level = column.cat.set_categories(feature.levels).cat.codes.to_numpy(np.int32)
            codes[level >= 0, n] = first + level[level >= 0]
        first += len(feature.levels)
        if feature.flags_missing:
            codes[column.isna().to_numpy(), n] = first
            first += 1
    return codes


def make_inputs(features: Features, plan: Plan, schema: Schema, machine: Machine) -> Inputs:
    if isinstance(features, pd.DataFrame):
        return TableInputs(features, schema, machine.device)
    values = torch.as_tensor(features)
    if plan.model == "resnet18":
        _require_fractions(values)
    if schema.backbone_shape:
        values = _frozen_features(
            values, Resnet(schema.backbone_shape, 1, plan.pretrained), machine
        )
    return ArrayInputs(values.to(machine.device))


def _require_fractions(images: Tensor) -> None:
    if images.is_floating_point() and (images.min() < -_OVERSHOOT or images.max() > 1 + _OVERSHOOT):
        raise Refusal(
            "resnet18 was pretrained on pixels from black to white, and the range of these is "
            "unknown. Save them as uint8, or as fractions from 0 to 1."
        )


def _frozen_features(images: Tensor, network: Resnet, machine: Machine) -> Tensor:
    """In float32: standardising would magnify bfloat16's rounding, which differs by machine."""
    weights = {name: tensor.to(machine.device) for name, tensor in network.pretrained.items()}

    def features(block: Tensor) -> Tensor:
        return backbone_features(weights, as_fractions(block.to(machine.device)))

    return torch.cat(list(machine.map(features, images.split(_IMAGES_AT_ONCE), network)))


def floats_per_row(architecture: Architecture, inputs: Inputs) -> int:
    """The size of one row's activations, roughly."""
    if isinstance(inputs, TableInputs) and takes_codes(architecture, inputs):
        return 3 * inputs.codes.shape[1] * (architecture.code_cost or 1) + inputs.numbers.shape[1]
    return architecture.floats_per_row


def takes_codes(architecture: Architecture, inputs: Inputs) -> bool:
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
        coded = takes_codes(architecture, inputs) and not spelled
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
