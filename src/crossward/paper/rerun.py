"""`crossward paper`: trains the runs that are not yet done, then gathers tables and figures."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from crossward.errors import refuse_if_any
from crossward.folder import write_csv
from crossward.models.saved import SavedModel
from crossward.paper import protocol
from crossward.paper.cifar import Cifar, load_cifar
from crossward.paper.claims import load_table, try_claims
from crossward.paper.figures import draw_figures
from crossward.paper.journal import Journal
from crossward.paper.membership import attack
from crossward.paper.protocol import ATTACKED, SHADOW_PLAN, STRONG_AUDITS, TRAINING_RUNS
from crossward.plan import Plan
from crossward.progress import Listener, Progress, silent
from crossward.simulation import simulate
from crossward.storage.claim import claimed

PLANS = TRAINING_RUNS | STRONG_AUDITS
RUNS = (*PLANS, "audit", "claims")


def rerun_paper(
    out: Path,
    data: Path | Cifar | None = None,
    only: Sequence[str] = (),
    rounds: int | None = None,
    seed: int = 0,
    table: Path | None = None,
    progress: Listener = silent,
) -> pd.DataFrame:
    """Returns each finished run's peak and final accuracy, and its mean attack precision."""
    problems = [
        f"--only: '{n}' is not a run. Choose from {', '.join(RUNS)}." for n in only if n not in RUNS
    ]
    if "claims" in only and table is None:
        problems.append("The run `claims` needs the Location data: give it with --table.")
    refuse_if_any(problems)
    Plan.of(rounds=rounds, seed=seed)
    wanted = list(only or [*TRAINING_RUNS, "audit", *["claims"] * bool(table)])
    location = load_table(table) if table and "claims" in wanted else None
    cifar = data if isinstance(data, Cifar) else load_cifar(data)
    with claimed(out) as claim:
        journal = Journal(claim, {"data": cifar.digest(), "rounds": rounds, "seed": seed})
        plans = _still_to_train(journal, wanted, rounds, seed)
        costs = {name: _epochs(plan) for name, plan in plans.items()}
        stretches = Progress(progress).divide(costs | ({} if location is None else {"claims": 12}))
        for name, plan in plans.items():
            cohort = protocol.shadow_cohort if name == "shadows" else protocol.study_cohort
            journal.record(name, simulate(cohort(cifar, plan), stretches[name]).save)
        if "audit" in wanted and not journal.has("audit"):
            targets = {name: _model(journal, name) for name in ATTACKED}
            privacy = attack(cifar, _model(journal, "shadows"), targets, seed)
            journal.record("audit", lambda folder: write_csv(privacy, folder / "privacy.csv"))
        if location is not None:
            write_csv(try_claims(location, rounds, seed, stretches["claims"]), out / "claims.csv")
        return _gather(journal)


def _still_to_train(
    journal: Journal, wanted: list[str], rounds: int | None, seed: int
) -> dict[str, Plan]:
    plans = {name: PLANS[name] for name in wanted if name in PLANS}
    if "audit" in wanted:
        plans |= {name: PLANS[name] for name in ATTACKED} | {"shadows": SHADOW_PLAN}
    return {
        name: plan.changed(seed=seed, rounds=min(filter(None, (plan.rounds, rounds))))
        for name, plan in plans.items()
        if not journal.has(name)
    }


def _epochs(plan: Plan) -> float:
    assert plan.rounds
    repeats = 1 + (plan.audit_runs or 0) / 2
    return repeats * plan.rounds * (0.5 if plan.cyclic_round == "epoch" else plan.local_epochs)


def _model(journal: Journal, run: str) -> SavedModel:
    return SavedModel.load(next((journal.path(run) / "models").iterdir()))


def _joined(journal: Journal, runs: Iterable[str], name: str) -> pd.DataFrame | None:
    """The finished runs' tables, under the runs' names."""
    tables = [journal.table(run, name).assign(scheme=run) for run in runs if journal.has(run)]
    return pd.concat(tables) if tables else None


def _gather(journal: Journal) -> pd.DataFrame:
    if (strong := _joined(journal, STRONG_AUDITS, "privacy.csv")) is not None:
        write_csv(strong[strong["scope"] == "overall"], journal.folder / "strong_audit.csv")
    if (history := _joined(journal, TRAINING_RUNS, "history.csv")) is None:
        return pd.DataFrame()
    write_csv(history, journal.folder / "history.csv")
    accuracy = history[history["metric"] == "val_accuracy"].set_index("round")
    summary = accuracy.groupby("scheme", sort=False)["value"].agg(
        peak_accuracy="max", peak_round="idxmax", final_accuracy="last"
    )
    privacy = None
    if journal.has("audit"):
        privacy = journal.table("audit", "privacy.csv")
        write_csv(privacy, journal.folder / "privacy.csv")
        summary["attack_precision"] = privacy[privacy["scope"] == "mean"].set_index("scheme")[
            "value"
        ]
    draw_figures(history, privacy, journal.folder)
    return summary.reset_index()
