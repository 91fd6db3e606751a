"""A ResNet-18 of random weights, and images to give it."""

import math

import numpy as np
import torch
from safetensors.torch import save_file

from crossward.models.resnet import backbone_shapes

BRIEF = {"sites": 2, "schemes": "pooled", "rounds": 1, "audit_runs": 0, "weight_decay": 0}


def random_backbone(path):
    generator = torch.Generator().manual_seed(0)
    weights = {}
    for name, shape in backbone_shapes().items():
        draws = torch.randn(shape, generator=generator)
        if len(shape) == 4:
            weights[name] = draws / math.sqrt(math.prod(shape[1:]))
        else:
            weights[name] = 0.1 * draws + name.endswith(("weight", "var"))
    save_file(weights, path)
    return path


def image_file(path, count=24, shape=(8, 112, 1), as_type=lambda pixels: pixels):
    """Class 1 is brighter. The last third is the test split. A strip is too long to be enlarged."""
    labels = np.arange(count) % 2
    noise = np.random.default_rng(0).integers(200, size=(count, *shape))
    x = as_type((noise + 50 * labels[:, None, None, None]).astype(np.uint8))
    cut = count * 2 // 3
    np.savez(path, x_train=x[:cut], y_train=labels[:cut], x_test=x[cut:], y_test=labels[cut:])
    return path
