"""One scheme again, with one thing varied: the local work, or the number of patients."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from crossward.evaluation.utility import Evaluation
from crossward.progress import Progress
from crossward.protocol.evaluate import Score
from crossward.protocol.train import Forget
from crossward.training.agenda import Agenda
from crossward.training.course import Course
from crossward.training.fitted import Fitted
from crossward.training.fitting import Fitter

_LOCAL_EPOCHS = (1, 2, 5)
_BATCH_SIZES = (16, 32, 128)
_FRACTIONS = (0.125, 0.25, 0.5)
_FIGURE = ["metric", "value", "low", "high"]
SWEEP_COST = sum(_LOCAL_EPOCHS) * len(_BATCH_SIZES) * 0.6
LEARNING_COST = sum(_FRACTIONS) * 0.6
"""In schemes, roughly."""


Table = Callable[[], pd.DataFrame]
"""A table whose fits are under way, or still to do."""


def sweep(course: Course, evaluation: Evaluation, fitter: Fitter, progress: Progress) -> Table:
    """Bogdanova et al.'s question: what does more local work a round cost, and save?"""
    grid = {f"E {e}, B {b}": (e, b) for e in _LOCAL_EPOCHS for b in _BATCH_SIZES}
    stretches = progress.divide({label: e / b for label, (e, b) in grid.items()})
    pending = {
        label: fitter(
            replace(course, plan=course.plan.changed(local_epochs=epochs, batch_size=batch)),
            Agenda.folds_only(course.plan),
            stretches[label],
        )
        for label, (epochs, batch) in grid.items()
    }
    model_bytes = sum(tensor.nbytes for tensor in course.architecture.initial(0).values())

    def row(label: str) -> tuple[object, ...]:
        fitted = pending[label]()
        rounds = fitted.runs[fitted.final[0]].settings.rounds
        losses = {metric: value for n, metric, value in fitted.history(course) if n == rounds}
        overfitting = losses.get("val_loss", float("nan")) - losses.get("train_loss", float("nan"))
        sent = 2 * rounds * len(course.sites.names) * model_bytes
        return *grid[label], *_figure(course, fitted, evaluation), overfitting, rounds, sent

    columns = ["local_epochs", "batch_size", *_FIGURE, "overfitting", "rounds", "bytes_sent"]
    return lambda: pd.DataFrame([row(label) for label in grid], columns=columns)


def learning_curve(
    course: Course, evaluation: Evaluation, fitter: Fitter, progress: Progress
) -> Table:
    """What more patients of the same kind are worth."""
    stretches = progress.divide({f"{fraction:.0%}": fraction for fraction in _FRACTIONS})
    pending = {
        fraction: fitter(course, Agenda.folds_only(course.plan, fraction), stretch)
        for fraction, stretch in zip(_FRACTIONS, stretches.values(), strict=True)
    }

    def table() -> pd.DataFrame:
        rows = [(share, *_figure(course, own(), evaluation)) for share, own in pending.items()]
        return pd.DataFrame(
            [*rows, (1.0, *evaluation.headline(course.name))], columns=["fraction", *_FIGURE]
        )

    return table


def _figure(course: Course, fitted: Fitted, evaluation: Evaluation) -> tuple[object, ...]:
    course.sites.sum(Score("variation", fitted.models))
    course.sites.sum(Forget(course.name))
    return evaluation.headline("variation")
