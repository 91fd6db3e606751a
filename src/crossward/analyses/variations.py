"""One scheme again, with one thing varied: the local work, or the number of patients."""

from dataclasses import replace

import pandas as pd

from crossward.evaluation.utility import Evaluation
from crossward.progress import Progress
from crossward.protocol.evaluate import Score
from crossward.protocol.train import Forget
from crossward.training.course import Course
from crossward.training.fitting import Agenda, Fitted, fit

_LOCAL_EPOCHS = (1, 2, 5)
_BATCH_SIZES = (16, 32, 128)
_FRACTIONS = (0.125, 0.25, 0.5)
_FIGURE = ["metric", "value", "low", "high"]
SWEEP_COST = sum(_LOCAL_EPOCHS) * len(_BATCH_SIZES) * 0.6
LEARNING_COST = sum(_FRACTIONS) * 0.6
"""In schemes, roughly."""


def sweep(course: Course, evaluation: Evaluation, progress: Progress) -> pd.DataFrame:
    """Bogdanova et al.'s question: what does more local work a round cost, and save?"""
    grid = {f"E {e}, B {b}": (e, b) for e in _LOCAL_EPOCHS for b in _BATCH_SIZES}
    model_bytes = sum(tensor.nbytes for tensor in course.architecture.initial(0).values())
    rows = []
    for label, stretch in progress.divide({label: e / b for label, (e, b) in grid.items()}).items():
        epochs, batch = grid[label]
        varied = replace(course, plan=course.plan.changed(local_epochs=epochs, batch_size=batch))
        fitted, figure = _evaluate(varied, 1.0, evaluation, stretch)
        rounds = fitted.stack.runs[fitted.final[0]].settings.rounds
        losses = {metric: value for round, metric, value in fitted.history if round == rounds}
        overfitting = losses.get("val_loss", float("nan")) - losses.get("train_loss", float("nan"))
        sent = 2 * rounds * len(course.sites.names) * model_bytes
        rows.append((epochs, batch, *figure, overfitting, rounds, sent))
    columns = ["local_epochs", "batch_size", *_FIGURE, "overfitting", "rounds", "bytes_sent"]
    return pd.DataFrame(rows, columns=columns)


def learning_curve(course: Course, evaluation: Evaluation, progress: Progress) -> pd.DataFrame:
    """What more patients of the same kind are worth."""
    stretches = progress.divide({f"{fraction:.0%}": fraction for fraction in _FRACTIONS})
    rows = [
        (fraction, *_evaluate(course, fraction, evaluation, stretch)[1])
        for fraction, stretch in zip(_FRACTIONS, stretches.values(), strict=True)
    ]
    return pd.DataFrame(
        [*rows, (1.0, *evaluation.headline(course.name))], columns=["fraction", *_FIGURE]
    )


def _evaluate(
    course: Course, fraction: float, evaluation: Evaluation, progress: Progress
) -> tuple[Fitted, tuple[object, ...]]:
    fitted = fit(course, Agenda.folds_only(course.plan, fraction), progress)
    course.sites.sum(Score("variation", fitted.models))
    course.sites.sum(Forget(course.name))
    return fitted, evaluation.headline("variation")
