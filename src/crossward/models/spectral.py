"""A convolution as products of Fourier coefficients, in real arithmetic.

On the paper's second layer it takes under a third of the multiplications. The maps are so small
that matrices transform them faster than an FFT does.
"""

import math
from functools import cache

import torch
from torch import Tensor

# With fewer, the transforms cost more than they save.
_FEWEST_ROWS, _FEWEST_CHANNELS = 8, 32
# A kernel's spectrum is as large as a map, for each pair of channels.
_MOST_PIXELS = 32 * 32
# More would leave the cache.
_PIXELS_AT_ONCE = 2**13


def spectral_pays(maps: Tensor) -> bool:
    """Against PyTorch's convolution in float32. An exported graph keeps to the plain operator."""
    if not maps.is_cpu or torch.compiler.is_exporting():
        return False
    # With AVX-512, PyTorch's convolution is the faster. Other CPUs have not been timed.
    if torch.backends.cpu.get_cpu_capability() != "AVX2":
        return False
    rows, height, width, channels = maps.shape
    return rows >= _FEWEST_ROWS and channels >= _FEWEST_CHANNELS and height * width <= _MOST_PIXELS


def spectral_convolution(maps: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    """As `conv2d` with the padding that keeps the size.

    `maps` are [rows, height, width, channels], and `kernel` is [out, side, side, channels].
    """
    (height, width), side = maps.shape[1:3], kernel.shape[1]
    of_maps, of_kernel, back = zip(_bases(height, side), _bases(width, side), strict=True)
    gains = _along_both(of_kernel, kernel.permute(1, 2, 3, 0))

    def convolved(part: Tensor) -> Tensor:
        spectra = _along_both(of_maps, part.permute(1, 2, 0, 3))
        return _along_both(back, spectra @ gains).permute(2, 0, 1, 3)

    parts = maps.split(max(_PIXELS_AT_ONCE // (height * width), _FEWEST_ROWS))
    return torch.cat([convolved(part) for part in parts]).add_(bias)


def _along_both(matrices: tuple[Tensor, ...], values: Tensor) -> Tensor:
    """Applies one matrix to each of the first two axes."""
    down, across = matrices
    half = (down @ values.flatten(1)).view(len(down), values.shape[1], -1)
    return torch.bmm(across.expand(len(down), -1, -1), half).unflatten(2, values.shape[2:])


@cache
@torch.inference_mode(False)
def _bases(length: int, side: int) -> tuple[Tensor, Tensor, Tensor]:
    """For one axis: the transforms of the maps and of the kernel, and the way back.

    A complex product takes three real ones, since cos(a + b + c) is 4/3 of the sum of
    cos(a + p) cos(b + p) cos(c + p) over three evenly spaced phases p.
    """
    period = length + side // 2
    waves = []
    for k in range(period // 2 + 1):
        phases, weight = (1, 1) if 2 * k % period == 0 else (3, 2 * 4 / 3)
        waves += [(k / period, p / 3, weight / period) for p in range(phases)]
    frequency, phase, weights = torch.tensor(waves, dtype=torch.float64).T[..., None]

    def at(positions: Tensor) -> Tensor:
        return torch.cos(2 * math.pi * (frequency * positions + phase))

    places, taps = torch.arange(length), torch.arange(side) - side // 2
    return at(-places).float(), at(taps).float(), (weights * at(places)).T.float().contiguous()
