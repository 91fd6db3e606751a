"""Per-patient attack scores to the sums that may leave the site."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from crossward.arrays import Bools, Floats, Ints, ratio
from crossward.audit.roc import read_roc, risks
from crossward.evaluation.ranking import BINS, histogram
from crossward.protocol.audit import Gap, Histogram, Risk, Variation


@dataclass(frozen=True)
class Scored:
    """One attack's binned scores, [runs, patients]. It is one run, or pairs of twins."""

    bins: Ints
    member: Bools
    group: Ints
    """Each patient's group."""
    groups: int

    def histogram(self) -> Histogram:
        counts = histogram(self.group, self.member.view(np.int8), self.bins, (self.groups, BINS))
        sides = [self.group[side.any(0)] for side in (~self.member, self.member)]
        distinct = np.stack([np.bincount(side, minlength=self.groups) for side in sides], axis=1)
        return Histogram(counts, np.bincount(self.group, minlength=self.groups), distinct)

    def variation(self, influence: Floats) -> Variation:
        cells = (self.group.astype(np.intp) * 2 + self.member) * BINS + self.bins
        effects = (table.ravel().take(cells) for table in influence.astype(np.float32))
        return variation_of(effects, self.group, self.groups)

    def risks(self, guesses: bool, min_cell: int) -> list[list[Risk]]:
        counts = self.histogram()
        roc = read_roc(counts.counts, guesses)
        return risks(roc, counts, self.variation(roc.influence), min_cell)


def variation_of(effects: Iterable[Floats], group: Ints, groups: int) -> Variation:
    """From each score's influence on each metric, [metrics][runs, patients]."""
    sums = []
    for own in effects:
        by_pair = own[0::2] + own[1::2] if len(own) > 1 else own
        parts = np.vstack([by_pair.sum(0) ** 2, np.einsum("ij,ij->j", by_pair, by_pair), by_pair])
        if groups == 1:
            sums.append(parts.sum(1, keepdims=True, dtype=float))
        else:
            sums.append(np.array([np.bincount(group, part, groups) for part in parts], dtype=float))
    stacked = np.stack(sums)
    return Variation(stacked[:, 0], stacked[:, 1], stacked[:, 2:].transpose(0, 2, 1))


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
    return Gap(int(patients.sum()), total, variation_of([effects], site, 1))
