"""Rows as a model's inputs."""

from typing import Protocol

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from crossward.data.cohort import Features
from crossward.errors import Refusal
from crossward.models.resnet import Resnet, backbone_features
from crossward.plan import Plan
from crossward.schema import Schema
from crossward.site.machine import Machine

# Below this many values, a table's categories are spelled out once and not in every batch.
_SPELL_OUT_BELOW = 2**24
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
