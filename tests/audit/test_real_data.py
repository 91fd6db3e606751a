"""How much the audit finds on public data, beside the usual attacks that ignore the federation."""

import numpy as np
import pytest
from helpers import figure
from scipy.stats import norm
from sklearn.metrics import roc_curve

from crossward import study
from crossward.site.attacks.suite import Suite

pytestmark = pytest.mark.slow

RECIPE = {
    **{"model": "mlp", "local_epochs": 1, "learning_rate": 0.003, "weight_decay": 0},
    **{"batch_size": 32, "audit_runs": 32, "schemes": "pooled,fedavg", "folds": 2},
}
CASES = {
    "stroke-status.csv": ({"outcome": "STATUS", "site": "COUNTRY", "rounds": 30}, 0.05, 0.05),
    "location.csv.gz": ({"outcome": "label", "sites": 4, "rounds": 10}, 0.18, 0.36),
}


def identified(member, scores):
    fpr, tpr, _ = roc_curve(np.ravel(member), np.ravel(scores), drop_intermediate=False)
    return tpr[fpr <= 0.01].max()


def with_pooled_references(member, target, pooled):
    """LiRA's and RMIA's scores. The two schemes share their coins, so the pair is left out."""
    lira, rmia = [], []
    for run in range(len(member)):
        references = np.arange(len(member)) // 2 != run // 2
        densities = []
        for side in (member, ~member):
            own = np.where(side, pooled.final, np.nan)[references]
            n, variance = references.sum() // 2, np.nanvar(own, axis=0, ddof=1)
            shrunk = (8 * variance.mean() + (n - 1) * variance) / (8 + n - 1)
            densities.append(norm.logpdf(target.final[run], np.nanmean(own, 0), np.sqrt(shrunk)))
        lira.append(densities[0] - densities[1])
        usual = np.exp(pooled.log_likelihood[references]).mean(0)
        rmia.append(target.log_likelihood[run] - np.log(usual))
    return member, lira, rmia


@pytest.mark.parametrize("file", CASES)
def test_imitating_the_federation_finds_far_more_than_pooled_references(
    real_data, file, monkeypatch
):
    settings, outsider_at_least, server_at_least = CASES[file]
    attacked, controls = [], Suite.controls

    def note_signals(suite, signals, *rest):
        attacked.append((suite.member, signals))
        return controls(suite, signals, *rest)

    monkeypatch.setattr(Suite, "controls", note_signals)
    # On one core, so that the sites are attacked in one order under both schemes.
    results = study(real_data / file, **RECIPE, **settings, jobs=1)
    by_site = [
        with_pooled_references(member, target, pooled)
        for (_, pooled), (member, target) in zip(attacked[:4], attacked[4:], strict=True)
    ]
    assert all((a[0] == b[0]).all() for a, b in zip(attacked[:4], attacked[4:], strict=True))
    member, lira, rmia = (np.hstack(part) for part in zip(*by_site, strict=True))
    usual = {"lira": identified(member, lira), "rmia": identified(member, rmia)}
    where = {"scheme": "fedavg", "attack": "best", "scope": "overall", "metric": "tpr_at_1pct_fpr"}
    found = {
        observer: figure(results.privacy, observer=observer, **where)
        for observer in ("outsider", "insider", "coalition", "server_secure", "server")
    }
    print(f"\n{file}, TPR at 1% FPR")
    for name, rate in usual.items():
        print(f"  {name} with pooled references: {rate:.3f}")
    for name, own in found.items():
        print(f"  best, {name}: {own.value:.3f} ({own.low:.3f} to {own.high:.3f})")

    assert found["outsider"].value >= max(outsider_at_least, 2 * max(usual.values()))
    assert found["server"].value >= server_at_least
    for less, between, more in (
        ["outsider", "insider", "coalition"],
        ("outsider", "server_secure", "server"),
    ):
        assert found[less].low <= found[between].value <= found[more].high
    assert "control-failed" not in {finding.code for finding in results.findings}
