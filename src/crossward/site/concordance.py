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
    order = np.argsort(moment, kind="stable")
    stratum, moment, rank, counted = stratum[order], moment[order], rank[order], counted[order]

    def earlier(group: Ints, weights: Floats) -> Floats:
        by_group = np.argsort(group, kind="stable")
        index = np.arange(len(group))
        new_group = np.diff(group[by_group], prepend=-1) != 0
        new_moment = new_group | (np.diff(moment[by_group], prepend=0) != 0)
        sums = np.r_[0, weights[by_group].cumsum()]
        starts = (np.maximum.accumulate(index * new) for new in (new_moment, new_group))
        result = np.empty(len(group))
        result[by_group] = np.subtract(*(sums[start] for start in starts))
        return result

    bits = int(rank.max(initial=0)).bit_length()
    key = stratum.astype(np.int64) << bits | rank
    lower = earlier(key, counted) / 2
    # A lower rank first differs at one bit, where it has 0 and this row has 1.
    for bit in range(bits):
        one = key >> bit & 1
        lower += one * earlier(key >> bit + 1, counted * (1 - one))
    result = np.empty((2, len(order)))
    result[:, order] = lower, earlier(stratum, counted)
    return result


def _ranks(values: Floats) -> Ints:
    return np.unique(values, return_inverse=True)[1]
