import math

import numpy as np
import pandas as pd
import pytest
from helpers import figure

import crossward
from crossward.site.private import Private

pytestmark = pytest.mark.slow
LOCATION = {"outcome": "label", "sites": 4, "model": "mlp", "schemes": "fedavg", "rounds": 10}
LOCATION |= {"learning_rate": 0.003, "weight_decay": 0, "folds": 2}
AT_1_PERCENT = {"scope": "overall", "metric": "tpr_at_1pct_fpr"}


def test_stroke_loses_little_at_epsilon_3(real_data):
    settings = {"outcome": "FDEAD", "site": "COUNTRY", "schemes": "fedavg", "audit_runs": 0}
    curve = crossward.study(real_data / "stroke.csv", **settings, epsilon="3,inf").tradeoff
    private, plain = curve.query("metric == 'auc'")["value"]
    print(f"mean AUC {private:.4f} against {plain:.4f}")
    assert plain - private <= 0.02


def test_the_audit_exceeds_the_ceiling_without_dp_and_stays_under_it_with(real_data):
    results = crossward.study(real_data / "location.csv.gz", **LOCATION, epsilon="3,inf")
    ceiling = figure(results.privacy, observer="any", **AT_1_PERCENT).value
    found = results.tradeoff.query("metric == 'tpr_at_1pct_fpr'")
    print(f"ceiling {ceiling:.4f}", found, results.tradeoff.query("metric == 'accuracy'"), sep="\n")
    assert (found.query("epsilon == 3")["high"] < ceiling).all()
    assert (found.query("epsilon > 3")["low"] > max(ceiling, math.exp(3) * 0.01)).all()
    assert "guarantee-broken" not in [finding.code for finding in results.findings]


def test_with_the_noise_removed_planted_canaries_exceed_the_ceiling(real_data, monkeypatch):
    frame = pd.read_csv(real_data / "location.csv.gz")
    random = np.random.default_rng(0)
    canaries = frame.sample(1200, random_state=0).index
    frame.loc[canaries, "label"] = random.choice(frame["label"].unique(), len(canaries))
    frame = frame.copy().assign(planted=np.where(frame.index.isin(canaries), "yes", "no"))
    noise = Private.noise
    monkeypatch.setattr(Private, "noise", lambda *given: noise(*given)._replace(multiplier=0.0))
    settings = {"epsilon": 3, "subgroups": "planted", "exclude": "planted", "audit_runs": 16}
    results = crossward.study(frame, **LOCATION, **settings)
    ceiling = figure(results.privacy, observer="any", **AT_1_PERCENT).value
    where = {"attack": "best", "group": "planted = yes", "metric": "tpr_at_1pct_fpr"}
    found = figure(results.privacy, observer="outsider", **where)
    print(f"ceiling {ceiling:.4f}, canaries {found.value:.4f}")
    assert found.low > ceiling
    assert "guarantee-broken" in [finding.code for finding in results.findings]
