import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from crossward.evaluation.intervals import Estimate
from crossward.evaluation.ranking import BINS, auc_within_folds, fixed_bins, histogram


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 6)), max_size=40))
def test_auc_with_ties_equals_scikit_learns(rows):
    y, score = np.array([(0, 3), (1, 3), *rows]).T
    auc, influence = auc_within_folds(histogram(np.zeros_like(y), y, score, (1, 7)))
    assert auc == pytest.approx(roc_auc_score(y, score))
    assert influence[0, y, score].sum() == pytest.approx(0, abs=1e-12)


def test_variance_is_delongs():
    # Negatives at 0 and 2, positives at 1 and 3: placements 1, 1/2 and 1/2, 1 around 3/4.
    y, score = np.array([0, 1, 0, 1]), np.arange(4)
    auc, influence = auc_within_folds(histogram(np.zeros_like(y), y, score, (1, 4)))
    assert auc == 0.75
    assert influence[0, y, score].tolist() == [0.125, -0.125, -0.125, 0.125]


def test_only_pairs_in_one_fold_count():
    fold, y, score = np.array([[0, 0, 1, 1], [0, 1, 0, 1], [0, 1, 2, 3]])
    assert auc_within_folds(histogram(fold, y, score, (2, 4)))[0] == 1.0


def test_bins_keep_order_and_put_zero_below_the_middle():
    bins = fixed_bins(np.array([-np.inf, -1, 0, 1e-9, 20, 40, 200, 1000, np.inf]), 0.01, 1e4)
    assert (np.diff(bins) > 0).all()
    assert bins[[0, 2, 3, -1]].tolist() == [0, BINS // 2 - 1, BINS // 2, BINS - 1]


@pytest.mark.parametrize("successes", [0, 7, 40])
def test_proportion_interval_is_wilsons(successes):
    p = successes / 40
    expected = binomtest(successes, 40).proportion_ci(method="wilson")
    assert Estimate(p, p * (1 - p) / 40, 1e9).proportion(40) == pytest.approx(expected, abs=1e-6)
