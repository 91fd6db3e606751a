"""Folds, validation sets and audit coins, all by patient."""

from functools import cache, cached_property

import numpy as np
import pandas as pd

from crossward.arrays import Bools, Ints
from crossward.data.cohort import Cohort
from crossward.plan import Plan
from crossward.protocol.runs import Split
from crossward.randomness import Entropy, key, scramble, stream

_HELD_OUT_ONE_IN = 5


def _positions(order: Ints, *groups: Ints) -> Ints:
    """Counts through `order` from 0, afresh within each group. The groups are contiguous in it."""
    index = np.arange(len(order))
    starts = np.any([np.diff(group[order], prepend=-1) != 0 for group in groups], axis=0)
    return index - np.maximum.accumulate(index * starts)


class Patients:
    """A patient seen at several simulated sites takes their draws from the first."""

    def __init__(self, cohort: Cohort, secrets: list[int], plan: Plan, entropy: Entropy) -> None:
        assert plan.folds
        folds, self.block = plan.folds, plan.audit_block
        _, first_rows = np.unique(cohort.patient, return_index=True)
        self._cohort = cohort
        self._home = cohort.site[first_rows]
        self.outcome = pd.Series(cohort.outcome).groupby(cohort.patient).max().to_numpy()
        """The stratum of a patient with several rows: for a binary outcome, any event."""
        self.keys = np.empty(len(first_rows), dtype=np.uint64)
        for site, secret in enumerate(secrets):
            own = self._home == site
            # Under DP, draws from a known seed would shift with every patient before them.
            draws = entropy.stream() if plan.epsilon else stream(secret, "patients")
            self.keys[own] = draws.integers(2**64, size=own.sum(), dtype=np.uint64)

        self.fold = np.empty(len(first_rows), dtype=np.int64)
        """-1 for a patient who is never evaluated."""
        order = self._order("folds")
        parts = folds if folds > 1 else _HELD_OUT_ONE_IN
        self.fold[order] = _positions(order, self._home) % parts
        if plan.epsilon:
            # Stratifying would let one patient move others in or out of the released model.
            self.fold[:] = scramble(self.keys, key("folds")) % parts
        if folds == 1:
            tested = self.fold == 0 if cohort.test is None else cohort.test[first_rows]
            self.fold = np.where(tested, 0, -1)
        self.trainable = self.fold < 0 if folds == 1 else np.ones(len(first_rows), dtype=bool)
        """The patients that the final model may train on, and so those that the audit scores."""
        self.roles = cache(self._roles)

    def _roles(self, split: Split) -> tuple[Bools, Bools]:
        """Who trains, and who is held out."""
        held_out = np.zeros_like(self.trainable)
        if split.kind == "fold":
            held_out = self.fold == split.index
            training = ~held_out
        elif split.kind == "half":
            block, run = divmod(split.index, self.block)
            left_out_of = scramble(self.keys, key("coins", block)) % self.block
            training = self.trainable & (left_out_of != run)
        elif split.kind == "without":
            training = self.trainable.copy()
            training[self._cohort.patient[self._cohort.site == split.index]] = False
        else:
            training = self.trainable | (split.kind == "everyone")
        if split.fraction < 1:
            training = training & (scramble(self.keys, key("fraction")) / 2.0**64 < split.fraction)
        if not split.tuning:
            return training, held_out
        # Counted among the run's own patients, so that no other patient can shift it.
        order = self._validation_order[training[self._validation_order]]
        position = _positions(order, self._home, self.outcome)
        held_out = np.zeros_like(training)
        held_out[order[position % _HELD_OUT_ONE_IN == _HELD_OUT_ONE_IN // 2]] = True
        return training & ~held_out, held_out

    @cached_property
    def _validation_order(self) -> Ints:
        return self._order("validation")

    def _order(self, purpose: str) -> Ints:
        """By site, then outcome, then at random."""
        return np.lexsort((scramble(self.keys, key(purpose)), self.outcome, self._home))
