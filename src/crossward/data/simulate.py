"""Shares one data set's patients among simulated sites."""

import numpy as np
from numpy.typing import NDArray

from crossward.data.labels import Labels
from crossward.data.table import Mask
from crossward.errors import Refusal
from crossward.plan import Plan
from crossward.randomness import Entropy

_LARGEST_TO_SMALLEST = 5.0
_CONCENTRATION = 0.5
_SHARED_EVENLY = 0.25
"""The part of each class that skew leaves alone, so that no site is starved of it."""


def simulate_sites(
    plan: Plan, outcome: NDArray[np.int64], patient: NDArray[np.int64], test: Mask | None = None
) -> Labels:
    """Each row's site. Test rows are shared out like the training rows."""
    assert plan.sites is not None
    random = np.random.default_rng([plan.seed, *b"sites"])
    first_rows = np.unique(patient, return_index=True)[1]
    classes = outcome[first_rows]
    held_out = np.zeros(len(classes), dtype=bool) if test is None else test[first_rows]
    shares = _shares(plan.split, plan.sites, int(outcome.max()) + 1, random)

    site = np.empty(len(classes), dtype=np.int64)
    for part in (~held_out, held_out):
        shuffled = random.permutation(np.flatnonzero(part))
        by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
        if plan.split == "skewed":
            for position, class_shares in enumerate(shares):
                members = by_class[classes[by_class] == position]
                site[members] = _deal(len(members), class_shares)
        else:
            site[by_class] = _deal(len(by_class), shares[0])
    if plan.epsilon:
        # Dealing in turn would let one patient move the others, which DP does not allow for.
        edges = shares.cumsum(1)[classes, :-1]
        site = (Entropy().stream().random(len(classes))[:, None] >= edges).sum(1)
    if len(np.unique(site[~held_out])) < plan.sites:
        raise Refusal(
            f"--sites {plan.sites} leaves a site empty: there are {(~held_out).sum():,} patients "
            "to train on. Ask for fewer sites."
        )
    return Labels(tuple(f"site {number + 1}" for number in range(plan.sites)), site[patient])


def _shares(
    split: str, sites: int, classes: int, random: np.random.Generator
) -> NDArray[np.float64]:
    """[class, site]: the part of each class that goes to each site."""
    if split == "skewed":
        drawn = random.dirichlet(np.full(sites, _CONCENTRATION), size=classes)
        return _SHARED_EVENLY / sites + (1 - _SHARED_EVENLY) * drawn
    sizes = np.geomspace(_LARGEST_TO_SMALLEST if split == "unequal" else 1.0, 1.0, sites)
    return np.tile(sizes / sizes.sum(), (classes, 1))


def _deal(patients: int, shares: NDArray[np.float64]) -> NDArray[np.int64]:
    """Sites for a queue of patients, spread so that any stretch of it keeps the shares."""
    sizes = np.diff(np.round(np.cumsum(shares) * patients), prepend=0).astype(np.int64)
    turns = np.concatenate([(np.arange(size) + 0.5) / max(size, 1) for size in sizes])
    return np.repeat(np.arange(len(shares)), sizes)[np.argsort(turns, kind="stable")]
