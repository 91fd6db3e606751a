"""What an exported file says about its own inputs and output."""

import json

from crossward.export.graph import MISSING_CODE
from crossward.models.saved import SavedModel
from crossward.storage.documents import FORMAT_VERSION

OUTPUT_NAMES = {
    "classification": "probabilities",
    "regression": "value",
    "survival": "log_relative_hazard",
}


def metadata(saved: SavedModel, run: int) -> dict[str, str]:
    """Every value is JSON."""
    schema = saved.schema.as_given
    entries: dict[str, object] = {
        "format": FORMAT_VERSION,
        "scheme": saved.scheme,
        "site": saved.sites[run] if saved.sites else None,
        "model": saved.plan.model,
        "task": schema.task,
        "outcome": schema.outcome,
        "classes": schema.classes,
    }
    if schema.task == "survival":
        entries |= {"horizon": saved.plan.horizon, "baselines": saved.baselines}
    if schema.image_shape:
        entries |= {"image_shape": schema.image_shape, "pixel_type": schema.pixel_type}
    else:
        entries |= {
            "numbers": schema.numbers,
            "dates": [feature.name for feature in schema.features if feature.kind == "date"],
            "categories": schema.categories,
            "levels": {f.name: f.levels for f in schema.features if f.kind == "category"},
            "missing_code": MISSING_CODE,
            "missing_rules": saved.plan.missing,
            "dictionary": {
                name: entry.model_dump() for name, entry in saved.plan.dictionary.items()
            },
        }
    return {name: json.dumps(value) for name, value in entries.items()}
