"""Experiments for the two claims that the paper makes without one, on Shokri's Location data."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossward.api import study
from crossward.data.load import load_cohort
from crossward.errors import Refusal
from crossward.plan import Plan
from crossward.progress import Progress

_RECIPE: dict[str, Any] = {
    "model": "mlp",
    "schemes": "fedavg",
    "learning_rate": 0.003,
    "weight_decay": 0,
}
_CLASSES = 30
_SITES = 10
_FEW_RECORDS = 500
_COLUMNS = ["claim", "varied", "setting", "metric", "value", "low", "high"]


@dataclass(frozen=True)
class _Trial:
    claim: int
    varied: str
    setting: str | float
    rows: pd.DataFrame
    settings: dict[str, Any] = field(default_factory=dict)


def load_table(path: Path) -> pd.DataFrame:
    cohort = load_cohort(Plan.of(data=path, outcome="label", sites=2))
    if not isinstance(cohort.features, pd.DataFrame) or len(cohort.classes) != _CLASSES:
        raise Refusal(f"--table {path} is not the Location data, which has {_CLASSES} labels.")
    return cohort.features.copy().assign(label=cohort.outcome)


def try_claims(
    table: pd.DataFrame, rounds: int | None, seed: int, progress: Progress
) -> pd.DataFrame:
    shuffled = table.sample(frac=1, random_state=np.random.default_rng(seed))
    trials = [*_tolerance(shuffled), *_risk(shuffled)]
    rows = []
    for n, trial in enumerate(trials, 1):
        settings: dict[str, Any] = (
            _RECIPE | trial.settings | {"seed": seed, "categorical": "label", "confirm": "all"}
        )
        settings["rounds"] = min(filter(None, (trial.settings["rounds"], rounds)))
        results = study(trial.rows, outcome="label", **settings)
        accuracy = results.utility.query("scope == 'overall' and metric == 'accuracy'")
        risk = results.privacy.query(
            "scope == 'overall' and observer == 'outsider'"
            " and (metric == 'loss_gap' or attack == 'best' and metric == 'auc')"
        )
        figures = pd.concat([accuracy, risk.replace({"metric": {"auc": "attack_auc"}})])
        rows.append(figures.assign(claim=trial.claim, varied=trial.varied, setting=trial.setting))
        progress.reach(n / len(trials))
    return pd.concat(rows, ignore_index=True)[_COLUMNS]


def _tolerance(table: pd.DataFrame) -> Iterator[_Trial]:
    """Claim 6: FedAvg tolerates sites that drop out, and very unequal shares."""

    def trial(varied: str, setting: str | float, shares: Any, **settings: Any) -> _Trial:
        edges = np.cumsum(shares)[:-1] / np.sum(shares) * len(table)
        rows = table.assign(site=np.searchsorted(edges, np.arange(len(table))))
        return _Trial(
            6, varied, setting, rows, {"site": "site", "rounds": 30, "audit_runs": 0} | settings
        )

    equal = np.ones(_SITES)
    yield trial("baseline", "alone", equal, schemes="alone")
    for rate in (0, 0.25, 0.5, 0.75, 0.9):
        yield trial("site drop-out", rate, equal, site_dropout=rate)
    for ratio in (10, 100):
        yield trial("largest to smallest share", ratio, np.geomspace(ratio, 1, _SITES))
    yield trial("one site's share", 0.8, [36, *equal[1:]])


def _risk(table: pd.DataFrame) -> Iterator[_Trial]:
    """Claim 7: risk grows with overfitting, with the classes, and with variation within a class."""
    audited = {"sites": 4, "audit_runs": 16, "folds": 2}
    for rounds in (1, 3, 10, 30):
        yield _Trial(7, "rounds", rounds, table, audited | {"rounds": rounds})
    # The records are equally many throughout, since fewer would raise the risk by themselves.
    by_size = table["label"].value_counts().index
    size_rank = pd.Series(by_size.get_indexer(pd.Index(table["label"])), table.index)
    audited |= {"rounds": 30, "audit_runs": 32}
    for classes in (2, 5, 10, 30):
        rows = table.assign(label=size_rank)[size_rank < classes].head(_FEW_RECORDS)
        yield _Trial(7, "classes", classes, rows, audited)
    for merged in (1, 2, 3, 6):
        rows = table.assign(label=size_rank % 5)[size_rank < 5 * merged].head(_FEW_RECORDS)
        yield _Trial(7, "labels merged into each of five classes", merged, rows, audited)
