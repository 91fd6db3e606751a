"""Figure 4: Shokri's attack with the paper's shadow models, on the trained targets."""

from dataclasses import astuple

import numpy as np
import pandas as pd

from crossward.arrays import Bools, Floats, Ints
from crossward.audit.privacy import Row, privacy_table
from crossward.audit.roc import score_bins
from crossward.evaluation.intervals import Estimate
from crossward.models.saved import SavedModel
from crossward.paper.cifar import CLASSES, Cifar
from crossward.paper.protocol import members, non_members, shadow_members
from crossward.prediction import predictions
from crossward.randomness import key
from crossward.site.attacks.shokri import Lesson, Recipe, shokri_scores
from crossward.site.attacks.tallying import Scored
from crossward.site.machine import Machine

_ATTACK = Recipe((128, 64, 64), epochs=12, batch_size=32, learning_rate=0.001, most_examples=20_000)


def attack(
    cifar: Cifar, shadows: SavedModel, targets: dict[str, SavedModel], seed: int
) -> pd.DataFrame:
    inside = shadow_members(cifar)
    # A shadow's non-members are the next shadow's members.
    shadow_rows = [np.r_[own, inside[(n + 1) % len(inside)]] for n, own in enumerate(inside)]
    learnt_member = np.concatenate(
        [np.isin(rows, own) for rows, own in zip(shadow_rows, inside, strict=True)]
    )
    rows = np.r_[members(cifar), non_members(cifar)]
    member = np.isin(rows, members(cifar))
    vectors = [predictions(shadows, cifar.images, shadow_rows)]
    vectors += [predictions(target, cifar.images, [rows]) for target in targets.values()]

    labels = cifar.labels[np.concatenate(shadow_rows + [rows] * len(targets))]
    learnt = np.arange(len(labels)) < len(learnt_member)
    lessons = [
        Lesson(key(seed, n), *(np.flatnonzero((labels == n) & part) for part in (learnt, ~learnt)))
        for n in range(len(CLASSES))
    ]
    truth = np.r_[learnt_member, np.tile(member, len(targets))]
    with Machine() as machine:
        scores = shokri_scores(machine, np.exp(np.concatenate(vectors)), truth, lessons, _ATTACK)
    table: list[Row] = []
    for name, own in zip(targets, scores[~learnt].reshape(len(targets), -1), strict=True):
        table += [
            (name, "outsider", "shokri", *row) for row in _rows(own, member, cifar.labels[rows])
        ]
    return privacy_table(table)


def _rows(scores: Floats, member: Bools, labels: Ints) -> list[Row]:
    """Precision is worked out from the two rates, so it is that of equally many of each."""
    bins, truth = score_bins(scores)[None], member[None]
    (overall,) = Scored(bins, truth, np.zeros_like(labels), 1).risks(guesses=True, min_cell=1)
    by_class = Scored(bins, truth, labels, len(CLASSES)).risks(guesses=True, min_cell=1)
    rows: list[Row] = [("overall", "", *astuple(risk)) for risk in overall]
    for name, own in zip(CLASSES, by_class, strict=True):
        rows += [("class", name, *astuple(risk)) for risk in own]
    precisions = [
        Estimate(risk.value, ((risk.high - risk.low) / 3.92) ** 2, risk.patients or 1)
        for own in by_class
        for risk in own
        if risk.metric == "precision" and not risk.note
    ]
    if precisions:
        mean = Estimate.sum(precisions, [1 / len(precisions)] * len(precisions))
        note = f"the mean over {len(precisions)} classes"
        rows.append(("mean", "", "precision", mean.value, *mean.symmetric(), len(scores), note))
    return rows
