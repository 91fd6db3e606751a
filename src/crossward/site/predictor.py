"""Predictions of a stack of models, each on rows of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from crossward.arrays import Ints
from crossward.models.architecture import Architecture
from crossward.protocol.runs import Models
from crossward.site.inputs import Inputs, batch_for, floats_per_row
from crossward.site.machine import Machine
from crossward.tasks.base import Task

_BLOCK_FLOATS = 2**19


@dataclass(frozen=True)
class _Piece:
    run: int
    slot: int
    """Where its weights are."""
    rows: Ints
    offset: int


@dataclass(frozen=True)
class Predictor:
    machine: Machine
    architecture: Architecture
    task: Task
    inputs: Inputs
    site: Ints | None = None
    """Each row's, where sites keep models of their own."""

    def predict(self, models: Models, rows: Sequence[Ints]) -> Tensor:
        """[rows of the first run, then of the second, ...; width]."""
        out = torch.empty(sum(map(len, rows)), self.task.width, dtype=torch.float64)

        def fill(block: list[_Piece]) -> None:
            padded = np.empty((len(block), len(block[0].rows)), dtype=np.int32)
            for row, piece in zip(padded, block, strict=True):
                row[: len(piece.rows)] = piece.rows
                row[len(piece.rows) :] = piece.rows[0]
            values = self._mixture(models, block, padded)
            for own, piece in zip(values, block, strict=True):
                out[piece.offset : piece.offset + len(piece.rows)] = own[: len(piece.rows)]

        list(self.machine.map(fill, list(self._blocks(models, rows)), self.architecture))
        return out

    def _blocks(self, models: Models, rows: Sequence[Ints]) -> Iterator[list[_Piece]]:
        """Long runs are cut and short ones stacked, so that each block is about one size."""
        most = max(_BLOCK_FLOATS // floats_per_row(self.architecture, self.inputs), 8)
        pieces, offset = [], 0
        for run, every in enumerate(rows):
            for slot, own in self._by_slot(models, run, every):
                starts = range(0, len(own), most)
                pieces += [_Piece(run, slot, own[n : n + most], offset + n) for n in starts]
                offset += len(own)
        pieces.sort(key=lambda piece: -len(piece.rows))
        start = 0
        while start < len(pieces):
            count = most // len(pieces[start].rows) if self.architecture.stacks else 1
            yield pieces[start : start + count]
            start += count

    def _by_slot(self, models: Models, run: int, rows: Ints) -> list[tuple[int, Ints]]:
        if models.slots is None or self.site is None or not len(rows):
            return [(run, rows)]
        parts = np.split(rows, np.flatnonzero(np.diff(self.site[rows])) + 1)
        return [(int(models.slots[run, self.site[part[0]]]), part) for part in parts]

    def _mixture(self, models: Models, block: list[_Piece], rows: Ints) -> Tensor:
        device = self.machine.device
        runs, slots = [piece.run for piece in block], [piece.slot for piece in block]
        scaling = models.scaling.take(runs)
        index = torch.from_numpy(rows).to(device)
        batch = batch_for(self.architecture, self.inputs, index, scaling.to(device))
        # A lone run is a view: copying a large model would cost as much as predicting.
        chosen = slice(slots[0], slots[0] + 1) if len(slots) == 1 else torch.tensor(slots)
        members = [
            self.architecture.logits({name: w[chosen].to(device) for name, w in m.items()}, batch)
            for m in models.members
        ]
        logits = torch.stack(members).cpu().double()
        values = self.task.predictions(logits * scaling.gain[:, None] + scaling.offset[:, None])
        if models.shares is None:
            return values[0]
        return self.task.mix(values, torch.from_numpy(models.shares[runs].T)[:, :, None, None])
