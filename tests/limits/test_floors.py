"""The estimates of a study's memory stay below what it really takes."""

import json
import subprocess
import sys

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

MEASURE = """
import json, pathlib, re, sys
import numpy as np, pandas as pd, psutil
import crossward, crossward.engine
from crossward import footprint
from crossward.data.load import load_cohort
from crossward.resolve import resolve

shape, settings = json.loads(sys.argv[1])
settings = {"sites": 4, "rounds": 1, "jobs": 1, "device": "cpu", "schemes": "fedavg"} | settings
values, y = np.random.default_rng(0).integers(99, size=shape, dtype="u1"), np.arange(shape[0]) % 2
if values.ndim == 3:
    np.savez(data := "data.npz", x=values, y=y)
else:
    pd.DataFrame(values).add_prefix("x").assign(y=y).to_csv(data := "data.csv", index=False)
    settings["outcome"] = "y"
cohort = load_cohort(crossward.Plan.of(data=data, **settings))
parts = (footprint.audit_bytes, footprint.model_bytes, footprint.activation_bytes)
floor = max(part(footprint.Workload.of(cohort), resolve(cohort)) for part in parts)
before = psutil.Process().memory_info().rss
crossward.study(data, **settings)
peak = int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) * 1024
print(floor / (peak - before))
"""
MLP = {"model": "mlp", "hidden": 512, "audit_runs": 0}


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((100_000, 5), {"sites": 2, "schemes": "pooled", "batch_size": 512}),
        ((20_000, 5), {"sites": 20, "schemes": "pooled", "audit_runs": 256, "batch_size": 512}),
        *(((400, 500), MLP | {"schemes": name}) for name in ("fedavg", "alone", "ensemble")),
        ((64, 448, 448), {"sites": 2, "audit_runs": 0, "batch_size": 16}),
    ],
)
def test_the_floor_is_under_the_peak_and_near_it(tmp_path, shape, settings):
    command = [sys.executable, "-c", MEASURE, json.dumps([shape, settings])]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert 0.2 < float(done.stdout) < 0.9
