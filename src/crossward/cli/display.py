"""The progress bar, and the summary after it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from crossward.progress import Listener

if TYPE_CHECKING:
    from crossward.results import Results

_SECONDS_BETWEEN_LINES = 15


def show_results(results: "Results", out: Path) -> None:
    from crossward.report.terminal import summary

    Console().print(summary(results))
    print(f"\nReport: {out / 'report.html'}")


@contextmanager
def progress_bar() -> Iterator[Listener]:
    """A bar with the time left; or, in a log, a line now and then."""
    console = Console(stderr=True)
    started = last_line = time.monotonic()
    first: float | None = None
    columns = [BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("left")]
    with Progress(
        *columns,
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=4,
        speed_estimate_period=3600,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("reading the data", total=1)

        def listen(activity: str, done: float) -> None:
            nonlocal last_line, first
            # A resumed study starts part of the way along.
            first = done if first is None else first
            bar.update(task, description=activity, completed=done)
            now = time.monotonic()
            if (
                not console.is_terminal
                and done > first
                and now - last_line > _SECONDS_BETWEEN_LINES
            ):
                left = timedelta(seconds=round((now - started) * (1 - done) / (done - first)))
                console.print(f"{done:.0%}, about {left} left ({activity})", markup=False)
                last_line = now

        yield listen
