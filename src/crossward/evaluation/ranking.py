"""Ranking from histograms. A bin is a tie; with one bin for each distinct score it is exact."""

import numpy as np

from crossward.arrays import Floats, Ints, ratio

BINS = 4096


def fixed_bins(scores: Floats, finest: float, largest: float) -> Ints:
    """Bins of even width within `finest` of zero and of even ratio beyond. Zero is an edge."""
    position = np.arcsinh(np.nan_to_num(scores).clip(-largest, largest) / finest)
    half = BINS // 2
    bins = np.ceil(position * (half / np.arcsinh(largest / finest))).astype(np.int32) + half - 1
    return bins.clip(0, BINS - 1)


def histogram(
    groups: Ints, positive: Ints, bins: Ints, shape: tuple[int, int], weights: Floats | None = None
) -> Ints:
    """[groups, 2, bins] for shape (groups, bins)."""
    cells = ((groups * 2 + positive) * shape[1] + bins).ravel()
    return np.bincount(cells, weights, 2 * shape[0] * shape[1]).reshape(shape[0], 2, shape[1])


def auc_within_folds(counts: Ints | Floats) -> tuple[Floats, Floats]:
    """AUC over the pairs that share a fold, from counts [..., folds, 2, bins].

    Also gives one record's influence on it (DeLong et al. 1988), shaped as the counts. The AUC is
    NaN where there is no pair.
    """
    totals = counts.sum(-1, keepdims=True)
    below = counts.cumsum(-1) - counts / 2
    # A negative is ordered rightly against the positives above it, and the other way round.
    right = np.stack([totals[..., 1, :] - below[..., 1, :], below[..., 0, :]], axis=-2)
    pairs = totals.astype(float).prod(-2, keepdims=True).sum(-3, keepdims=True)
    concordant = (counts[..., 1:, :] * right[..., 1:, :]).sum((-3, -1), keepdims=True)
    auc = ratio(concordant, pairs, np.nan)
    influence = ratio(right - auc * totals[..., ::-1, :], pairs)
    return auc[..., 0, 0, 0], influence


def average_precision_within_folds(counts: Floats) -> tuple[float, Floats]:
    """The mean, over positives, of the precision at their score in their fold; and influence."""
    positives = counts[:, 1]
    above = counts[..., ::-1].cumsum(-1)[..., ::-1]
    called = above.sum(1)
    precision = ratio(above[:, 1], called)
    total = positives.sum()
    value = float(ratio((positives * precision).sum(), total, np.nan))
    # A record changes the precision of every positive at or below its score.
    on_others = (ratio(positives, called**2)[:, None] * above[:, ::-1]).cumsum(-1)
    influence = np.stack([-on_others[:, 0], on_others[:, 1] + precision - value], axis=1)
    return value, ratio(influence, total)
