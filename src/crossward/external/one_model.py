"""The attacks that need one model's predictions and no reference run."""

import numpy as np
import pandas as pd

from crossward.arrays import Bools, Floats, Ints
from crossward.audit.roc import score_bins
from crossward.data.checks.probe import ranks
from crossward.data.cohort import Cohort
from crossward.external.comparability import mean_by_patient
from crossward.protocol.audit import NEGATIVE_CONTROL, POSITIVE_CONTROL, Gap, Scope, View
from crossward.randomness import stream
from crossward.site.attacks.combining import combine, normal_scores
from crossward.site.attacks.suite import PLANTED_SHIFT
from crossward.site.attacks.tallying import Scored, loss_gap
from crossward.site.records import Asked
from crossward.tasks.base import Task, Truth
from crossward.tasks.classification import Classification
from crossward.tasks.regression import Regression

LOSS, BEST = View("outsider", "loss"), View("outsider", "best")
_MOST_CLASSES = 5


class OneModel:
    """Arrays are [1, patients], in a random order. `member` comes in the cohort's order."""

    def __init__(self, cohort: Cohort, predictions: Floats, member: Bools) -> None:
        draws = stream(cohort.plan.seed, "one model")
        order = draws.permutation(len(member))
        first_rows = np.unique(cohort.patient, return_index=True)[1][order]
        self._site, self._subgroups = cohort.site[first_rows], cohort.subgroups.iloc[first_rows]
        self._classes = pd.Series(cohort.outcome).groupby(cohort.patient).max().to_numpy()[order]
        # As in a study: the other sites' sizes would give away that of one too small to show.
        self._site = np.where(
            np.bincount(self._site)[self._site] >= cohort.plan.min_cell, self._site, -1
        )
        self._member, self._false = member[order][None], draws.permutation(member)[None]

        task: Task = Classification(predictions.shape[1]) if cohort.classes else Regression()
        quantity = np.zeros(len(predictions)) if cohort.quantity is None else cohort.quantity
        truth, averager = Truth(cohort.outcome, quantity, cohort.site), mean_by_patient(cohort)
        signal = (averager @ task.signal(predictions, truth))[order]
        confidence = (averager @ predictions.max(1))[order]
        self._losses = (averager @ task.losses(predictions, truth))[order][None]
        planted = signal + PLANTED_SHIFT * (signal.std() + 1e-3) * self._member[0]
        scores = {
            LOSS: signal[None],
            BEST: self._learnt(signal, confidence, self._member),
            NEGATIVE_CONTROL: self._learnt(signal, confidence, self._false),
            POSITIVE_CONTROL: self._learnt(planted, confidence, self._member),
        }
        self._bins = {view: score_bins(own) for view, own in scores.items()}

    def scopes(self, min_cell: int) -> list[Scope]:
        """One for each subgroup column, with the levels that fill a cell."""
        counts = {str(name): own.value_counts(sort=False) for name, own in self._subgroups.items()}
        levels = {name: tuple(own.index[own >= min_cell]) for name, own in counts.items()}
        return [Scope("subgroup", own, name) for name, own in levels.items() if own]

    def scored(self, view: View, scope: Scope, asked: Asked) -> Scored:
        group = self._groups(scope)
        chosen = (group >= 0) & np.isin(self._site, asked)
        member = self._false if view == NEGATIVE_CONTROL else self._member
        bins = self._bins[view].compress(chosen, axis=1)
        return Scored(bins, member.compress(chosen, axis=1), group[chosen], len(scope.groups))

    def gap(self, asked: Asked) -> Gap:
        chosen = np.isin(self._site, asked)
        return loss_gap(self._losses[:, chosen], self._member[:, chosen], self._site[chosen])

    def _groups(self, scope: Scope) -> Ints:
        if scope.kind == "subgroup":
            levels = self._subgroups[scope.column].cat.set_categories(scope.groups)
            return levels.cat.codes.to_numpy(np.int64)
        return self._classes if scope.kind == "class" else np.zeros_like(self._classes)

    def _learnt(self, signal: Floats, confidence: Floats, member: Bools) -> Floats:
        """Ranks are within a class, since a rare class fits badly for members too."""
        rank = np.zeros_like(signal)
        for label in np.unique(self._classes):
            alike = self._classes == label
            rank[alike] = ranks(signal[alike].astype(float)) - 0.5
        commonest = np.argsort(-np.bincount(self._classes), kind="stable")[:_MOST_CLASSES]
        columns = [
            normal_scores(signal),
            normal_scores(rank),
            signal,
            rank**2,
            normal_scores(confidence),
        ]
        columns += [rank * (self._classes == label) for label in commonest]
        return combine([column[None] for column in columns], member, block=1, attacks=2)
