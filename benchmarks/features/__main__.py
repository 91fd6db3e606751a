"""Times whole commands, one at a time, and prints a row as each case ends."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.features.cases import Case, groups
from benchmarks.peers.processes import ROOT, environment, run_together
from crossward.plan import flag

_COLUMNS = [
    "Case",
    "Command, s",
    "Ratio",
    "CPU, s",
    "Ratio",
    "Peak MB",
    "Ratio",
    "`predict`, s",
    "Python, s",
]


class Figures(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float


def timed(folder: Path, *arguments: str | Path) -> Figures:
    before = os.times()
    seconds, held = run_together(
        [[sys.executable, "-m", *arguments]], environment(None), folder / "log"
    )
    after = os.times()
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    return Figures(seconds, cpu, held / 1e6)


def measure(
    case: Case, changes: dict[str, str], python: bool, folder: Path
) -> tuple[Figures, list[str]]:
    data, out = folder / f"data{case.suffix}", folder / "out"
    case.write(data)
    settings = {name: value for name, value in case.settings.items() if value is not None}
    settings |= changes
    flags = [f"{flag(name)}={value}" for name, value in settings.items()]
    study = timed(folder, "crossward", "study", data, *flags, "--out", out)
    others = ["", ""]
    if (model := out / "models" / "fedavg").exists():
        predict = timed(folder, "crossward", "predict", model, data, "--out", folder / "new.csv")
        others[0] = f"{predict.seconds:.1f}"
    if python:
        timed(folder, "benchmarks.features.in_python", data, json.dumps(settings))
        others[1] = f"{float((folder / 'log').read_text().split()[-1]):.1f}"
    return study, others


def main() -> None:
    known = groups(
        Path(os.environ.get("CROSSWARD_TEST_DATA", ROOT.parent / "shared" / "data")).resolve()
    )
    parser = argparse.ArgumentParser("python -m benchmarks.features", description=__doc__)
    quick = [name for name in known if name not in ("diabetes", "million")]
    parser.add_argument("groups", nargs="*", default=quick, help=f"any of {', '.join(known)}")
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="a setting for every case"
    )
    parser.add_argument("--python", action="store_true", help="time the Python API too")
    options = parser.parse_args()
    cases = {name: case for group in options.groups for name, case in known[group].items()}
    print("|", " | ".join(_COLUMNS), "|\n" + "|---" * len(_COLUMNS) + "|")
    changes = {"device": "cpu"} | dict(own.split("=", 1) for own in options.set)
    results: dict[str, Figures] = {}
    for name, case in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            results[name], others = measure(case, changes, options.python, Path(folder))
        cells = [name]
        for n, (value, digits) in enumerate(zip(results[name], (1, 1, 0), strict=True)):
            ratio = f"{value / results[case.against][n]:.1f}" if case.against else ""
            cells += [f"{value:,.{digits}f}", ratio]
        print("|", " | ".join(cells + others), "|", flush=True)


if __name__ == "__main__":
    main()
