"""The peer benchmark on tiny work: its probes still fit, and every contender learns."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def measure_on_a_table(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.peers.contenders import PFL_PYTHON, measure
    from benchmarks.peers.work import EVENT, OUTCOME, SITE, Work

    random = np.random.default_rng(0)
    age = random.normal(70, 10, 1200)
    died = age + random.normal(0, 12, len(age)) > 72
    table = {SITE: random.choice(["a", "b"], len(age)), OUTCOME: np.where(died, EVENT, "N")}
    table |= {"age": age.round(), "sex": random.choice(["F", "M"], len(age))}
    pd.DataFrame(table).to_csv(tmp_path / "table.csv", index=False)

    def run(contender):
        if contender == "pfl" and not PFL_PYTHON.exists():
            pytest.skip("pfl's environment is made by `make bench`")
        epsilon = 3.0 if contender == "Opacus" else None
        work = Work(str(tmp_path / "table.csv"), "mlp", 2, 0.01, 0.001, 2, 4, epsilon=epsilon)
        return measure(contender, work)

    return run


PEERS = [pytest.param(name, marks=pytest.mark.slow) for name in ("pfl", "PyTorch loop", "Opacus")]


@pytest.mark.parametrize("contender", ["Crossward", *PEERS])
def test_a_contender_learns_and_its_time_is_divided(measure_on_a_table, contender):
    figures = measure_on_a_table(contender)
    assert figures.quality > 0.75
    assert min(figures.imports, figures.training, figures.evaluation, figures.memory) > 0
    assert figures.all_else > figures.evaluation
