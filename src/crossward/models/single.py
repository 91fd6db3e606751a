"""Models that are limited by arithmetic: one run at a time, with autograd."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial

import torch
from torch import Tensor

from crossward.models.architecture import Clip, Coded, Loss, Streams
from crossward.protocol.runs import Weights

# Floats of patients' gradients that are held at once. A CPU gains nothing past its cache.
_GRADIENT_FLOATS = {"cpu": 2**22, "cuda": 2**29}


class Single(ABC):
    stacks = False
    code_cost: int | None = None
    trainable: list[str]
    maps_rows = True
    """Whether `forward` can run under `torch.func.vmap`, a row at a time."""

    @abstractmethod
    def forward(self, weights: Weights, inputs: Tensor, streams: Streams | None) -> Tensor:
        """One run, with no run axis. It is in training mode when it has `streams`."""

    def as_computed(self, name: str, weight: Tensor) -> Tensor:
        """The weight in the precision in which `forward` uses it, and gives its gradient."""
        return weight

    def logits(self, weights: Weights, inputs: Tensor | Coded) -> Tensor:
        assert isinstance(inputs, Tensor)
        with torch.no_grad():
            return self.forward({name: w[0] for name, w in weights.items()}, inputs[0], None)[None]

    def gradients(
        self,
        weights: Weights,
        inputs: Tensor | Coded,
        loss: Loss,
        streams: Streams,
        into: Sequence[Tensor],
        clip: Clip | None = None,
    ) -> None:
        assert isinstance(inputs, Tensor)
        own = {name: self.as_computed(name, tensor[0].detach()) for name, tensor in weights.items()}
        if clip:
            gradients = self._clipped(own, inputs[0], loss, streams, clip)
        else:
            gradients = self._summed(own, inputs[0], loss, streams)
        torch._foreach_copy_(list(into), [gradient[None] for gradient in gradients])

    def _summed(self, own: Weights, inputs: Tensor, loss: Loss, streams: Streams) -> list[Tensor]:
        leaves = [own[name].requires_grad_() for name in self.trainable]
        logits = self.forward(own, inputs, streams)[None]
        slope = loss.slope(logits.detach())
        gradients = torch.autograd.grad(logits, leaves, slope, materialize_grads=True)
        return [gradient.to_dense() for gradient in gradients]

    def _of_one_row(
        self, own: Weights, loss: Loss, streams: Streams, row: Tensor, target: Tensor, share: Tensor
    ) -> list[Tensor]:
        def logits_of(*leaves: Tensor) -> Tensor:
            weights = own | dict(zip(self.trainable, leaves, strict=True))
            return self.forward(weights, row[None], streams)

        logits, backwards, *_ = torch.func.vjp(logits_of, *(own[name] for name in self.trainable))
        return list(backwards(loss.task.slope(logits, target[None], share)))

    def _clipped(
        self, own: Weights, inputs: Tensor, loss: Loss, streams: Streams, clip: Clip
    ) -> list[Tensor]:
        sums = [torch.zeros_like(own[name], dtype=torch.float32) for name in self.trainable]
        for gradients in self._by_patient(own, inputs, loss, streams, clip):
            norms = torch.stack([gradient.norm(dim=1) for gradient in gradients]).norm(dim=0)
            if not (finite := norms.isfinite()).all():
                norms, gradients = norms[finite], [gradient[finite] for gradient in gradients]
            factors = (clip.bound / norms).clamp_(max=1)
            for total, gradient in zip(sums, gradients, strict=True):
                total.view(1, -1).addmm_(factors[None], gradient)
        return sums

    def _by_patient(
        self, own: Weights, inputs: Tensor, loss: Loss, streams: Streams, clip: Clip
    ) -> Iterator[list[Tensor]]:
        """Some patients' gradients, [patients, values]. No pass holds two patients, so that no
        layer can mix them."""
        assert isinstance(loss.share, Tensor)
        targets, share = loss.targets[0], loss.share[0]
        rows = share[:, 0].nonzero()[:, 0]
        patient = rows if clip.patient is None else clip.patient[0, rows]
        most = _GRADIENT_FLOATS[rows.device.type] // sum(own[n].numel() for n in self.trainable)
        for counts in _groups(
            patient.unique_consecutive(return_counts=True)[1].tolist(), most * self.maps_rows
        ):
            taken, rows = rows[: sum(counts)], rows[sum(counts) :]
            if len(counts) == 1:
                one = Loss(loss.task, targets[None, taken], share[None, taken])
                leaves = {name: weight.detach() for name, weight in own.items()}
                yield [
                    g.reshape(1, -1).float()
                    for g in self._summed(leaves, inputs[taken], one, streams)
                ]
                continue
            each_row = torch.func.vmap(partial(self._of_one_row, own, loss, streams))
            flat = [
                g.reshape(len(taken), -1).float()
                for g in each_row(inputs[taken], targets[taken], share[taken])
            ]
            if len(counts) < len(taken):
                owner = torch.repeat_interleave(torch.tensor(counts, device=rows.device))
                flat = [g.new_zeros(len(counts), g.shape[1]).index_add_(0, owner, g) for g in flat]
            yield flat


def _groups(counts: list[int], most: int) -> Iterator[list[int]]:
    """Neighbours that sum to no more than `most`, or a larger one by itself."""
    group: list[int] = []
    for count in counts:
        if group and sum(group) + count > most:
            yield group
            group = []
        group.append(count)
    if group:
        yield group
