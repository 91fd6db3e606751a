"""How well the model predicts for non-members. A failed model looks private, so it is shown."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import r2_score, roc_auc_score

from crossward.arrays import Bools, Floats
from crossward.data.cohort import Cohort
from crossward.errors import Finding


@dataclass(frozen=True)
class Performance:
    metric: str
    value: float
    chance: float

    def findings(self) -> list[Finding]:
        message = (
            f"For non-members, the model's {self.metric} is no better than chance. A failed model "
            "can look private: check the training, which value of the outcome is the event, and "
            "that the predictions are for that event."
        )
        return [Finding("model-failed", message)] * (self.value <= self.chance)


def held_out_performance(cohort: Cohort, predictions: Floats, member: Bools) -> Performance:
    """The mean over runs, from [runs, rows, width] and [runs, rows]."""
    runs = [(own[~seen], ~seen) for own, seen in zip(predictions, member, strict=True)]
    if cohort.quantity is not None:
        quantity = cohort.quantity
        fits = [r2_score(quantity[rows], own[:, 0]) for own, rows in runs]
        return Performance("R\N{SUPERSCRIPT TWO}", float(np.mean(fits)), 0.0)
    aucs = [
        roc_auc_score(cohort.outcome[rows] == label, own[:, label])
        for own, rows in runs
        for label in np.unique(cohort.outcome[rows])
        if (cohort.outcome[rows] != label).any()
    ]
    metric = "AUC" if len(cohort.classes) == 2 else "mean AUC of one class against the rest"
    return Performance(metric, float(np.mean(aucs)) if aucs else np.nan, 0.5)
