"""What every contender is asked to do, and what each of its processes hands back."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

OUTCOME, EVENT, SITE = "FDEAD", "Y", "COUNTRY"
IMAGE_SITES = 3
HIDDEN = 64
BATCH_SIZE = 32
DELTA, CLIP = 1e-5, 1.0


class Message:
    """A dataclass that passes between processes as a JSON file."""

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_text()))


@dataclass(frozen=True)
class Work(Message):
    """FedAvg, with one local epoch and a fresh Adam at each site in each round."""

    data: str
    model: str
    rounds: int
    learning_rate: float
    weight_decay: float
    folds: int
    audit_runs: int
    seeds: int = 1
    """Repeats of a study that has a single run, so that a peer has one for each process."""
    epsilon: float | None = None
    fused_peers: bool = False
    """Whether the peers use PyTorch's fused Adam, which is not its default."""

    @property
    def images(self) -> bool:
        return self.model == "cnn"

    @property
    def runs(self) -> int:
        return self.seeds if self.images else self.folds + 1 + self.audit_runs


@dataclass(frozen=True)
class Receipt(Message):
    seconds: dict[str, float]
    """By phase of `clock.Clock`."""
    qualities: list[float]
    """Held-out AUCs or accuracies, which are averaged."""
