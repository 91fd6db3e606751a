"""Losses round by round."""

from dataclasses import dataclass, field

import numpy as np

from crossward.arrays import Bools, Floats
from crossward.protocol.runs import Models
from crossward.protocol.train import Losses, Validate
from crossward.training.course import Course

HistoryRow = tuple[int, str, float]
_METRICS = ("train_loss", "val_loss", "val_accuracy")


@dataclass
class Curves:
    course: Course
    validated: Bools
    """The runs whose held-out loss is measured."""
    shown: Bools
    """Those of them that may end up in the history, whose training loss is measured too."""
    remember: str | None = None
    held_out: list[Losses] = field(default_factory=list)
    training: list[Losses] = field(default_factory=list)

    def measure(self, models: Models) -> None:
        request = Validate(models, self.validated, "held_out", self.remember)
        self.held_out.append(self.course.sites.sum(request))
        self.training.append(self.course.sites.sum(Validate(models, self.shown, "training")))

    def sums(self, runs: list[int]) -> Floats:
        """[rounds, metrics, total and rows], over all rows of the given runs."""
        sums = np.zeros((len(self.held_out), len(_METRICS), 2))
        for own, training, held_out in zip(sums, self.training, self.held_out, strict=True):
            by_run = [
                (training.loss, training.rows),
                (held_out.loss, held_out.rows),
                (held_out.correct, held_out.rows),
            ]
            own[:] = np.array(by_run)[:, :, runs].sum(2)
        return sums


def history(course: Course, sums: Floats) -> list[HistoryRow]:
    return [
        (round, metric, float(total / rows))
        for round, own in enumerate(sums, 1)
        for metric, (total, rows) in zip(_METRICS, own, strict=True)
        if rows >= course.plan.min_cell
        and (metric != "val_accuracy" or course.schema.task == "classification")
    ]
