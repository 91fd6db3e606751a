"""A user's own `torch.nn.Module`."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.func import functional_call

from crossward.errors import Refusal
from crossward.models.architecture import Streams
from crossward.models.single import Single
from crossward.protocol.runs import Weights

Factory = Callable[[tuple[int, ...], int], nn.Module]
"""(input shape, outputs) to a module. The shape is (inputs,) or (channels, height, width)."""


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


@contextmanager
def _as_refusal(advice: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise Refusal(f"The custom model failed with {error!r}. {advice}") from error


class Custom(Single):
    # A module draws from torch's global generator, so runs take turns and share the cores.
    thread_safe = False
    # It may branch on its values.
    maps_rows = False

    def __init__(self, factory: Factory, input_shape: tuple[int, ...], outputs: int) -> None:
        self._factory, self._outputs = factory, outputs
        self._shape = (input_shape[-1], *input_shape[:-1])
        self._module, produced = self._build(0)
        if produced != (2, outputs):
            raise Refusal(
                f"The model gives shape {produced} for 2 rows. It must give (2, {outputs}): one "
                "output, or a logit for each of three or more classes."
            )
        self.trainable = [name for name, p in self._module.named_parameters() if p.requires_grad]
        if not self.trainable:
            raise Refusal("The model has nothing to train: no parameter requires a gradient.")
        self.has_buffers = bool(list(self._module.buffers()))
        self.floats_per_row = math.prod(input_shape) * 4

    def initial(self, seed: int) -> Weights:
        module, _ = self._build(seed)
        named = [*module.named_parameters(), *module.named_buffers()]
        return {name: tensor.detach().contiguous() for name, tensor in named}

    def as_computed(self, name: str, weight: Tensor) -> Tensor:
        return (
            weight.to(self._module.get_parameter(name).dtype) if name in self.trainable else weight
        )

    def forward(self, weights: Weights, inputs: Tensor, streams: Streams | None) -> Tensor:
        self._module.train(streams is not None)
        with (
            _seeded(int(streams[0].integers(2**63)) if streams else 0),
            _as_refusal("It must take batches of standardised numbers, of --batch-size or fewer."),
        ):
            return functional_call(self._module, weights, inputs.movedim(-1, 1))

    def _build(self, seed: int) -> tuple[nn.Module, tuple[int, ...]]:
        """The trial batch also gives lazy layers their weights."""
        advice = "Pass a function of (input_shape, outputs) that returns a torch.nn.Module."
        with _seeded(seed), _as_refusal(advice):
            module = self._factory(self._shape, self._outputs).eval()
            return module, tuple(module(torch.zeros(2, *self._shape)).shape)
