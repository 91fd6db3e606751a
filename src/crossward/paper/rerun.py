"""`crossward paper`: trains the runs that are not yet done, then gathers tables and figures."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from crossward.api import simulate
from crossward.errors import refuse_if_any
from crossward.folder import write_csv
from crossward.models.saved import SavedModel
from crossward.paper import protocol
from crossward.paper.cifar import Cifar, load_cifar
from crossward.paper.figures import draw_figures
from crossward.paper.journal import Journal
from crossward.paper.membership import attack
from crossward.paper.protocol import ATTACKED, SHADOW_PLAN, TRAINING_RUNS
from crossward.plan import Plan
from crossward.progress import Listener, Progress, silent

RUNS = (*TRAINING_RUNS, "audit")


def rerun_paper(
    out: Path,
    data: Path | Cifar | None = None,
    only: Sequence[str] = (),
    rounds: int | None = None,
    seed: int = 0,
    progress: Listener = silent,
) -> pd.DataFrame:
    """Returns each finished run's peak and final accuracy, and its mean attack precision."""
    refuse_if_any(
        [
            f"--only: '{n}' is not a run. Choose from {', '.join(RUNS)}."
            for n in only
            if n not in RUNS
        ]
    )
    Plan.of(rounds=rounds, seed=seed)
    cifar = data if isinstance(data, Cifar) else load_cifar(data)
    journal = Journal(out, {"data": cifar.digest(), "rounds": rounds, "seed": seed})
    wanted = list(only or RUNS)
    plans = {name: TRAINING_RUNS[name] for name in wanted if name in TRAINING_RUNS}
    if "audit" in wanted:
        plans |= {name: TRAINING_RUNS[name] for name in ATTACKED} | {"shadows": SHADOW_PLAN}
    plans = {
        name: plan.changed(seed=seed, rounds=min(filter(None, (plan.rounds, rounds))))
        for name, plan in plans.items()
        if not journal.has(name)
    }
    costs = {name: _epochs(plan) for name, plan in plans.items()}
    for name, stretch in Progress(progress).divide(costs).items():
        cohort = protocol.shadow_cohort if name == "shadows" else protocol.study_cohort
        journal.record(name, simulate(cohort(cifar, plans[name]), stretch).save)
    if "audit" in wanted and not journal.has("audit"):
        targets = {name: _model(journal, name) for name in ATTACKED}
        privacy = attack(cifar, _model(journal, "shadows"), targets, seed)
        journal.record("audit", lambda folder: write_csv(privacy, folder / "privacy.csv"))
    return _gather(journal)


def _epochs(plan: Plan) -> float:
    assert plan.rounds
    return plan.rounds * (0.5 if plan.cyclic_round == "epoch" else plan.local_epochs)


def _model(journal: Journal, run: str) -> SavedModel:
    return SavedModel.load(next((journal.path(run) / "models").iterdir()))


def _gather(journal: Journal) -> pd.DataFrame:
    history = pd.concat(
        pd.read_csv(journal.path(name) / "history.csv").assign(scheme=name)
        for name in TRAINING_RUNS
        if journal.has(name)
    )
    write_csv(history, journal.folder / "history.csv")
    accuracy = history[history["metric"] == "val_accuracy"].set_index("round")
    summary = accuracy.groupby("scheme", sort=False)["value"].agg(
        peak_accuracy="max", peak_round="idxmax", final_accuracy="last"
    )
    privacy = None
    if journal.has("audit"):
        privacy = pd.read_csv(journal.path("audit") / "privacy.csv", dtype={"patients": "Int64"})
        write_csv(privacy, journal.folder / "privacy.csv")
        summary["attack_precision"] = privacy[privacy["scope"] == "mean"].set_index("scheme")[
            "value"
        ]
    draw_figures(history, privacy, journal.folder)
    return summary.reset_index()
