"""Losses round by round."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from crossward.arrays import Bools
from crossward.protocol.runs import Models
from crossward.protocol.train import Losses, Validate
from crossward.training.course import Course

HistoryRow = tuple[int, str, float]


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

    def history(self, runs: list[int]) -> Iterator[HistoryRow]:
        """Each round's figures over all rows of the given runs."""
        for n, (training, held_out) in enumerate(zip(self.training, self.held_out, strict=True), 1):
            for metric, total, rows in (
                ("train_loss", training.loss, training.rows),
                ("val_loss", held_out.loss, held_out.rows),
                ("val_accuracy", held_out.correct, held_out.rows),
            ):
                applies = metric != "val_accuracy" or self.course.schema.task == "classification"
                if applies and rows[runs].sum() >= self.course.plan.min_cell:
                    yield n, metric, float(total[runs].sum() / rows[runs].sum())
