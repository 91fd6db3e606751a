"""Many small matrix products at once."""

import numpy as np
import torch
from torch import Tensor


def product(left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
    """`left @ right`. On a CPU, NumPy's BLAS takes thin matrices up to ten times as fast as
    PyTorch's; but it cannot be traced or differentiated, so it serves in inference mode only."""
    if left.is_cpu and torch.is_inference_mode_enabled():
        if out is None:
            return torch.from_numpy(np.matmul(left.numpy(), right.numpy()))
        np.matmul(left.numpy(), right.numpy(), out=out.numpy())
        return out
    return left @ right if out is None else out.copy_(left @ right)
