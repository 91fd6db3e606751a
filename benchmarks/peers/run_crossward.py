"""One process of Crossward: `crossward study`, report included, under the clock."""

import argparse
import csv
import sys
from pathlib import Path
from types import ModuleType

from benchmarks.peers import work as shared
from benchmarks.peers.clock import Clock
from benchmarks.peers.work import Receipt, Work

# All that the benchmark knows of Crossward's insides. The curves and the audit's observations
# happen within the rounds, but are not training.
TIMED = [
    ("crossward.training.course", "Course", "finish", "training"),
    ("crossward.training.curves", "Curves", "measure", "evaluation"),
    ("crossward.site.auditing", "Auditing", "observe", "evaluation"),
]
BFLOAT16_SWITCH = ("crossward.models.cnn", "has_bfloat16")


class Probes:
    """Fitted as each module loads, so that Crossward imports in its own order."""

    def __init__(self, clock: Clock, float32: bool) -> None:
        self._clock = clock
        self._methods = list(TIMED)
        self._switches = [BFLOAT16_SWITCH] if float32 else []

    def fit(self, module: ModuleType) -> None:
        name = getattr(module, "__name__", None)
        # A circular import hands a module over before its body has run.
        for probe in [p for p in self._methods if p[0] == name and hasattr(module, p[1])]:
            _, class_name, method, phase = probe
            owner = getattr(module, class_name)
            setattr(owner, method, self._clock.phase(phase)(getattr(owner, method)))
            self._methods.remove(probe)
        for switch in [s for s in self._switches if s[0] == name and hasattr(module, s[1])]:
            setattr(module, switch[1], lambda *_: False)
            self._switches.remove(switch)

    def check(self) -> None:
        if unfitted := [*self._methods, *self._switches]:
            sys.exit(f"Crossward never loaded {unfitted}. Correct the names in {__file__}.")


def command_line(work: Work, seed: int, out: Path) -> list[str]:
    options = {
        "schemes": "fedavg",
        "model": work.model,
        "rounds": work.rounds,
        "batch-size": shared.BATCH_SIZE,
        "optimiser": "adam",
        "learning-rate": work.learning_rate,
        "weight-decay": work.weight_decay,
        "folds": work.folds,
        "audit-runs": work.audit_runs,
        "device": "cpu",
        "seed": seed,
        "out": out,
    }
    if work.images:
        options["sites"] = shared.IMAGE_SITES
    else:
        options |= {"outcome": shared.OUTCOME, "site": shared.SITE, "hidden": shared.HIDDEN}
    if work.epsilon:
        options |= {"epsilon": work.epsilon, "delta": shared.DELTA, "clip": shared.CLIP}
    flags = [f"--{name}={value}" for name, value in options.items()]
    # The paper only divides pixels by 255.
    return ["crossward", "study", work.data, *flags, *["--no-standardise"] * work.images]


def study(work: Work, seed: int, out: Path) -> float:
    """Returns the held-out quality, as the results folder gives it."""
    from crossward.cli.main import main as command

    sys.argv = command_line(work, seed, out)
    try:
        command()
    except SystemExit as stop:
        if stop.code:
            raise
    wanted = ("mean", "accuracy" if work.images else "auc")
    with (out / "utility.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file)
        return next(float(row["value"]) for row in rows if (row["scope"], row["metric"]) == wanted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--float32", action="store_true", help="hide any bfloat16 hardware")
    parser.add_argument("work", type=Path)
    parser.add_argument("receipt", type=Path)
    options = parser.parse_args()
    work, clock = Work.read(options.work), Clock()
    probes = Probes(clock, options.float32)
    clock.watch_imports(probes.fit)
    folder = options.receipt.parent
    clock.watch_forks(folder)
    qualities = [study(work, seed, folder / f"seed-{seed}") for seed in range(work.seeds)]
    probes.check()
    Receipt(clock.with_slowest_fork(folder), qualities).write(options.receipt)


if __name__ == "__main__":
    main()
