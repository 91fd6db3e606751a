import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from crossward.codec import Malformed, decode, encode, typed
from crossward.consortium.fixed_point import OutOfRange, from_words, to_words
from crossward.consortium.masks import Masks, new_private_key, public_key
from crossward.protocol.train import Losses


def masks_for(sites):
    keys = [new_private_key() for _ in range(sites)]
    return [Masks(key, [public_key(each) for each in keys]) for key in keys]


def secure_sum(replies, digests=None):
    parts = []
    for n, (reply, masks) in enumerate(zip(replies, masks_for(len(replies)), strict=True)):
        layout, words = to_words(reply, len(replies))
        parts.append(masks.apply(words, digests[n] if digests else b"request"))
    return from_words(layout, np.sum(parts, axis=0, dtype=np.uint64))


def weighted(value, rows):
    return {
        "weights": torch.tensor([value * rows], dtype=torch.float64),
        "share": np.array([rows * 1.0]),
    }


def test_very_unequal_sites_give_the_plain_weighted_mean():
    total = secure_sum([weighted(20, 5000), weighted(-100, 300), weighted(1e-6, 50_000)])
    mean = total["weights"].item() / total["share"].item()
    assert mean == pytest.approx((20 * 5000 - 100 * 300 + 0.05) / 55_300, abs=1e-12)


def test_thirty_large_sites_do_not_overflow():
    total = secure_sum([weighted(1000.0, 60_000) | {"squares": 6e22}] * 30)
    assert total["weights"].item() / total["share"].item() == 1000
    assert total["squares"] == pytest.approx(30 * 6e22, rel=1e-15)


@given(
    st.lists(
        st.tuples(st.floats(-1e25, 1e25), st.floats(-1e6, 1e6), st.integers(0, 10**12)),
        min_size=3,
        max_size=6,
    )
)
def test_a_secure_sum_is_the_plain_sum(sites):
    replies = [
        {
            "a": np.array([a]),
            "inner": {"w": torch.tensor([w], dtype=torch.float64), "n": np.array([n])},
        }
        for a, w, n in sites
    ]
    total, (a, w, n) = secure_sum(replies), zip(*sites, strict=True)
    assert total["a"][0] == pytest.approx(sum(a), abs=1e-14 + 1e-14 * max(map(abs, a)))
    assert total["inner"]["w"].item() == pytest.approx(sum(w), abs=2e-8)
    assert total["inner"]["n"].tolist() == [sum(n)]


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e40, torch.tensor([1e11])])
def test_a_value_that_does_not_fit_is_an_error_and_is_not_clipped(value):
    with pytest.raises(OutOfRange):
        to_words({"value": value}, 3)


def test_masks_hide_a_part_are_fresh_and_cancel_only_on_one_request():
    zeros, masks = np.zeros(4000, dtype=np.uint64), masks_for(3)[0]
    first, second = masks.apply(zeros, b"one"), masks.apply(zeros, b"two")
    assert np.unpackbits(first.view(np.uint8)).mean() == pytest.approx(0.5, abs=0.01)
    assert not (first == second).any()
    assert secure_sum([{"n": np.array([1])}] * 3, [b"one", b"one", b"two"])["n"] != 3


def test_a_message_comes_back_typed_and_a_users_name_is_no_tag():
    losses = Losses(np.array([0.5]), np.array([1.0]), np.array([2.0]))
    assert typed(decode(encode(losses)), Losses).loss.tolist() == [0.5]
    assert decode(encode({"numpy": "0", "map": [1, None]})) == {"numpy": "0", "map": [1, None]}
    with pytest.raises(Malformed):
        typed(decode(encode({"loss": "text", "correct": 1, "rows": 2})), Losses)


@given(st.integers(0, 400), st.binary(min_size=1, max_size=4))
def test_a_damaged_message_is_refused_or_read_but_never_crashes(position, damage):
    message = encode({"a": [np.arange(3), torch.ones(2)], "b": "text"})
    position %= len(message)
    try:
        assert decode(message[:position] + damage + message[position + len(damage) :]) is not None
    except Malformed as error:
        assert "not a Crossward message" in str(error)
