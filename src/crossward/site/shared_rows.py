"""Many dense models on the same rows of a table, as one wide matrix product.

Each run's scaling is folded into its first layer, so the rows are read once for all runs.
"""

import torch
from torch import Tensor
from torch.nn import functional

from crossward.models.dense import Dense
from crossward.models.products import product
from crossward.protocol.runs import Scaling, Weights
from crossward.site.inputs import TableInputs

# Adding a code's row of weights takes about as long as multiplying this many inputs.
_PICK_COST = 6
_HIDDEN_FLOATS = {"cpu": 2**18, "cuda": 2**27}


def logits_on_shared_rows(
    network: Dense, inputs: TableInputs, weights: Weights, scaling: Scaling, rows: Tensor
) -> Tensor:
    """[runs, rows, outputs]."""
    matrix, bias = network.first_layer(weights)
    runs, units, _ = matrix.shape
    count, coded = inputs.numbers.shape[1], 0 < _PICK_COST * inputs.codes.shape[1] < inputs.width
    scaled = (matrix * scaling.scale[:, None]).permute(2, 0, 1)
    # Numbers are measured from one run's centre, or a year's digits would cancel.
    origin = scaling.centre[:, :count].gather(0, scaling.scale[:, :count].argmax(0, keepdim=True))
    shifts = scaled[:count] * (scaling.centre[:, :count] - origin).T[..., None]

    values = inputs.numbers[rows] if coded else inputs.take(rows)
    numbers = values[:, :count].sub_(origin)
    # A missing number stands at each run's own centre.
    missing = numbers[:, inputs.gaps].isnan()
    numbers.nan_to_num_(0.0)
    design = torch.cat([values, missing, values.new_ones(len(rows), 1)], 1)
    parts = [scaled[: values.shape[1]], shifts[inputs.gaps], (bias - shifts.sum(0))[None]]
    folded = torch.cat(parts).flatten(1)
    if coded:
        codes, table = inputs.codes[rows], functional.pad(scaled.flatten(1), (0, 0, 0, 1))

    logits = []
    block = max(_HIDDEN_FLOATS[rows.device.type] // (runs * units), 16)
    for start in range(0, len(rows), block):
        first = product(design[start : start + block], folded)
        if coded:
            first += functional.embedding_bag(codes[start : start + block], table, mode="sum")
        logits.append(network.onwards(weights, first.view(-1, runs, units).transpose(0, 1))[-1])
    return torch.cat(logits, 1)
