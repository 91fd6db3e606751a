"""The spectral convolution, against PyTorch's own in double precision."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from crossward.models import cnn, spectral
from crossward.models.spectral import spectral_convolution


def test_a_row_worked_by_hand():
    maps = torch.tensor([1.0, 2, 3]).view(1, 1, 3, 1)
    kernel = torch.zeros(1, 3, 3, 1)
    kernel[0, 1, :, 0] = torch.tensor([1.0, 10, 100])
    result = spectral_convolution(maps, kernel, torch.tensor([0.5]))
    assert result.flatten().tolist() == pytest.approx([210.5, 321.5, 32.5], abs=1e-3)


@given(st.integers(1, 40), st.integers(1, 32), st.integers(1, 32), st.sampled_from([1, 3, 5]))
def test_values_and_gradients_equal_conv2d(rows, height, width, side):
    generator = torch.Generator().manual_seed(0)
    shapes = (rows, height, width, 3), (4, side, side, 3), (4,), (rows, height, width, 4)
    *given, slope = (torch.randn(shape, generator=generator) for shape in shapes)

    def direct(maps, kernel, bias):
        maps, kernel = maps.permute(0, 3, 1, 2), kernel.permute(0, 3, 1, 2)
        return functional.conv2d(maps, kernel, bias, padding="same").permute(0, 2, 3, 1)

    values, backwards = torch.func.vjp(direct, *(own.double() for own in given))
    leaves = [own.requires_grad_() for own in given]
    ours = spectral_convolution(*leaves)
    for own, exact in zip(
        (ours, *torch.autograd.grad(ours, leaves, slope)),
        (values, *backwards(slope.double())),
        strict=True,
    ):
        assert (own - exact).abs().max() <= 1e-5 * exact.abs().max()


def test_no_image_touches_another():
    maps, kernel = torch.ones(3, 6, 6, 2), torch.ones(2, 5, 5, 2)
    clean = spectral_convolution(maps, kernel, torch.zeros(2))
    maps[1] = torch.nan
    assert torch.equal(spectral_convolution(maps, kernel, torch.zeros(2))[::2], clean[::2])


def test_bases_first_made_for_a_prediction_serve_training():
    spectral._bases.cache_clear()
    maps, kernel = torch.ones(1, 1, 1, 1), torch.ones(1, 5, 5, 1, requires_grad=True)
    with torch.inference_mode():
        spectral_convolution(maps, kernel, torch.zeros(1))
    spectral_convolution(maps, kernel, torch.zeros(1)).sum().backward()
    assert kernel.grad[0, 2, 2, 0] == pytest.approx(1)


@pytest.mark.parametrize("cpu", ["AVX2", "AVX512"])
def test_the_cnn_predicts_an_image_alone_as_in_a_batch(monkeypatch, cpu):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: cpu)
    monkeypatch.setattr(cnn, "has_bfloat16", lambda device: False)
    calls = []
    monkeypatch.setattr(
        cnn, "spectral_convolution", lambda *own: calls.append(1) or spectral_convolution(*own)
    )
    network = cnn.Cnn((28, 30, 3), 10, 0.0)
    weights = network.initial(0)
    images = torch.rand(9, 28, 30, 3, generator=torch.Generator().manual_seed(0))
    alone = torch.cat([network.forward(weights, image[None], None) for image in images])
    assert not calls
    torch.testing.assert_close(network.forward(weights, images, None), alone)
    assert bool(calls) == (cpu == "AVX2")
