"""AUC from histograms. A bin is a tie; with one bin for each distinct score it is exact."""

import numpy as np

from crossward.arrays import Floats, Ints, ratio

BINS = 4096


def fixed_bins(scores: Floats, finest: float, largest: float) -> Ints:
    """Bins of even width within `finest` of zero and of even ratio beyond. Zero is an edge."""
    position = np.arcsinh(np.nan_to_num(scores).clip(-largest, largest) / finest)
    half = BINS // 2
    bins = np.ceil(position * (half / np.arcsinh(largest / finest))).astype(np.int32) + half - 1
    return bins.clip(0, BINS - 1)


def histogram(groups: Ints, positive: Ints, bins: Ints, shape: tuple[int, int]) -> Ints:
    """[groups, 2, bins] for shape (groups, bins)."""
    cells = ((groups * 2 + positive) * shape[1] + bins).ravel()
    return np.bincount(cells, minlength=2 * shape[0] * shape[1]).reshape(shape[0], 2, shape[1])


def auc_within_folds(counts: Ints) -> tuple[Floats, Floats]:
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
