"""The published experiment's runs, as plans and cohorts."""

import numpy as np

from crossward.arrays import Ints
from crossward.data.cohort import Cohort
from crossward.paper.cifar import CLASSES, Cifar
from crossward.plan import Plan

SITES = 3
EPOCHS = 36
SHADOWS = 10
_SHADOW_EPOCHS = 12
_RECIPE = Plan.of(
    model="cnn", learning_rate=0.001, weight_decay=0, standardise=False, folds=1, audit_runs=0
)

ALTERNATIVES = {
    "pooled": _RECIPE.changed(schemes="pooled", rounds=EPOCHS),
    "pooled_dropout": _RECIPE.changed(schemes="pooled", rounds=EPOCHS, dropout=0.25),
    "alone": _RECIPE.changed(schemes="alone", rounds=EPOCHS),
    "alone_dropout": _RECIPE.changed(schemes="alone", rounds=EPOCHS, dropout=0.25),
    "average": _RECIPE.changed(schemes="average", rounds=EPOCHS),
    "ensemble": _RECIPE.changed(schemes="ensemble", rounds=EPOCHS),
    # Two epochs at each of three sites, six times over.
    "cyclic": _RECIPE.changed(schemes="cyclic", rounds=36, local_epochs=2, cyclic_round="epoch"),
}
GRID = {
    f"fedavg_E{epochs}_B{batch}": _RECIPE.changed(
        schemes="fedavg", rounds=EPOCHS // epochs, local_epochs=epochs, batch_size=batch
    )
    for epochs in (1, 2, 3)
    for batch in (32, 64)
}
TRAINING_RUNS = ALTERNATIVES | GRID
ATTACKED = ("pooled_dropout", "pooled", "ensemble", "cyclic", "fedavg_E1_B32", "fedavg_E3_B32")
STRONG_AUDITS = {
    f"audit_{name}": TRAINING_RUNS[name].changed(audit_runs=8)
    for name in ("pooled", "fedavg_E1_B32")
}
"""Claim 4 under Crossward's own audit. They are no part of the paper, and run only when named."""
SHADOW_PLAN = _RECIPE.changed(schemes="alone", rounds=_SHADOW_EPOCHS)


def members(cifar: Cifar) -> Ints:
    """The first 15,000 training images."""
    return np.arange(cifar.training * 3 // 4)


def non_members(cifar: Cifar) -> Ints:
    """The next 5,000, which neither a target nor a shadow model sees."""
    return np.arange(cifar.training * 3 // 4, cifar.training)


def test_images(cifar: Cifar) -> Ints:
    return np.arange(cifar.training, len(cifar.labels))


def shadow_members(cifar: Cifar) -> list[Ints]:
    return list(np.array_split(test_images(cifar), SHADOWS))


def study_cohort(cifar: Cifar, plan: Plan) -> Cohort:
    """Each site has a third of the members to train on, and a third of the test images."""
    training, test = (np.array_split(part(cifar), SITES) for part in (members, test_images))
    return _cohort(cifar, plan, list(training), list(test))


def shadow_cohort(cifar: Cifar, plan: Plan) -> Cohort:
    """A shadow model is a site that trains alone."""
    return _cohort(cifar, plan, shadow_members(cifar), [])


def _cohort(cifar: Cifar, plan: Plan, training: list[Ints], test: list[Ints]) -> Cohort:
    rows = np.concatenate(training + test)
    site = np.concatenate(
        [np.full(len(own), n % len(training)) for n, own in enumerate(training + test)]
    )
    return Cohort(
        features=cifar.images[rows],
        outcome_name="label",
        classes=CLASSES,
        outcome=cifar.labels[rows].astype(np.int64),
        site_names=tuple(f"site {n + 1}" for n in range(len(training))),
        site=site,
        patient=np.arange(len(rows)),
        test=np.arange(len(rows)) >= sum(map(len, training)),
        plan=plan,
    )
