"""The network of Bogdanova et al. 2020: two 5x5 convolutions with pooling, and 512 dense units."""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from crossward.models.architecture import Streams
from crossward.models.dropout import dropout_mask
from crossward.models.single import Single
from crossward.models.spectral import spectral_convolution, spectral_pays
from crossward.protocol.runs import Weights
from crossward.randomness import stream

SMALLEST_SIDE = 4
# The paper's maps are 8x8. Larger ones are averaged down, or the dense layer would be huge.
_LARGEST_MAP = 8


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has it: emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


class Cnn(Single):
    thread_safe = True

    def __init__(self, image_shape: tuple[int, int, int], outputs: int, dropout: float) -> None:
        height, width, channels = image_shape
        self._dropout = dropout
        # Under vmap, every row would get one mask.
        self.maps_rows = not dropout
        self._map = (min(height // 4, _LARGEST_MAP), min(width // 4, _LARGEST_MAP))
        # Kernels are stored [out, height, width, in], which is channels-last.
        self._shapes = {
            "conv1": (32, 5, 5, channels),
            "conv2": (64, 5, 5, 32),
            "dense": (512, math.prod(self._map) * 64),
            "out": (outputs, 512),
        }
        self.trainable = [f"{name}.{part}" for name in self._shapes for part in ("weight", "bias")]
        self.floats_per_row = height * width * 4

    def initial(self, seed: int) -> Weights:
        """Glorot-uniform weights and zero biases, as in Keras."""
        draws = stream(seed)
        weights = {}
        for name, shape in self._shapes.items():
            bound = math.sqrt(6 / (math.prod(shape[1:]) + math.prod(shape[:-1])))
            weights[f"{name}.weight"] = torch.from_numpy(
                draws.uniform(-bound, bound, shape)
            ).float()
            weights[f"{name}.bias"] = torch.zeros(shape[0])
        return weights

    def as_computed(self, name: str, weight: Tensor) -> Tensor:
        halved = has_bfloat16(weight.device) and not name.startswith("out.")
        return weight.bfloat16() if halved else weight

    def forward(self, weights: Weights, inputs: Tensor, streams: Streams | None) -> Tensor:
        def activate(values: Tensor) -> Tensor:
            values = values.relu()
            if streams and self._dropout:
                return values * dropout_mask(values[None], self._dropout, streams)[0]
            return values

        device = inputs.device
        with torch.autocast(device.type, torch.bfloat16, has_bfloat16(device), cache_enabled=False):
            maps = inputs
            for name in ("conv1", "conv2"):
                maps = _convolved(maps, weights[f"{name}.weight"], weights[f"{name}.bias"])
                # Pooling commutes with ReLU, and leaves it a quarter of the work.
                maps = activate(functional.max_pool2d(maps, 2).permute(0, 2, 3, 1))
            if maps.shape[1:3] != self._map:
                maps = functional.adaptive_avg_pool2d(_channels_first(maps), self._map)
                maps = maps.permute(0, 2, 3, 1)
            flat = maps.flatten(1)
            dense = functional.linear(flat, weights["dense.weight"], weights["dense.bias"])
        # In float32, since bfloat16 logits would tie in rankings.
        return functional.linear(
            activate(dense).float(), weights["out.weight"], weights["out.bias"]
        )


def _convolved(maps: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    """Takes channels last, and gives them first."""
    if not has_bfloat16(maps.device) and spectral_pays(maps):
        return _channels_first(spectral_convolution(maps, kernel, bias))
    return functional.conv2d(_channels_first(maps), _channels_first(kernel), bias, padding=2)


def _channels_first(tensor: Tensor) -> Tensor:
    """A view: the memory stays channels-last."""
    return tensor.permute(0, 3, 1, 2)
