"""Per-patient attack scores to the sums that may leave the site."""

from dataclasses import dataclass

import numpy as np

from crossward.arrays import Bools, Floats, Ints
from crossward.audit.roc import read_roc, risks
from crossward.evaluation.ranking import BINS, histogram
from crossward.protocol.audit import Histogram, Risk, Variation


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
        return Histogram(counts, np.bincount(self.group, minlength=self.groups))

    def variation(self, influence: Floats) -> Variation:
        cells = (self.group * 2 + self.member) * BINS + self.bins
        sums = []
        for table in influence:
            effects = table.ravel().take(cells)
            by_pair = effects[0::2] + effects[1::2] if len(effects) > 1 else effects
            parts = [by_pair.sum(0) ** 2, np.einsum("ij,ij->j", by_pair, by_pair), *by_pair]
            sums.append([np.bincount(self.group, part, self.groups) for part in parts])
        stacked = np.array(sums, dtype=float)
        return Variation(stacked[:, 0], stacked[:, 1], stacked[:, 2:].transpose(0, 2, 1))

    def risks(self, guesses: bool, min_cell: int) -> list[list[Risk]]:
        counts = self.histogram()
        roc = read_roc(counts.counts, guesses)
        return risks(roc, counts, self.variation(roc.influence), min_cell)
