"""The peers' data: tensors in memory, and each run's rows, drawn as Crossward draws its own."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from benchmarks.peers.work import EVENT, IMAGE_SITES, OUTCOME, SITE, Work

Mask = NDArray[np.bool_]


class Rows(NamedTuple):
    inputs: Tensor
    targets: Tensor

    def take(self, index: Tensor) -> Self:
        return type(self)(*(tensor.index_select(0, index) for tensor in self))

    def shuffled(self) -> Self:
        return self.take(torch.randperm(len(self.targets)))


class Run(NamedTuple):
    training: Mask
    held_out: Mask


@dataclass(frozen=True)
class Data:
    rows: Rows
    site: NDArray[np.int64]
    runs: list[Run]
    numbers: int = 0
    """A table's first columns, which each run standardises on its own training rows."""

    def by_site(self, run: Run, chosen: Mask) -> list[Rows]:
        """The chosen rows at each site that has any, scaled as the run sees them."""
        masks = [chosen & (self.site == site) for site in np.unique(self.site[chosen])]
        sites = [self.rows.take(torch.from_numpy(np.flatnonzero(mask))) for mask in masks]
        if not self.numbers:
            return [Rows(pixels / 255, labels) for pixels, labels in sites]
        spread, centre = torch.std_mean(self.rows.inputs[run.training, : self.numbers], 0)
        for rows in sites:
            rows.inputs[:, : self.numbers].sub_(centre).div_(spread)
        return sites


def load(work: Work) -> Data:
    return _images(work) if work.images else _table(work)


def _table(work: Work) -> Data:
    with Path(work.data).open(newline="") as file:
        columns = {name: np.array(cells) for name, *cells in zip(*csv.reader(file), strict=True)}
    events = columns.pop(OUTCOME) == EVENT
    site = np.unique(columns.pop(SITE), return_inverse=True)[1]
    numbers, indicators = [], []
    for cells in columns.values():
        try:
            numbers.append(cells.astype(float))
        except ValueError:
            # A blank is a level too, like Crossward's flag for a missing value.
            indicators += [cells == level for level in np.unique(cells)]
    inputs = torch.tensor(np.column_stack(numbers + indicators), dtype=torch.float32)
    rows = Rows(inputs, torch.tensor(events, dtype=torch.float32))
    return Data(rows, site, _table_runs(work, site, events), len(numbers))


def _table_runs(work: Work, site: NDArray[np.int64], events: Mask) -> list[Run]:
    """Folds stratified by site and outcome, the final model, and pairs of opposite halves."""
    random, count = np.random.default_rng(0), len(site)
    fold = np.empty(count, dtype=np.int64)
    fold[np.lexsort((random.random(count), events, site))] = np.arange(count) % work.folds
    nobody = np.zeros(count, dtype=bool)
    coins = random.random((work.audit_runs // 2, count)) < 0.5
    folds = [Run(fold != n, fold == n) for n in range(work.folds)]
    return [*folds, Run(~nobody, nobody), *(Run(half, nobody) for half in [*coins, *~coins])]


def _images(work: Work) -> Data:
    with np.load(work.data) as file:
        pixels = np.concatenate([file["x_train"], file["x_test"]])
        labels = [file["y_train"], file["y_test"]]
    targets = torch.from_numpy(np.concatenate(labels)).long()
    rows = Rows(torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous(), targets)
    position = np.arange(len(pixels))
    tested = position >= len(labels[0])
    return Data(rows, position % IMAGE_SITES, [Run(~tested, tested)] * work.seeds)
