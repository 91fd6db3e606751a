"""What fitting a scheme gives the coordinator. It is plain data, and parcels of it join."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crossward.arrays import Floats
from crossward.protocol.runs import Models, Run
from crossward.training.agenda import Agenda
from crossward.training.course import Course
from crossward.training.curves import HistoryRow, history


@dataclass(frozen=True)
class Fitted:
    runs: list[Run]
    models: Models
    final: list[int]
    """The final model's run; one a site where each has its own."""
    failures: dict[int, list[int]]
    """The runs that stopped at their last good model, each with the sites where it failed."""
    steps_taken: int
    tuning_history: list[HistoryRow]
    fold_sums: Floats
    """The folds' curves, which stand in where tuning gave no history. See `Curves.sums`."""

    def with_models(self, models: Models) -> Self:
        return replace(self, models=models)

    def history(self, course: Course) -> list[HistoryRow]:
        return self.tuning_history or history(course, self.fold_sums)

    @classmethod
    def joined(cls, parcels: Sequence[Self], agenda: Agenda) -> Self:
        """As if the whole agenda had been fitted in one stack."""
        runs = {run.subset: run for own in parcels for run in own.runs}
        subsets = agenda.in_order(list(runs))
        places = {subset: n for n, subset in enumerate(subsets)}
        steps = max(own.steps_taken for own in parcels)
        # A parcel that stopped sooner would have kept its last models, and so its last losses.
        curves = [
            np.pad(own.fold_sums, [(0, steps - own.steps_taken), (0, 0), (0, 0)], "edge")
            for own in parcels
            if len(own.fold_sums)
        ]
        return cls(
            [runs[subset] for subset in subsets],
            Models.joined([own.models for own in parcels]).arranged(subsets),
            [places[own.runs[n].subset] for own in parcels for n in own.final],
            {places[own.runs[n].subset]: at for own in parcels for n, at in own.failures.items()},
            steps,
            [row for own in parcels for row in own.tuning_history],
            np.sum(curves, axis=0) if curves else parcels[0].fold_sums,
        )
