"""One schema from the sites' descriptions, and each run's scaling from their summed moments."""

import numpy as np
import torch

from crossward.arrays import ratio
from crossward.errors import Refusal
from crossward.protocol.describe import Moments
from crossward.protocol.runs import Scaling
from crossward.schema import Feature, Schema


def agree(schemas: list[Schema], min_cell: int) -> Schema:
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


def scaling_from(moments: Moments, schema: Schema, standardise: bool) -> Scaling:
    """A missing number becomes the mean. An input that a run cannot learn from becomes 0."""
    mean = ratio(moments.total, moments.count)
    variance = ratio(moments.squares, moments.count) - mean**2
    # Rounding leaves a constant column a variance of about 1e-16 of its square.
    varies = variance > 1e-13 * mean**2
    scale = ratio(varies, np.sqrt(np.abs(variance)))
    as_is = np.full(mean.shape, not standardise)
    if not schema.image_shape:
        as_is |= moments.not_binary == 0
    # A 0/1 column keeps its values, unless it has gaps: those must land on its mean.
    complete = moments.count >= moments.rows[:, None]
    centre = np.where(as_is & complete, 0.0, mean)
    scale = np.where(as_is, varies, scale)
    return Scaling(
        torch.from_numpy(np.hstack([centre, np.zeros_like(moments.filled)])).float(),
        torch.from_numpy(np.hstack([scale, moments.filled > 0])).float(),
    )
