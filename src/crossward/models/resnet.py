"""ResNet-18 (He et al. 2016) under timm's weight names.

BatchNorm keeps its pretrained statistics. So a row's output depends on no other row, nothing
but gradients carries data into the model, and differential privacy covers all of it.
"""

import math
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from crossward.models.architecture import Streams
from crossward.models.cnn import has_bfloat16
from crossward.models.pretrained import read_weights
from crossward.models.single import Single
from crossward.protocol.runs import Weights
from crossward.randomness import stream
from crossward.schema import BACKBONE_FEATURES

# The network shrinks an image 32-fold, so smaller ones are enlarged to at least this.
_SMALLEST_SIDE = 112
_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_NORM_PARTS = ("running_mean", "running_var", "weight", "bias")
# Name, channels in and channels out. A block that widens also halves the maps.
_BLOCKS = [
    (f"layer{layer}.{block}", width if block else max(width // 2, 64), width)
    for layer, width in enumerate((64, 128, 256, BACKBONE_FEATURES), 1)
    for block in (0, 1)
]


def backbone_shapes() -> dict[str, tuple[int, ...]]:
    units = [("conv1", "bn1", (64, 3, 7, 7))]
    for block, before, width in _BLOCKS:
        units.append((f"{block}.conv1", f"{block}.bn1", (width, before, 3, 3)))
        units.append((f"{block}.conv2", f"{block}.bn2", (width, width, 3, 3)))
        if before != width:
            units.append((f"{block}.downsample.0", f"{block}.downsample.1", (width, before, 1, 1)))
    shapes: dict[str, tuple[int, ...]] = {}
    for conv, norm, shape in units:
        shapes[f"{conv}.weight"] = shape
        shapes |= {f"{norm}.{part}": shape[:1] for part in _NORM_PARTS}
    return shapes


def backbone_features(weights: Weights, images: Tensor) -> Tensor:
    """[rows, 512] for `images` [rows, height, width, 1 or 3], whose pixels run from 0 to 1."""

    def unit(maps: Tensor, conv: str, norm: str, stride: int = 1) -> Tensor:
        kernel = weights[f"{conv}.weight"]
        maps = functional.conv2d(maps, kernel, None, stride, kernel.shape[-1] // 2)
        mean, variance, gain, bias = (weights[f"{norm}.{part}"] for part in _NORM_PARTS)
        return functional.batch_norm(maps, mean, variance, gain, bias)

    maps = functional.max_pool2d(unit(_as_pretrained(images), "conv1", "bn1", 2), 3, 2, 1).relu()
    for block, before, width in _BLOCKS:
        inner = unit(maps, f"{block}.conv1", f"{block}.bn1", width // before).relu()
        if before != width:
            maps = unit(maps, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        maps = (maps + unit(inner, f"{block}.conv2", f"{block}.bn2")).relu()
    return maps.float().mean((2, 3))


def _as_pretrained(images: Tensor) -> Tensor:
    # Broadcasting repeats a grey channel three times. The memory stays channels-last.
    colours = (images - images.new_tensor(_IMAGENET_MEAN)) / images.new_tensor(_IMAGENET_SPREAD)
    maps = colours.permute(0, 3, 1, 2)
    factor = math.ceil(_SMALLEST_SIDE / max(images.shape[1:3]))
    return functional.interpolate(maps, None, factor, "bilinear") if factor > 1 else maps


class Resnet(Single):
    thread_safe = True

    def __init__(self, image_shape: tuple[int, int, int], outputs: int, file: Path | None) -> None:
        self._file = file
        head = {"fc.weight": (outputs, BACKBONE_FEATURES), "fc.bias": (outputs,)}
        self.shapes = backbone_shapes() | head
        self.trainable = [name for name in self.shapes if ".running_" not in name]
        self.floats_per_row = max(*image_shape, _SMALLEST_SIDE) ** 2 * 4

    @cached_property
    def pretrained(self) -> Weights:
        """Read on first use: a fine-tuned model predicts without them."""
        return read_weights(self._file, backbone_shapes())

    def initial(self, seed: int) -> Weights:
        bound = BACKBONE_FEATURES**-0.5
        head = stream(seed).uniform(-bound, bound, self.shapes["fc.weight"])
        return self.pretrained | {
            "fc.weight": torch.from_numpy(head).float(),
            "fc.bias": torch.zeros(self.shapes["fc.bias"]),
        }

    def forward(self, weights: Weights, inputs: Tensor, streams: Streams | None) -> Tensor:
        device = inputs.device
        with torch.autocast(device.type, torch.bfloat16, has_bfloat16(device), cache_enabled=False):
            features = backbone_features(weights, inputs)
        return functional.linear(features, weights["fc.weight"], weights["fc.bias"])
