"""Clipping shifts a model's average prediction. One noisy Newton step on the intercept mends it."""

from dataclasses import replace

import numpy as np
import torch

from crossward.arrays import Floats, ratio
from crossward.protocol.private import NoisyResiduals, Residuals
from crossward.protocol.runs import Models
from crossward.protocol.sites import Sites

_LARGEST_STEP = 1.5


def recalibrated(sites: Sites, scheme: str, models: Models) -> Models:
    scaling = models.scaling
    step = torch.from_numpy(intercept_step(sites.sum(Residuals(scheme, models)))).float()
    return replace(models, scaling=replace(scaling, offset=scaling.offset + step * scaling.gain))


def intercept_step(sums: NoisyResiduals) -> Floats:
    outputs, variance = sums.residuals.shape[1], sums.variance[:, None]
    # Shrunk by the share of the residuals that noise would explain.
    trust = np.maximum(1 - ratio(variance, (sums.residuals**2).mean(1, keepdims=True), 1.0), 0)
    curvature = np.maximum(sums.curvatures, 2 * np.sqrt(variance))
    # Raising one class lowers the others, so their own steps need not go all the way.
    coupling = 1 - 1 / outputs if outputs > 1 else 1
    return (trust * coupling * ratio(sums.residuals, curvature)).clip(-_LARGEST_STEP, _LARGEST_STEP)
