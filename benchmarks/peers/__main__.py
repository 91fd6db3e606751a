"""Runs the chosen cases, one contender at a time, and prints the tables."""

import argparse
import os
import platform
import re
import sys
import tempfile
from pathlib import Path

import torch

from benchmarks.peers.cases import PFL, Case, all_cases, with_data
from benchmarks.peers.contenders import PFL_PYTHON, Figures, cores, measure
from benchmarks.peers.processes import ROOT
from benchmarks.peers.tables import figures_table, ratios_table
from crossward.models.cnn import has_bfloat16


def chosen_cases(known: dict[str, Case], folder: Path) -> dict[str, Case]:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--only", action="append", help=f"any of {', '.join(known)}")
    parser.add_argument("--rounds", type=int, help="in place of each case's own")
    parser.add_argument("--fused-peers", action="store_true", help="give the peers fused Adam")
    options = parser.parse_args()
    names = ",".join(options.only or known).split(",")
    if unknown := [name for name in names if name not in known]:
        parser.error(f"no case is named {', '.join(unknown)}: choose from {', '.join(known)}")
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    cases = {
        name: known[name].changed(rounds=options.rounds, fused_peers=options.fused_peers)
        for name in names
    }
    for case in cases.values():
        if not (folder / case.work.data).is_file():
            parser.error(f"{folder} has no {case.work.data}: set CROSSWARD_TEST_DATA")
        if PFL in case.peers and not PFL_PYTHON.exists():
            parser.error("pfl's environment is missing: run `make bench`, which makes it")
    return cases


def run_case(name: str, case: Case) -> dict[str, Figures]:
    figures = {}
    for contender in (*case.targets, *case.peers):
        figures[contender] = measure(contender, case.work)
        print(f"{name}, {contender}: {figures[contender].whole:.1f} s", file=sys.stderr)
    return figures


def processor() -> str:
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.+)", listing.read_text())
    return named[1] if named else platform.processor() or platform.machine()


def main() -> None:
    folder = Path(os.environ.get("CROSSWARD_TEST_DATA", ROOT.parent / "shared" / "data")).resolve()
    bfloat16 = has_bfloat16(torch.device("cpu"))
    cases = chosen_cases(all_cases(bfloat16), folder)
    with tempfile.TemporaryDirectory() as scratch:
        cases = {name: with_data(case, folder, Path(scratch)) for name, case in cases.items()}
        results = {name: run_case(name, case) for name, case in cases.items()}
    print(
        f"{processor()}, {cores()} cores, {'with' if bfloat16 else 'without'} bfloat16; "
        f"PyTorch {torch.__version__}.",
        "\n".join(f"- `{name}`: {case.describe()}" for name, case in cases.items()),
        figures_table(cases, results),
        ratios_table(cases, results),
        sep="\n\n",
    )


if __name__ == "__main__":
    main()
