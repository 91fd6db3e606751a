"""One schema from the sites' descriptions, and each run's scaling from their summed moments."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch

from crossward.arrays import Bools, Floats, ratio
from crossward.errors import Refusal
from crossward.plan import Plan
from crossward.protocol.describe import Count, Moments, Tally
from crossward.protocol.runs import Scaling, Subset
from crossward.protocol.sites import Sites
from crossward.schema import Feature, Schema
from crossward.tasks import task_for


def agree(schemas: list[Schema], min_cell: int) -> Schema:
    forms = {(own.classes, own.image_shape, own.pixel_type) for own in schemas}
    if len(forms) > 1:
        raise Refusal(
            "The sites differ in their classes, image size or pixel type: "
            f"{'; '.join(sorted(' '.join(str(part) for part in form if part) for form in forms))}. "
            "Each must save its data in the same form."
        )
    by_name: dict[str, list[Feature]] = {}
    for schema in schemas:
        for feature in schema.features:
            by_name.setdefault(feature.name, []).append(feature)
    features = tuple(
        Feature(
            name=name,
            kind=seen[0].kind,
            levels=tuple(sorted({level for feature in seen for level in feature.levels})),
            flags_missing=any(feature.flags_missing for feature in seen),
        )
        for name, seen in by_name.items()
    )
    agreed = Schema(**schemas[0].model_dump(exclude={"features"}), features=features)
    if not agreed.input_names:
        raise Refusal(
            f"No feature is a number, and no category has {min_cell} patients at any site, so "
            "there is nothing to learn from. Add features, or group the categories."
        )
    return agreed


class Preprocessing(Protocol):
    def rows(self, subsets: list[Subset]) -> Floats:
        """How many each trains on."""

    def scaling(self, subsets: list[Subset]) -> Scaling: ...


@dataclass(frozen=True)
class ExactPreprocessing:
    sites: Sites
    plan: Plan
    schema: Schema

    def rows(self, subsets: list[Subset]) -> Floats:
        return self.sites.sum(Count(subsets))

    def scaling(self, subsets: list[Subset]) -> Scaling:
        if subsets[0].site >= 0:
            return Scaling.left_to_site(len(subsets))
        return scaling_from(self.sites.sum(Tally(subsets)), self.plan, self.schema)


def scaling_from(moments: Moments, plan: Plan, schema: Schema) -> Scaling:
    """A missing number becomes the mean. An input that a run cannot learn from becomes 0."""
    # The mean of a few patients' values would put those values in the saved model.
    enough = moments.patients >= plan.min_cell
    # So would the weight of a 0/1 column in which few differ from the rest.
    rarer = np.minimum(moments.total, moments.count - moments.total)
    enough &= (moments.not_binary > 0) | (rarer >= plan.min_cell) | (rarer == 0)
    # A site too small for a mean outcome has no model saved, and its folds need one.
    enough[:, -1] = True
    count = moments.count * enough
    mean = ratio(moments.total, count)
    variance = ratio(moments.squares, count) - mean**2
    # Rounding leaves a constant column a variance of about 1e-16 of its square.
    spread = np.sqrt(np.where(variance > 1e-13 * mean**2, variance, 0))
    as_is = np.full(mean.shape, not plan.standardise)
    if not schema.image_shape:
        as_is |= moments.not_binary == 0
    # A 0/1 column keeps its values, unless it has gaps: those must land on its mean.
    centre = np.where(as_is & (moments.count >= moments.rows[:, None]), 0.0, mean)
    scale = np.where(as_is, spread > 0, ratio(1, spread))
    scaling = Scaling.of(
        _tensor(centre[:, :-1], np.zeros_like(moments.filled)),
        _tensor(scale[:, :-1], moments.filled > 0),
        task_for(schema).outputs,
    )
    if schema.task != "regression":
        return scaling
    gain = np.where(spread > 0, spread, 1.0)
    return replace(scaling, offset=_tensor(mean[:, -1:]), gain=_tensor(gain[:, -1:]))


def _tensor(*parts: Floats | Bools) -> torch.Tensor:
    return torch.from_numpy(np.hstack(parts)).float()
