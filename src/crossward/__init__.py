"""Does training together beat training alone at each hospital, and what does it reveal?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crossward.api import study
    from crossward.errors import Refusal
    from crossward.export.onnx_file import export_onnx
    from crossward.external.from_predictions import audit_predictions
    from crossward.external.from_training import audit_training
    from crossward.plan import Plan
    from crossward.prediction import predict
    from crossward.results import Results

__all__ = [
    "Plan",
    "Refusal",
    "Results",
    "audit_predictions",
    "audit_training",
    "export_onnx",
    "predict",
    "study",
]

# Imported on first use, so that `crossward --help` does not wait for torch.
_HOMES = {
    "Plan": "plan",
    "Refusal": "errors",
    "Results": "results",
    "export_onnx": "export.onnx_file",
    "audit_predictions": "external.from_predictions",
    "audit_training": "external.from_training",
    "predict": "prediction",
    "study": "api",
}


def _load(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crossward' has no attribute {name!r}")
    return getattr(import_module(f"crossward.{_HOMES[name]}"), name)


# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:
    __getattr__ = _load
