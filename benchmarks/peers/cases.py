"""The cases: their work, who contends, and the targets."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from benchmarks.peers.work import BATCH_SIZE, IMAGE_SITES, Work

CROSSWARD, CROSSWARD_FLOAT32 = "Crossward", "Crossward, float32"
PFL, LOOP, OPACUS = "pfl", "PyTorch loop", "Opacus"
WHOLE, TRAINING, WITH_EVALUATION = "whole process", "training", "training and evaluation"

_PAPER_TRAINING_IMAGES = 15_000


@dataclass(frozen=True)
class Case:
    work: Work
    peers: tuple[str, ...]
    """Targets are set against the first."""
    targets: dict[str, dict[str, float]]
    """For each way of running Crossward, the speed-up wanted in each measure."""
    full_rounds: int = 30
    """Those of the study that the case stands for."""
    measures: tuple[str, ...] = (WHOLE, TRAINING)
    all_else_under_training: bool = False

    def changed(self, **settings: object) -> Self:
        given = {name: value for name, value in settings.items() if value is not None}
        return replace(self, work=replace(self.work, **given))

    def describe(self) -> str:
        work = self.work
        runs = f"{work.folds} folds, the final model and {work.audit_runs} audit runs"
        if work.images:
            runs = f"{IMAGE_SITES} sites, {work.seeds} seeds, evaluated after each round"
        rounds = f"rounds: {work.rounds}"
        if work.rounds != self.full_rounds:
            rounds += f" on every side, where the full study has {self.full_rounds}"
        privacy = f", epsilon {work.epsilon:g}" if work.epsilon else ""
        fused = " The peers use fused Adam." * work.fused_peers
        return (
            f"{Path(work.data).name}, FedAvg, {work.model}{privacy}, {runs}; batch {BATCH_SIZE}, "
            f"Adam at {work.learning_rate}, weight decay {work.weight_decay}; {rounds}.{fused}"
        )


def all_cases(bfloat16: bool) -> dict[str, Case]:
    mlp = Work("stroke.csv", "mlp", 30, 0.001, 0.001, folds=5, audit_runs=64)
    cnn = Work("cifar10.npz", "cnn", 2, 0.001, 0.0, folds=1, audit_runs=0, seeds=2)
    cnn_targets = {CROSSWARD: {WITH_EVALUATION: 2.5}} if bfloat16 else {}
    return {
        "mlp": Case(
            mlp, (PFL, LOOP), {CROSSWARD: {WHOLE: 10, TRAINING: 20}}, all_else_under_training=True
        ),
        "linear": Case(
            replace(mlp, model="linear", learning_rate=0.01),
            (PFL, LOOP),
            {CROSSWARD: {TRAINING: 40}},
        ),
        "cnn": Case(
            cnn,
            (PFL, LOOP),
            cnn_targets | {CROSSWARD_FLOAT32: {WITH_EVALUATION: 1.6}},
            full_rounds=36,
            measures=(WHOLE, TRAINING, WITH_EVALUATION),
        ),
        "dp": Case(
            replace(mlp, learning_rate=0.003, epsilon=3.0),
            (OPACUS,),
            {CROSSWARD: {WHOLE: 10, TRAINING: 10}},
        ),
    }


def with_data(case: Case, folder: Path, scratch: Path) -> Case:
    """Points the case at its file. The paper trains on only the first of the images."""
    source = folder / case.work.data
    if not case.work.images:
        return case.changed(data=str(source))
    cut = scratch / f"{source.stem}-first-{_PAPER_TRAINING_IMAGES}.npz"
    with np.load(source) as file:
        training = {name: file[name][:_PAPER_TRAINING_IMAGES] for name in ("x_train", "y_train")}
        np.savez(cut, **training, x_test=file["x_test"], y_test=file["y_test"])
    return case.changed(data=str(cut))
