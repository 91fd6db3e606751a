"""Whatever a message's bytes or tree: the value, or `Malformed`."""

import json
from contextlib import suppress

import numpy as np
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from limits.damage import damaged
from safetensors.torch import save

from crossward.codec import Malformed, decode, encode, plain, typed
from crossward.consortium.messages import REQUESTS, Answer, Envelope
from crossward.protocol.describe import Adopt, Tally
from crossward.protocol.runs import Run, Scaling, Settings, Split, Subset
from crossward.protocol.train import Train
from crossward.schema import Feature, Schema

SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)
ARRAYS = arrays(
    st.sampled_from(["?", "u1", "i2", "i4", "i8", "f4", "f8"]),
    array_shapes(min_dims=0, min_side=0, max_side=3),
)
KEYS = st.sampled_from(["map", "numpy", "torch", "tree", "0", "frozen"])


def trees(leaves):
    return st.recursive(
        leaves,
        lambda own: st.lists(own, max_size=3) | st.dictionaries(KEYS, own, max_size=2),
        max_leaves=6,
    )


SUBSET = Subset(Split("fold", 0), -1)
SCALING = Scaling.of(torch.zeros(1, 2), torch.ones(1, 2), 1)
SCHEMA = Schema(outcome="y", classes=("0", "1"), features=[Feature(name="age", kind="number")])
RUNS = [Run(SUBSET, Settings(0.1, 0.0, 1))]
ENVELOPES = st.sampled_from(
    [
        Envelope("digest", 1, "sum", type(request).__name__, request)
        for request in (
            Tally([SUBSET]),
            Adopt(SCHEMA, {"sex": ("F", "M")}),
            Train("fedavg", RUNS, SCALING, np.ones(1, bool), 1, 1, 32, 1, {"w": torch.ones(1, 2)}),
        )
    ]
)


def assert_opened_or_malformed(message):
    with suppress(Malformed):
        assert isinstance(typed(decode(message), Answer), Answer)
    with suppress(Malformed):
        envelope = typed(decode(message), Envelope)
        if kind := REQUESTS.get(envelope.kind):
            assert isinstance(typed(envelope.request, kind), kind)


@given(trees(SCALARS | ARRAYS))
def test_any_value_comes_back(value):
    np.testing.assert_equal(decode(encode(value)), value)


@given(ENVELOPES.map(encode).flatmap(damaged))
def test_damaged_messages(message):
    assert_opened_or_malformed(message)


@given(trees(SCALARS | KEYS).map(json.dumps), st.sampled_from([torch.uint8, torch.bfloat16]))
@example("[" * 100_000, torch.uint8)
def test_any_tags(tree, kind):
    written = torch.frombuffer(bytearray(tree.encode()), dtype=torch.uint8)
    assert_opened_or_malformed(save({"tree": written, "0": torch.ones(2, dtype=kind)}))


@given(ENVELOPES, trees(SCALARS | ARRAYS), st.data())
def test_any_value_in_any_place_of_a_request(envelope, value, data):
    def replaced(node, depth):
        if not (depth and isinstance(node, dict | list) and node):
            return value
        place = data.draw(
            st.sampled_from(list(node if isinstance(node, dict) else range(len(node))))
        )
        node[place] = replaced(node[place], depth - 1)
        return node

    tree = plain(envelope)
    tree["request"] = replaced(tree["request"], data.draw(st.integers(0, 4)))
    assert_opened_or_malformed(encode(tree))
