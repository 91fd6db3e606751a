"""Losses while training, for learning curves and for tuning."""

from dataclasses import dataclass

import numpy as np

from crossward.arrays import Floats, Ints
from crossward.protocol.runs import Models, Subset
from crossward.protocol.train import Contrast, Differences, Losses, Mark, Validate
from crossward.site.predictor import Predictor
from crossward.site.records import NO_ROWS, Asked, Records, Role


@dataclass
class _Remembered:
    rows: list[Ints]
    last: list[Floats]
    best: list[Floats]


class Validating:
    def __init__(self, records: Records, predictor: Predictor) -> None:
        self._records, self._predictor = records, predictor
        self._remembered: dict[str, _Remembered] = {}
        self._known_rows: dict[tuple[Subset, Asked, Role], Ints] = {}

    def validate(self, request: Validate, models: Models, asked: Asked) -> Losses:
        rows = [
            self._rows(subset, asked, request.rows) if active else NO_ROWS
            for subset, active in zip(models.subsets, request.active, strict=True)
        ]
        values = self._predictor.predict(models, rows).numpy()
        lengths = np.array([len(own) for own in rows])
        run = np.repeat(np.arange(len(rows)), lengths)
        truth = self._records.truth.take(np.concatenate(rows)).within(run)
        losses = self._predictor.task.tuning_losses(values, truth)
        if request.remember:
            last = np.split(losses, np.cumsum(lengths)[:-1])
            state = self._remembered.setdefault(request.remember, _Remembered(rows, last, last))
            state.last = last
        return Losses(
            np.bincount(run, losses, len(rows)).astype(float),
            np.bincount(run, values.argmax(1) == truth.outcome, len(rows)).astype(float),
            lengths.astype(float),
        )

    def mark(self, request: Mark) -> None:
        state = self._remembered[request.name]
        state.best = [
            last.copy() if improved else best
            for last, best, improved in zip(state.last, state.best, request.improved, strict=True)
        ]

    def contrast(self, request: Contrast) -> Differences:
        state = self._remembered[request.name]
        sums = []
        for incumbent, challenger in zip(request.incumbents, request.challengers, strict=True):
            patient = self._records.patient_at_site(state.rows[incumbent])
            n = np.bincount(patient)
            d = np.bincount(patient, state.last[incumbent] - state.best[challenger])
            sums.append([len(n), d.sum(), n.sum(), d @ d, d @ n, n @ n])
        return Differences(*np.array(sums, dtype=float).T)

    def forget(self, name: str) -> None:
        self._remembered.pop(name, None)
        self._known_rows.clear()

    def _rows(self, subset: Subset, asked: Asked, role: Role) -> Ints:
        if (subset, asked, role) not in self._known_rows:
            rows = self._records.rows(subset, asked, role)
            # A run of one site's own has no other site's losses to hide among.
            if subset.site >= 0:
                rows = self._records.large_enough([rows])
            self._known_rows[subset, asked, role] = rows
        return self._known_rows[subset, asked, role]
