"""One process of a peer, which trains its share of the runs under the clock."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks.peers.clock import Clock
from benchmarks.peers.work import Receipt, Work


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["pfl", "loop", "opacus"])
    parser.add_argument("--process", type=int, default=0)
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("work", type=Path)
    parser.add_argument("receipt", type=Path)
    options = parser.parse_args()
    clock = Clock()
    clock.watch_imports()

    # Imported late, so that the clock sees it.
    from benchmarks.peers.peer_study import train_share

    train = import_module(f"benchmarks.peers.with_{options.peer}").train
    work = Work.read(options.work)
    qualities = train_share(work, train, clock, options.process, options.processes)
    Receipt(clock.seconds, qualities).write(options.receipt)


if __name__ == "__main__":
    main()
