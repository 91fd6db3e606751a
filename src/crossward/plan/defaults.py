"""The defaults that depend on the kind of data, or on other settings."""

from typing import Any

from crossward.plan.fields import Fields

MOST_ROUNDS = {"table": 30, "images": 15}

_TABLE_DEFAULTS = {
    "schemes": "alone,pooled,ensemble,cyclic,fedavg",
    "model": "linear",
    "folds": 5,
    "audit_runs": 32,
}
_FINE_TUNING_RATE = 0.0001
_IMAGE_DEFAULTS = {
    "schemes": "alone,pooled,fedavg",
    "model": "cnn",
    "folds": 1,
    "audit_runs": 4,
    "learning_rate": 0.001,
    "weight_decay": 0.0,
}


def filled_in(given: Fields, images: bool) -> dict[str, Any]:
    images = images and not given.frozen
    defaults = _IMAGE_DEFAULTS if images else _TABLE_DEFAULTS
    required: dict[str, Any] = {"pretrained": given.pretrained and given.pretrained.resolve()}
    if given.frozen:
        defaults = {**defaults, "folds": _IMAGE_DEFAULTS["folds"]}
    elif given.model == "resnet18":
        defaults = {**defaults, "learning_rate": _FINE_TUNING_RATE}
        # The network normalises pixels as it was pretrained to.
        required["standardise"] = False
    if given.audit_released:
        defaults = {**defaults, "audit_runs": 10 if images else 35}
    if given.epsilon:
        # Stopping early would look at the data, so DP trains for all the rounds.
        defaults = {**defaults, "rounds": MOST_ROUNDS["images" if images else "table"]}
    return {**defaults, **given.model_dump(exclude_none=True), **required}
