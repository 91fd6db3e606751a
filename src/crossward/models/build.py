"""The architecture that a plan names."""

import math

from crossward.errors import Refusal, refuse_if_any
from crossward.models.architecture import Architecture
from crossward.models.cnn import SMALLEST_SIDE, Cnn
from crossward.models.custom import Custom, Factory
from crossward.models.dense import Dense
from crossward.models.resnet import Resnet
from crossward.plan import Plan, flag
from crossward.schema import Schema
from crossward.tasks import task_for


def build_architecture(plan: Plan, schema: Schema, factory: Factory | None = None) -> Architecture:
    outputs = task_for(schema).outputs
    refuse_if_any(_backbone_problems(plan, schema))
    if plan.model == "resnet18" and schema.image_shape:
        return Resnet(schema.image_shape, outputs, plan.pretrained)
    if plan.model == "custom":
        if factory is None:
            raise Refusal("A custom model needs its factory: pass it as `model=` in Python.")
        custom = Custom(factory, schema.input_shape, outputs)
        if plan.epsilon and custom.has_buffers:
            raise Refusal(
                "--epsilon cannot cover a module with buffers, such as BatchNorm's running "
                "statistics: they get no noise. Use GroupNorm or LayerNorm."
            )
        return custom
    if plan.model == "cnn":
        if not schema.image_shape or min(schema.image_shape[:2]) < SMALLEST_SIDE:
            raise Refusal(
                f"--model cnn needs images of at least {SMALLEST_SIDE} pixels a side. "
                "Use linear or mlp for this data."
            )
        return Cnn(schema.image_shape, outputs, plan.dropout)
    hidden = plan.hidden if plan.model == "mlp" else ()
    if schema.image_shape:
        pixels = [str(pixel) for pixel in range(math.prod(schema.image_shape))]
        return Dense(pixels, hidden, outputs, plan.dropout)
    return Dense(schema.input_names, hidden, outputs, plan.dropout, len(schema.features))


def _backbone_problems(plan: Plan, schema: Schema) -> list[str]:
    if plan.model != "resnet18":
        return [
            f"{flag(setting)} needs --model resnet18. Add that, or leave it out."
            for setting in ("frozen", "pretrained")
            if getattr(plan, setting)
        ]
    shape = schema.as_given.image_shape
    if shape is None:
        return ["--model resnet18 needs images. Use linear or mlp for a table."]
    if shape[2] not in (1, 3):
        return [f"--model resnet18 takes 1 or 3 channels, and these have {shape[2]}. Use cnn."]
    return []
