"""Harrell's concordance, row by row, in n log n time."""

import numpy as np

from crossward.arrays import Floats, Ints
from crossward.tasks.base import Truth


def concordance(scores: Floats, truth: Truth) -> tuple[Floats, Floats]:
    """For each row, its rightly ordered pairs (a tie in score is half) and its comparable pairs.

    A pair in one stratum is comparable if one had the event and the other outlasted it. A row
    censored at an event's time counts as outlasting it.
    """
    event = truth.outcome == 1
    moment = 2 * _ranks(truth.quantity) + ~event
    rank = _ranks(scores)
    # As the earlier of a pair a row should score higher; as the later, lower.
    as_earlier = _pairs(truth.stratum, -moment, rank, np.ones(len(rank)))
    as_later = _pairs(truth.stratum, moment, rank.max(initial=0) - rank, event.astype(float))
    concordant, pairs = as_earlier * event + as_later
    return concordant, pairs


def _pairs(stratum: Ints, moment: Ints, rank: Ints, counted: Floats) -> Floats:
    """Among counted rows at a smaller moment: those of lower rank, ties as half; and all."""
    bits = int(rank.max(initial=0)).bit_length()
    key = stratum.astype(np.int64) << bits | rank
    order = np.argsort(stratum.astype(np.int64) * 2 * len(moment) + moment)
    key, moment, counted = key[order], moment[order], counted[order]
    result = np.empty((2, len(order)))
    result[1, order] = _earlier(key >> bits, moment, counted)
    lower = np.zeros(len(order))
    # A lower rank first differs at one bit, where it has 0 and this row has 1.
    for bit in reversed(range(bits)):
        one = key & 1 << bit != 0
        lower += one * _earlier(key >> bit + 1, moment, counted * ~one)
        # Zeros first, as in a wavelet matrix: that splits every group and needs no sort.
        split = np.concatenate([np.flatnonzero(~one), np.flatnonzero(one)])
        key, moment, counted = key[split], moment[split], counted[split]
        order, lower = order[split], lower[split]
    result[0, order] = lower + _earlier(key, moment, counted) / 2
    return result


def _earlier(group: Ints, moment: Ints, weights: Floats) -> Floats:
    """The weight at smaller moments in each row's group, whose rows are together and in order."""
    before = weights.cumsum() - weights
    new_group, new_moment = np.ones((2, len(group)), dtype=bool)
    new_group[1:] = group[1:] != group[:-1]
    new_moment[1:] = new_group[1:] | (moment[1:] != moment[:-1])
    return np.maximum.accumulate(before * new_moment) - np.maximum.accumulate(before * new_group)


def _ranks(values: Floats) -> Ints:
    return np.unique(values, return_inverse=True)[1]
