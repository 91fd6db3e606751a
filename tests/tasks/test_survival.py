import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from crossward.site.concordance import concordance
from crossward.site.horizon import censoring_weights
from crossward.tasks.base import Truth
from crossward.tasks.risk_sets import RiskSets
from crossward.tasks.survival import Survival

ROWS = st.lists(
    st.tuples(st.integers(0, 1), st.integers(0, 4), st.integers(0, 1), st.integers(-4, 4)),
    min_size=1,
    max_size=14,
)


def unpack(rows):
    event, time, stratum, score = np.array(rows).T
    return score / 2, Truth(event, time.astype(float), stratum)


def efron_by_definition(scores, truth):
    total = scores.sum() * 0
    for stratum, time in set(zip(truth.stratum, truth.quantity, strict=True)):
        at_risk = (truth.stratum == stratum) & (truth.quantity >= time)
        tied = at_risk & (truth.quantity == time) & (truth.outcome == 1)
        for k in range(tied.sum()):
            size = scores[at_risk].exp().sum() - k / tied.sum() * scores[tied].exp().sum()
            total = total + size.log()
        total = total - scores[tied].sum()
    return total


@given(ROWS)
def test_loss_gradient_and_hessian_equal_the_definition(rows):
    scores, truth = unpack(rows)
    loss, gradient, hessian = Survival().derivatives(np.eye(len(rows)), scores, truth)
    point = torch.tensor(scores)

    def defined(values):
        return efron_by_definition(values, truth)

    assert loss == pytest.approx(float(defined(point)), abs=1e-9)
    np.testing.assert_allclose(
        gradient, torch.autograd.functional.jacobian(defined, point), atol=1e-9
    )
    np.testing.assert_allclose(
        hessian, torch.autograd.functional.hessian(defined, point), atol=1e-9
    )
    by_row = Survival().row_gradients(np.eye(len(rows)), scores, truth)
    np.testing.assert_allclose(by_row.sum(0), gradient, atol=1e-9)


@given(ROWS, ROWS)
def test_runs_in_a_batch_share_no_risk_set_and_padding_is_in_none(first, second):
    width = max(len(first), len(second)) + 1
    padded = np.array([rows + rows[:1] * (width - len(rows)) for rows in (first, second)])
    share = torch.tensor(
        [[[n < len(rows)] for n in range(width)] for rows in (first, second)]
    ).float()
    logits = torch.tensor(padded[..., 3:] / 2).float()
    slopes = Survival().slope(logits, torch.tensor(padded[..., :3]), share)
    for own, rows in zip(slopes, (first, second), strict=True):
        scores, truth = unpack(rows)
        expected = RiskSets(scores, truth).expected_events() - truth.outcome
        np.testing.assert_allclose(
            own[:, 0], np.r_[expected, np.zeros(width - len(rows))], atol=1e-6
        )


@given(ROWS)
def test_concordance_equals_counting_every_pair(rows):
    scores, (event, time, stratum) = unpack(rows)[0], np.array(rows).T[:3]
    outlasts = (time > time[:, None]) | ((time == time[:, None]) & (event == 0))
    pairs = outlasts & (event[:, None] == 1) & (stratum == stratum[:, None])
    right = pairs * (np.sign(scores[:, None] - scores) + 1) / 2
    concordant, comparable = concordance(*unpack(rows))
    assert concordant.tolist() == (right.sum(0) + right.sum(1)).tolist()
    assert comparable.tolist() == (pairs.sum(0) + pairs.sum(1)).tolist()


def test_censoring_weights_by_hand():
    # Of the four at risk after day 1, one is lost on day 2: the other three stand in for it.
    truth = Truth(np.array([1, 0, 1, 0, 1]), np.array([1.0, 2, 3, 5, 9]), np.zeros(5, dtype=int))
    assert censoring_weights(truth, 5).tolist() == pytest.approx([1, 0, 4 / 3, 4 / 3, 4 / 3])
    assert not censoring_weights(truth, 10).any()


def test_the_tuning_loss_is_lowest_at_the_true_effect():
    random = np.random.default_rng(0)
    x = random.normal(size=(5000, 1))
    event, lost = random.exponential(np.exp(-x[:, 0])), random.exponential(2, 5000)
    truth = Truth((event < lost).astype(int), np.minimum(event, lost), np.zeros(5000, dtype=int))
    losses = {beta: Survival().tuning_losses(beta * x, truth).sum() for beta in (0.6, 0.8, 1, 1.2)}
    assert min(losses, key=losses.get) == 1
