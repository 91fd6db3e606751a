"""Typed plain data as bytes: a JSON tree whose arrays are safetensors. Nothing is unpickled."""

import dataclasses
import json
from functools import cache
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, TypeAdapter
from safetensors import SafetensorError
from safetensors.torch import load, save


class Malformed(ValueError):
    pass


def plain(value: Any) -> Any:
    """Dataclasses and models as dictionaries, and tuples as lists. Arrays stay as they are."""
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def typed(tree: Any, kind: Any) -> Any:
    try:
        return _adapter(kind).validate_python([tree])[0]
    except ValueError as error:
        raise Malformed(f"it is not a valid {getattr(kind, '__name__', kind)}") from error


def encode(value: Any) -> bytes:
    tensors: dict[str, torch.Tensor] = {}

    def tagged(node: Any) -> Any:
        if isinstance(node, np.ndarray | torch.Tensor):
            is_numpy = isinstance(node, np.ndarray)
            tensor = (
                torch.from_numpy(np.array(node, order="C")) if is_numpy else torch.as_tensor(node)
            )
            tensors[str(len(tensors))] = tensor.to(
                "cpu", copy=True, memory_format=torch.contiguous_format
            )
            return {"numpy" if is_numpy else "torch": str(len(tensors) - 1)}
        # Every JSON object is a tag, so no user's name can pass for one.
        if isinstance(node, dict):
            return {"map": {name: tagged(item) for name, item in node.items()}}
        return [tagged(item) for item in node] if isinstance(node, list) else node

    tree = json.dumps(tagged(plain(value))).encode()
    return save({**tensors, "tree": torch.frombuffer(bytearray(tree), dtype=torch.uint8)})


def decode(message: bytes) -> Any:
    """The plain tree; `typed` checks it."""

    def untagged(node: Any) -> Any:
        if isinstance(node, dict):
            ((tag, content),) = node.items()
            if tag == "map":
                return {name: untagged(item) for name, item in content.items()}
            # Each array is used once, so a small message cannot stand for a huge one.
            tensor = tensors.pop(content)
            return tensor.numpy() if tag == "numpy" else tensor
        return [untagged(item) for item in node] if isinstance(node, list) else node

    try:
        tensors = load(message)
        return untagged(json.loads(tensors.pop("tree").numpy().tobytes()))
    except (
        SafetensorError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RuntimeError,
    ) as error:
        raise Malformed("it is not a Crossward message") from error


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    # In a list, since a dataclass takes its configuration only from what holds it.
    return TypeAdapter(list[kind], config=ConfigDict(arbitrary_types_allowed=True, extra="forbid"))
