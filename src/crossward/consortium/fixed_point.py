"""A reply as one vector of integers modulo 2^64, whose sum over sites is the replies' sum.

Nothing is clipped: a value that does not fit is an error.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

Words = NDArray[np.uint64]

# Weights are many, and of known size: one word each. Statistics run from squares of large
# measurements down to squared influences, and take three.
_WEIGHT_UNIT = 2.0**-28
_STATISTIC_UNITS = (2.0**50, 1.0, 2.0**-50)
_UNITS = {
    "weights": (_WEIGHT_UNIT,),
    "counts": (1.0,),
    "numbers": _STATISTIC_UNITS,
    "number": _STATISTIC_UNITS,
}


class OutOfRange(ValueError):
    pass


def to_words(tree: Any, sites: int) -> tuple[Any, Words]:
    """The tree's layout, which holds no value, and its values."""
    parts: list[Words] = [np.empty(0, dtype=np.uint64)]

    def take(leaf: Any) -> list[Any]:
        values = np.asarray(leaf)
        if isinstance(leaf, torch.Tensor):
            kind = "weights"
        elif isinstance(leaf, np.ndarray):
            kind = "counts" if values.dtype.kind in "iub" else "numbers"
        else:
            kind = "number"
        rest = values.astype(np.float64).ravel()
        for unit in _UNITS[kind]:
            whole = np.rint(rest / unit)
            # With room for every site's share, so that the sum cannot wrap.
            if not (np.abs(whole) < 2.0**63 / sites).all():
                raise OutOfRange
            parts.append(whole.astype(np.int64).view(np.uint64))
            rest = rest - whole * unit
        return [kind, *values.shape]

    return _map(tree, take, (np.ndarray, torch.Tensor, int, float)), np.concatenate(parts)


def from_words(layout: Any, words: Words) -> Any:
    used = 0

    def give(leaf: list[Any]) -> Any:
        nonlocal used
        kind, *shape = leaf
        units, size = _UNITS[kind], math.prod(shape)
        wholes = words[used : (used := used + len(units) * size)].view(np.int64)
        if kind == "counts":
            return wholes.reshape(shape)
        values = (np.array(units)[:, None] * wholes.reshape(len(units), size)).sum(0).reshape(shape)
        if kind == "number":
            return float(values)
        return torch.from_numpy(values) if kind == "weights" else values

    return _map(layout, give, (list,))


def _map(node: Any, change: Callable[[Any], Any], leaves: tuple[type, ...]) -> Any:
    if isinstance(node, leaves):
        return change(node)
    if isinstance(node, dict):
        return {name: _map(item, change, leaves) for name, item in node.items()}
    if node is not None:
        raise TypeError(f"a {type(node).__name__} cannot be summed")
    return None
