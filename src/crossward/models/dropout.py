"""Dropout drawn from each run's own stream; torch's draws from one global generator."""

import numpy as np
import torch
from torch import Tensor

from crossward.models.architecture import Streams


def dropout_mask(like: Tensor, rate: float, streams: Streams) -> Tensor:
    """0 or 1/(1 - rate), shaped as `like`: [runs, rows, ...].

    Each mask has a child stream, so that the padding rows that a stack adds shift no later draw.
    """
    kept = [
        np.random.default_rng(stream.integers(2**63)).random(like.shape[1:], np.float32) >= rate
        for stream in streams
    ]
    return torch.from_numpy(np.stack(kept)).to(like).div_(1 - rate)
