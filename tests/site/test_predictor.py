"""However runs are grouped, each predicts as it would by itself."""

import numpy as np
import pandas as pd
import pytest
import torch

from crossward.models.dense import Dense
from crossward.protocol.runs import Models, Scaling
from crossward.schema import Feature, Schema
from crossward.site import predictor, shared_rows
from crossward.site.inputs import TableInputs
from crossward.site.machine import Machine
from crossward.tasks.classification import Classification

RUNS, ROWS = 5, 90


@pytest.mark.parametrize("hidden", [(), (20,), (6, 5)])
@pytest.mark.parametrize("pick_cost", [1e-9, 1e9])
def test_runs_on_shared_rows_equal_a_plain_sum_in_double_precision(monkeypatch, hidden, pick_cost):
    monkeypatch.setattr(shared_rows, "_PICK_COST", pick_cost)
    monkeypatch.setitem(shared_rows._HIDDEN_FLOATS, "cpu", 1)
    for name, value in (
        ("_FEWEST_SHARED_CELLS", 0),
        ("_MOST_SHARED_ROWS", 40),
        ("_MOST_SHARED_UNITS", 40),
    ):
        monkeypatch.setattr(predictor, name, value)
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "day": 738_000 + random.integers(5, size=ROWS).astype(float),
            "lab": np.where(random.random(ROWS) < 0.3, np.nan, random.normal(5, size=ROWS)),
            "ward": pd.Categorical(random.choice(["n", "s", "rare"], ROWS)),
        }
    )
    features = (
        Feature(name="day", kind="number"),
        Feature(name="lab", kind="number", flags_missing=True),
        Feature(name="ward", kind="category", levels=("n", "s")),
    )
    schema = Schema(outcome="y", classes=("a", "b", "c"), features=features)
    centre, scale = torch.zeros(RUNS, 5), torch.ones(RUNS, 5)
    centre[:, :2] = torch.tensor(random.normal([738_002, 5], size=(RUNS, 2)))
    scale[:, :2] = torch.tensor(random.uniform(0.5, 2, (RUNS, 2)))
    # The first run cannot use the day, nor the second a ward.
    centre[0, 0] = scale[0, 0] = scale[1, 3] = 0
    weights = {
        name: torch.tensor(random.normal(size=(RUNS, *w.shape))).float() / 2
        for name, w in Dense(schema.input_names, hidden, 3).initial(0).items()
    }
    rows = random.permutation(ROWS)[:70]
    with Machine(2, "cpu") as machine:
        inputs = TableInputs(table, schema, machine.device)
        own = predictor.Predictor(
            machine, Dense(schema.input_names, hidden, 3), Classification(3), inputs
        )
        ours = own.predict(Models([], Scaling.of(centre, scale, 3), [weights]), [rows] * RUNS)

    values = inputs.take(torch.from_numpy(rows)).double()
    values = ((values - centre[:, None]) * scale[:, None]).nan_to_num()
    for n in range(len(hidden) + 1):
        values = (values.relu() if n else values) @ weights[f"{n}.weight"].double().mT
        values += weights[f"{n}.bias"][:, None]
    torch.testing.assert_close(ours, values.log_softmax(-1).flatten(0, 1), atol=2e-5, rtol=0)
