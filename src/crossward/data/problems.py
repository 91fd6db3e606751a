"""Gathers refusals, so that the user hears of every problem at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from crossward.errors import Refusal, refuse_if_any
from crossward.memory import refused_if_memory_ends


@contextmanager
def failures_refused() -> Iterator[None]:
    """Around any reading of data: what the machine will not allow becomes a refusal."""
    try:
        with refused_if_memory_ends("Reading the data", "Use fewer rows, columns or images."):
            yield
    except OSError as error:
        raise Refusal(f"The data cannot be read: {error}. Check the name and its access.") from None


class Problems:
    def __init__(self) -> None:
        self._found: list[str] = []

    def add(self, problem: str) -> None:
        self._found.append(problem)

    @contextmanager
    def gathered(self) -> Iterator[None]:
        """A refusal inside the block ends the block and is kept for later."""
        try:
            yield
        except Refusal as refusal:
            self._found += refusal.problems

    def refuse_if_any(self) -> None:
        refuse_if_any(list(dict.fromkeys(self._found)))
