"""Per-patient attack scores to the sums that may leave the site."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crossward.arrays import Bools, Floats, Ints, ratio
from crossward.audit.roc import read_roc, risks
from crossward.evaluation.ranking import BINS
from crossward.protocol.audit import Gap, Histogram, Risk, Variation

_SCORES_AT_ONCE = 2**15


@dataclass(frozen=True)
class Scored:
    """One attack's binned scores, [runs, patients]. It is one run, or pairs of twins."""

    bins: Ints
    member: Bools
    group: Ints
    """Each patient's group."""
    groups: int

    def histogram(self) -> Histogram:
        counts = np.zeros((self.groups, 2, BINS), dtype=np.int64)
        distinct = np.zeros((self.groups, 2), dtype=np.int64)
        for group, cells in self._blocks:
            counts[group] += np.bincount(cells.ravel(), minlength=2 * BINS).reshape(2, BINS)
            distinct[group] += (cells.min(0) < BINS).sum(), (cells.max(0) >= BINS).sum()
        return Histogram(counts, np.bincount(self.group, minlength=self.groups), distinct)

    def variation(self, influence: Floats) -> Variation:
        metrics = len(influence)
        # With the metrics last, one look-up finds a score's influence on them all.
        tables = np.moveaxis(influence, 0, -1).astype(np.float32, order="C")
        tables = tables.reshape(self.groups, 2 * BINS, metrics)
        sums = np.zeros((self.groups, 2 + max(len(self.bins) // 2, 1), metrics))
        for group, cells in self._blocks:
            sums[group] += _sums(tables[group].take(cells, axis=0))
        return _variation(sums)

    def risks(self, guesses: bool, min_cell: int) -> list[list[Risk]]:
        counts = self.histogram()
        roc = read_roc(counts.counts, guesses)
        return risks(roc, counts, self.variation(roc.influence), min_cell)

    @cached_property
    def _blocks(self) -> list[tuple[int, Ints]]:
        """Parts that fit the cache: a group, and some of its patients' places in [member, bins]."""
        cells = self.bins + self.member * np.int16(BINS)
        size = max(_SCORES_AT_ONCE // len(cells), 1)
        blocks = []
        for group in range(self.groups):
            own = cells if self.groups == 1 else cells.compress(self.group == group, axis=1)
            blocks += [(group, own[:, n : n + size]) for n in range(0, own.shape[1], size)]
        return blocks


def _sums(effects: Floats) -> Floats:
    """The fields of `Variation` as [2 + pairs, metrics], from effects [runs, patients, metrics]."""
    by_pair = effects[0::2] + effects[1::2] if len(effects) > 1 else effects
    squares = by_pair.sum(0) ** 2, np.einsum("ijk,ijk->jk", by_pair, by_pair)
    return np.ones(effects.shape[1]) @ np.concatenate([squares, by_pair], dtype=float)


def _variation(sums: Floats) -> Variation:
    """From each group's `_sums`."""
    return Variation(sums[:, 0].T, sums[:, 1].T, sums[:, 2:].transpose(2, 0, 1))


def loss_gap(losses: Floats, member: Bools, site: Ints) -> Gap:
    """Each site's own gap, weighted by its patients. `site` is each patient's."""
    # A site with no members, or no non-members, has no gap.
    inside, outside = (np.bincount(site, side.sum(0)) > 0 for side in (member, ~member))
    patients = np.bincount(site) * (inside & outside)
    total, effects = 0.0, np.zeros_like(losses)
    for sign, side in ((1, ~member), (-1, member)):
        count = np.bincount(site, side.sum(0))
        mean = ratio(np.bincount(site, (losses * side).sum(0)), count)
        total += sign * float(patients @ mean)
        effects += sign * side * (losses - mean[site]) * ratio(patients, count)[site]
    return Gap(int(patients.sum()), total, _variation(_sums(effects[..., None])[None]))
