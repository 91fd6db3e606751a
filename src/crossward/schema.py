"""What a model takes in and gives out, agreed between sites by name. It holds no rows."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

BACKBONE_FEATURES = 512

Kind = Literal["number", "date", "category"]
"""A date is a number: the days since 1970."""
Spelling = tuple[str, str, str]
"""A feature, one of its levels, and how the data spells that."""


class Feature(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    """The categories with an input of their own. Any other is `other`, and sets no input."""
    flags_missing: bool = False
    """Whether an input marks the rows where this feature is missing."""
    shown: tuple[str, ...] = Field((), exclude_if=lambda shown: not shown)
    """The levels as the data spells them, if known. They are for readers, and match nothing."""


class Schema(BaseModel):
    """A table's inputs are its numbers, then each feature's levels and missing flag.

    An image's inputs are its channels. Frozen, images become a table of the backbone's features.
    """

    model_config = ConfigDict(frozen=True)

    outcome: str
    classes: tuple[str, ...]
    """Of two, the second is the event. Regression has none."""
    task: Literal["classification", "regression", "survival"] = "classification"
    features: tuple[Feature, ...] = ()
    image_shape: tuple[int, int, int] | None = None
    """Height, width and channels."""
    pixel_type: str | None = None
    """uint8, which is read as fractions of 255, or float32."""
    frozen: bool = False
    """Whether the inputs are a pretrained backbone's features of the images."""
    backbone_shape: tuple[int, int, int] | None = None
    """Frozen, the shape of those images. `image_shape` is then None."""

    @model_validator(mode="before")
    @classmethod
    def _frozen_images_are_a_table(cls, fields: Any) -> Any:
        if not (isinstance(fields, dict) and fields.get("frozen") and fields.get("image_shape")):
            return fields
        features = [Feature(name=f"resnet18 {n}", kind="number") for n in range(BACKBONE_FEATURES)]
        shapes = {"image_shape": None, "backbone_shape": fields["image_shape"]}
        return {**fields, **shapes, "features": features}

    @property
    def as_given(self) -> "Schema":
        """The schema of the rows as a file holds them, before any backbone."""
        if not self.backbone_shape:
            return self
        kept = self.model_dump(exclude={"features", "frozen", "image_shape", "backbone_shape"})
        return Schema(**kept, image_shape=self.backbone_shape)

    def with_spellings(self, spellings: Iterable[Spelling]) -> Self:
        known = {(name, level): spelled for name, level, spelled in spellings}
        features = tuple(
            own.model_copy(update={"shown": tuple(known.get((own.name, v), v) for v in own.levels)})
            for own in self.features
        )
        return self.model_copy(update={"features": features})

    @property
    def shown_names(self) -> dict[str, str]:
        """For a level's input, such as `sex = f`, the name that a reader knows: `sex = F`."""
        return {
            f"{feature.name} = {level}": f"{feature.name} = {shown}"
            for feature in self.features
            for level, shown in zip(feature.levels, feature.shown, strict=False)
        }

    @cached_property
    def categories(self) -> list[str]:
        return [feature.name for feature in self.features if feature.kind == "category"]

    @cached_property
    def numbers(self) -> list[str]:
        return [feature.name for feature in self.features if feature.kind != "category"]

    @cached_property
    def input_names(self) -> list[str]:
        if self.image_shape:
            return [f"channel {channel}" for channel in range(self.image_shape[2])]
        names = list(self.numbers)
        for feature in self.features:
            names += [f"{feature.name} = {level}" for level in feature.levels]
            names += [f"{feature.name} is missing"] * feature.flags_missing
        return names

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.image_shape or (len(self.input_names),)
