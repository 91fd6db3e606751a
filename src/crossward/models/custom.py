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


class Custom(Single):
    # A module draws from torch's global generator, so runs take turns and share the cores.
    thread_safe = False

    def __init__(self, factory: Factory, input_shape: tuple[int, ...], outputs: int) -> None:
        shape = (input_shape[-1], *input_shape[:-1])
        self._build = lambda: factory(shape, outputs)
        try:
            with _seeded(0):
                self._module = self._build().eval()
                produced = tuple(self._module(torch.zeros(2, *shape)).shape)
        except Exception as error:
            raise Refusal(
                f"model({shape}, {outputs}) gave no module that runs on a batch: {error!r}. "
                "Pass a function of (input_shape, outputs) that returns a torch.nn.Module."
            ) from error
        if produced != (2, outputs):
            raise Refusal(
                f"The model gives shape {produced} for 2 rows. It must give (2, {outputs}): one "
                "logit for a binary outcome, or one for each class."
            )
        self.trainable = [name for name, p in self._module.named_parameters() if p.requires_grad]
        self.floats_per_row = math.prod(input_shape) * 4

    def initial(self, seed: int) -> Weights:
        with _seeded(seed):
            module = self._build()
        named = [*module.named_parameters(), *module.named_buffers()]
        return {name: tensor.detach().contiguous() for name, tensor in named}

    def forward(self, weights: Weights, inputs: Tensor, streams: Streams | None) -> Tensor:
        self._module.train(streams is not None)
        with _seeded(int(streams[0].integers(2**63)) if streams else 0):
            return functional_call(self._module, weights, inputs.movedim(-1, 1))
