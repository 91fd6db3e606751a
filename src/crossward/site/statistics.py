"""Held-out predictions as the row statistics that every metric is a function of."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from crossward.arrays import Floats, Ints
from crossward.plan import Plan
from crossward.schema import Schema
from crossward.site.concordance import concordance
from crossward.site.horizon import censoring_weights
from crossward.site.records import Records


@dataclass(frozen=True)
class Held:
    """For every row, though only the evaluated ones are filled."""

    predictions: Floats
    scores: Floats
    """[rows, scores]: log odds of each ranked class or of the event; or the predicted value."""


class Statistics:
    def __init__(self, records: Records, schema: Schema, plan: Plan) -> None:
        self._truth, self._task = records.truth, schema.task
        self._threshold = plan.threshold or 0.5
        self.fold = records.patients.fold[records.cohort.patient]
        outcome, classes = self._truth.outcome, len(schema.classes)
        self.ranked = list(range(classes)) if classes > 2 else [1]
        self.labels = (outcome[:, None] == self.ranked).astype(np.int8)
        """[rows, scores]: whether the row has the outcome that each score is for."""
        self.weight = np.ones(len(outcome))
        if schema.task == "survival":
            self.weight[:] = 0
        if plan.horizon:
            self.labels[self._truth.quantity > plan.horizon] = 0
            for rows in records.site_rows:
                self.weight[rows] = censoring_weights(self._truth.take(rows), plan.horizon)

    def of(self, held: Held, rows: Ints) -> dict[str, Floats]:
        truth, predictions = self._truth.take(rows), held.predictions[rows]
        if self._task == "regression":
            y, p = truth.quantity, predictions[:, 0]
            moments = {"y": y, "p": p, "y x y": y * y, "p x y": p * y, "p x p": p * p}
            return {"loss": (p - y) ** 2, "miss": np.abs(p - y), **moments}
        # 0, or NaN for a prediction that is not a number: it must not pass for a wrong one.
        unknown = predictions[:, 0] * 0
        if self._task == "survival":
            concordant, pairs = concordance(predictions[:, 0], truth.within(self.fold[rows]))
            own = {"concordant": concordant + unknown, "pairs": pairs}
        else:
            correct = (predictions.argmax(1) == truth.outcome) + unknown
            own = {"correct": correct, "loss": -predictions[np.arange(len(rows)), truth.outcome]}
        return own | self._of_risks(expit(held.scores[rows]), rows)

    def profile(self, held: Held, rows: Ints) -> list[Floats]:
        """What `Totals.profile` sums."""
        weight, score = self.weight[rows], held.scores[rows, 0]
        regression = self._task == "regression"
        y = self._truth.quantity[rows] if regression else self.labels[rows, 0]
        predicted = score if regression else expit(score)
        return [(weight > 0) * 1.0, weight, weight * predicted, weight * y, weight * y * y]

    def _of_risks(self, risks: Floats, rows: Ints) -> dict[str, Floats]:
        weight, labels = self.weight[rows], self.labels[rows]
        events, others = weight * labels[:, 0], weight * (1 - labels[:, 0])
        treated = (risks[:, 0] >= self._threshold) + risks[:, 0] * 0
        odds = self._threshold / (1 - self._threshold)
        return {
            "weight": weight,
            "brier": weight * ((risks - labels) ** 2).sum(1),
            "events": events,
            "others": others,
            "hits": events * treated,
            "passes": others * (1 - treated),
            "benefit": treated * (events - odds * others),
        }
