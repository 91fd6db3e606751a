"""Starts a contender on every core, and gathers what its processes hand back."""

import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.peers import cases
from benchmarks.peers.processes import ROOT, environment, run_together
from benchmarks.peers.work import Receipt, Work

PFL_PYTHON = ROOT / ".venv-pfl" / "bin" / "python"
_PEERS = {
    cases.PFL: (PFL_PYTHON, "pfl"),
    cases.LOOP: (sys.executable, "loop"),
    cases.OPACUS: (sys.executable, "opacus"),
}


@dataclass(frozen=True)
class Figures:
    whole: float
    imports: float
    training: float
    evaluation: float
    memory: int
    quality: float

    @property
    def all_else(self) -> float:
        """Evaluation included, and the interpreter's start and exit."""
        return self.whole - self.imports - self.training

    def seconds(self, measure: str) -> float:
        return {
            cases.WHOLE: self.whole,
            cases.TRAINING: self.training,
            cases.WITH_EVALUATION: self.training + self.evaluation,
        }[measure]


def cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()


def measure(contender: str, work: Work) -> Figures:
    commands, threads = _commands(contender, work)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        work.write(folder / "work.json")
        paths = [folder / f"receipt-{n}.json" for n in range(len(commands))]
        lines = [[*c, folder / "work.json", path] for c, path in zip(commands, paths, strict=True)]
        whole, memory = run_together(lines, environment(threads), folder / "log.txt")
        receipts = [Receipt.read(path) for path in paths]
    # The processes run side by side, so the slowest sets the time.
    slowest = max((r.seconds for r in receipts), key=lambda seconds: sum(seconds.values()))
    quality = statistics.fmean(value for receipt in receipts for value in receipt.qualities)
    phases = (slowest[phase] for phase in ("imports", "training", "evaluation"))
    return Figures(whole, *phases, memory, quality)


def _commands(contender: str, work: Work) -> tuple[list[list[str | Path]], int | None]:
    """One command a process, and the threads that each may use."""
    if contender not in _PEERS:
        flags = ["--float32"] * (contender == cases.CROSSWARD_FLOAT32)
        return [[sys.executable, "-m", "benchmarks.peers.run_crossward", *flags]], None
    # Runs are independent, so a process for each core beats threads within a run.
    processes = min(cores(), work.runs)
    python, peer = _PEERS[contender]
    command = [python, "-m", "benchmarks.peers.run_peer", peer, f"--processes={processes}"]
    return [[*command, f"--process={n}"] for n in range(processes)], cores() // processes
