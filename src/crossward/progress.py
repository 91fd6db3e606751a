"""How a study tells its caller where it is."""

from collections.abc import Callable
from dataclasses import dataclass

Listener = Callable[[str, float], None]
"""Takes what is being done, and the finished fraction of the whole."""


def silent(activity: str, done: float) -> None:
    """The listener of a caller who wants no progress."""


@dataclass(frozen=True)
class Progress:
    """A stretch of the whole job."""

    listener: Listener = silent
    activity: str = ""
    start: float = 0.0
    length: float = 1.0

    def reach(self, fraction: float) -> None:
        self.listener(self.activity, self.start + fraction * self.length)

    def divide(self, costs: dict[str, float]) -> dict[str, "Progress"]:
        """Named stretches, in order, each as long as its share of the cost."""
        parts, start = {}, self.start
        for name, cost in costs.items():
            length = self.length * cost / sum(costs.values())
            activity = f"{self.activity}: {name}" if self.activity else name
            parts[name] = Progress(self.listener, activity, start, length)
            start += length
        return parts
