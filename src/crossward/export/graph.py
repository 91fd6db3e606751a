"""A saved model's whole prediction, preprocessing included, as a module that can be traced."""

import torch
from torch import Tensor, nn

from crossward.models.custom import Factory
from crossward.models.pretrained import read_weights
from crossward.models.resnet import backbone_features, backbone_shapes
from crossward.models.restore import architecture_of
from crossward.models.saved import SavedModel
from crossward.protocol.runs import take
from crossward.schema import Schema
from crossward.site.inputs import as_fractions

MISSING_CODE = -1
# Tracing takes a batch of 0 or 1 for a special case.
_EXAMPLE_ROWS = 3


def example_inputs(schema: Schema) -> dict[str, Tensor]:
    """The graph's inputs by name. A table has only those that its features need."""
    given = schema.as_given
    if given.image_shape:
        dtype = torch.float32 if given.pixel_type == "float32" else torch.uint8
        return {"images": torch.zeros(_EXAMPLE_ROWS, *given.image_shape, dtype=dtype)}
    inputs = {
        "numbers": torch.zeros(_EXAMPLE_ROWS, len(given.numbers)),
        "categories": torch.zeros(_EXAMPLE_ROWS, len(given.categories), dtype=torch.long),
    }
    return {name: values for name, values in inputs.items() if values.numel()}


class Graph(nn.Module):
    def __init__(self, saved: SavedModel, run: int, factory: Factory | None) -> None:
        super().__init__()
        self._schema, models = saved.schema, saved.models
        self._architecture = architecture_of(saved, factory)
        self._scaling = models.scaling.take([run])
        self._members = [take(member, [run]) for member in models.members]
        self._shares = [1.0] if models.shares is None else models.shares[run].tolist()
        if saved.schema.frozen:
            self._backbone = read_weights(saved.plan.pretrained, backbone_shapes())

    def forward(self, given: dict[str, Tensor]) -> Tensor:
        values = as_fractions(given["images"]) if "images" in given else self._table(given)
        if self._schema.frozen:
            values = backbone_features(self._backbone, values)
        scaled = (values - self._scaling.centre[0]) * self._scaling.scale[0]
        batch = torch.where(scaled.isnan(), 0.0, scaled)[None]
        outputs = [
            share * self._output(self._architecture.logits(member, batch)[0])
            for member, share in zip(self._members, self._shares, strict=True)
        ]
        return torch.stack(outputs).sum(0)

    def _table(self, given: dict[str, Tensor]) -> Tensor:
        """The columns of `Schema.input_names`."""
        schema = self._schema
        parts = [given["numbers"]] if schema.numbers else []
        codes = [torch.where(numbers.isnan(), MISSING_CODE, 0) for numbers in parts]
        codes += [given["categories"]] if schema.categories else []
        position = {name: n for n, name in enumerate(schema.numbers + schema.categories)}
        indicators = [
            (position[feature.name], code)
            for feature in schema.features
            for code in [*range(len(feature.levels)), *[MISSING_CODE] * feature.flags_missing]
        ]
        if indicators:
            columns, wanted = map(torch.tensor, zip(*indicators, strict=True))
            parts.append((torch.cat(codes, 1).index_select(1, columns) == wanted).float())
        return torch.cat(parts, 1)

    def _output(self, logits: Tensor) -> Tensor:
        values = logits * self._scaling.gain + self._scaling.offset
        if self._schema.task != "classification":
            return values
        # Not by way of log probabilities, as in a study: in float32 those underflow.
        if values.shape[1] == 1:
            values = torch.cat([torch.zeros_like(values), values], 1)
        return values.softmax(1)
