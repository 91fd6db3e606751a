"""What it means for two studies to be the same."""

import dataclasses

import pandas as pd
import torch
from helpers import COLUMNS

SMALL = {**COLUMNS, "folds": 2, "audit_runs": 4, "jobs": 1}


def assert_same_study(first, second, but=()):
    for field in dataclasses.fields(first):
        table = getattr(first, field.name)
        if isinstance(table, pd.DataFrame) and field.name not in but:
            # An attack's figures move in steps, so rounding can shift one by a patient.
            atol = {"privacy": 0.005, "roc": 0.02}.get(field.name, 1e-4)
            pd.testing.assert_frame_equal(table, getattr(second, field.name), atol=atol, rtol=0)
    assert first.findings == second.findings
    assert list(first.models) == list(second.models)
    for name, saved in first.models.items() if "models" not in but else ():
        ours, theirs = saved.models, second.models[name].models
        torch.testing.assert_close(ours.members, theirs.members, atol=1e-3, rtol=1e-3)
        torch.testing.assert_close(vars(ours.scaling), vars(theirs.scaling))
