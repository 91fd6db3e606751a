"""Predictions of a stack of models, each on rows of its own."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crossward.arrays import Ints
from crossward.models.architecture import Architecture
from crossward.models.dense import Dense
from crossward.protocol.runs import Models, Scaling, Weights
from crossward.site.feeding import Feed, floats_per_row
from crossward.site.inputs import Inputs, TableInputs
from crossward.site.machine import Machine
from crossward.site.shared_rows import logits_on_shared_rows
from crossward.tasks.base import Task

_BLOCK_FLOATS = {"cpu": 2**19, "cuda": 2**23}
# Runs that predict the same rows share one product, once it is large enough to pay for folding.
_FEWEST_SHARED_CELLS = 4096
_MOST_SHARED_ROWS = 8192
_MOST_MEMBER_ROWS = 2**17
_MOST_SHARED_UNITS = 1024


class _Piece(NamedTuple):
    run: int
    slot: int
    """Where its weights are."""
    rows: Ints
    offset: int


class _Block(NamedTuple):
    pieces: list[_Piece]
    """Longest first."""
    shared: bool = False
    """Whether all have the same rows."""


@dataclass(frozen=True)
class Predictor:
    machine: Machine
    architecture: Architecture
    task: Task
    inputs: Inputs
    site: Ints | None = None
    """Each row's, where sites keep models of their own."""

    def predict(self, models: Models, rows: Sequence[Ints]) -> Tensor:
        """[rows of the first run, then of the second, ...; width].

        It is quickest where runs with the same rows are given the same array.
        """

        def mixture(logits: list[Tensor], runs: list[int]) -> Tensor:
            scaling, stacked = models.scaling.take(runs), torch.stack(logits).cpu().double()
            values = self.task.predictions(
                stacked * scaling.gain[:, None] + scaling.offset[:, None]
            )
            if models.shares is None:
                return values[0]
            return self.task.mix(values, torch.from_numpy(models.shares[runs].T)[:, :, None, None])

        out = torch.empty(sum(map(len, rows)), self.task.width, dtype=torch.float64)
        return self._fill(out, models, rows, mixture)

    def logits(self, models: Models, rows: Sequence[Ints]) -> Tensor:
        """As `predict`, for models of one member: its outputs, before gain and offset."""
        out = torch.empty(sum(map(len, rows)), self.task.outputs)
        return self._fill(out, models, rows, lambda logits, _: logits[0].cpu())

    def _fill(
        self,
        out: Tensor,
        models: Models,
        rows: Sequence[Ints],
        finish: Callable[[list[Tensor], list[int]], Tensor],
    ) -> Tensor:
        target = out.numpy()

        def fill(block: _Block) -> None:
            with torch.inference_mode(self.architecture.stacks):
                values = finish(self._members(models, block), [p.run for p in block.pieces])
            for own, piece in zip(values.numpy(), block.pieces, strict=True):
                target[piece.offset : piece.offset + len(piece.rows)] = own[: len(piece.rows)]

        list(self.machine.map(fill, list(self._blocks(models, rows)), self.architecture))
        return out

    def _blocks(self, models: Models, rows: Sequence[Ints]) -> Iterator[_Block]:
        """Long runs are cut and short ones stacked, so that each block is about one size."""
        floats = _BLOCK_FLOATS[self.machine.device.type]
        most = max(floats // floats_per_row(self.architecture, self.inputs), 8)
        units = self.architecture.code_cost if isinstance(self.inputs, TableInputs) else None
        # An ensemble holds every member's logits at once.
        most_shared = min(_MOST_SHARED_ROWS, _MOST_MEMBER_ROWS // len(models.members))
        lone: list[_Piece] = []
        for alike in self._alike(models, rows):
            if units and len(alike) > 1 and len(alike) * len(alike[0].rows) >= _FEWEST_SHARED_CELLS:
                runs = max(_MOST_SHARED_UNITS // units, 1)
                for cut in zip(*(_cut(piece, most_shared) for piece in alike), strict=True):
                    yield from (
                        _Block([*cut[n : n + runs]], True) for n in range(0, len(cut), runs)
                    )
            else:
                lone += [part for piece in alike for part in _cut(piece, most)]
        lone.sort(key=lambda piece: -len(piece.rows))
        start = 0
        while start < len(lone):
            count = most // len(lone[start].rows) if self.architecture.stacks else 1
            yield _Block(lone[start : start + count])
            start += count

    def _alike(self, models: Models, rows: Sequence[Ints]) -> Iterator[list[_Piece]]:
        """Pieces with the same rows, on which each has one model."""
        offsets, by_array = np.cumsum([0, *map(len, rows)]).tolist(), defaultdict(list)
        for run, own in enumerate(rows):
            if len(own):
                by_array[id(own)].append(run)
        for runs in by_array.values():
            every = rows[runs[0]]
            if models.slots is None or self.site is None:
                yield [_Piece(run, run, every, offsets[run]) for run in runs]
                continue
            starts = np.flatnonzero(np.diff(self.site[every], prepend=-1))
            for start, part in zip(starts.tolist(), np.split(every, starts[1:]), strict=True):
                slots = models.slots[:, self.site[part[0]]]
                yield [_Piece(run, int(slots[run]), part, offsets[run] + start) for run in runs]

    def _members(self, models: Models, block: _Block) -> list[Tensor]:
        """Each member's logits, [pieces, rows of the longest, outputs]."""
        device, slots = self.machine.device, [piece.slot for piece in block.pieces]
        scaling = models.scaling.take([piece.run for piece in block.pieces]).to(device)
        logits = self._shared(block, scaling) if block.shared else self._stacked(block, scaling)
        # A lone run is a view: copying a large model would cost as much as predicting.
        chosen = slice(slots[0], slots[0] + 1) if len(slots) == 1 else torch.tensor(slots)
        return [
            logits({name: w[chosen].to(device) for name, w in m.items()}) for m in models.members
        ]

    def _shared(self, block: _Block, scaling: Scaling) -> Callable[[Weights], Tensor]:
        network, table = self.architecture, self.inputs
        assert isinstance(network, Dense) and isinstance(table, TableInputs)
        rows = torch.as_tensor(block.pieces[0].rows, device=self.machine.device)
        return lambda weights: logits_on_shared_rows(network, table, weights, scaling, rows)

    def _stacked(self, block: _Block, scaling: Scaling) -> Callable[[Weights], Tensor]:
        padded = np.empty((len(block.pieces), len(block.pieces[0].rows)), dtype=np.int32)
        for row, piece in zip(padded, block.pieces, strict=True):
            row[: len(piece.rows)] = piece.rows
            row[len(piece.rows) :] = piece.rows[0]
        rows = torch.as_tensor(padded[None], device=self.machine.device)
        (batch,) = Feed.of(self.architecture, self.inputs, scaling).batches(rows)
        return lambda weights: self.architecture.logits(weights, batch)


def _cut(piece: _Piece, most: int) -> list[_Piece]:
    return [
        piece._replace(rows=piece.rows[n : n + most], offset=piece.offset + n)
        for n in range(0, len(piece.rows), most)
    ]
