"""Short names for the array types in use."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]


def ratio(top: ArrayLike, bottom: ArrayLike, empty: float = 0.0) -> Floats:
    """top / bottom, and `empty` where bottom is zero."""
    out = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), empty)
    return np.divide(top, bottom, out=out, where=np.not_equal(bottom, 0))
