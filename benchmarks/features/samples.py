"""Data of a chosen shape."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit


def table(path: Path, sizes: Sequence[int], features: int = 20) -> None:
    """One `site` for each of `sizes`, an outcome `y`, and a follow-up time `days`."""
    random, rows = np.random.default_rng(0), sum(sizes)
    x = random.normal(size=(rows, features)).round(3)
    risk = x[:, :10].sum(1) / 3
    frame = pd.DataFrame(x).add_prefix("x")
    frame["site"] = np.repeat([f"site {n}" for n in range(len(sizes))], sizes)
    frame["y"] = (random.random(rows) < expit(risk - 1)).astype(int)
    frame["days"] = np.ceil(random.exponential(300, rows))
    frame.to_csv(path, index=False)


def images(path: Path, count: int, side: int) -> None:
    random = np.random.default_rng(0)
    y = np.arange(count) % 2
    x = random.integers(200, size=(count, side, side, 3), dtype=np.uint8)
    x[y == 1, : side // 4] += 50
    cut = count * 4 // 5
    np.savez(path, x_train=x[:cut], y_train=y[:cut], x_test=x[cut:], y_test=y[cut:])


def repeated(path: Path, source: Path, copies: int, identifiers: Sequence[str]) -> None:
    """Each copy of the source is of new patients."""
    frame = pd.read_csv(source, dtype=str, keep_default_na=False)
    for copy in range(copies):
        own = frame.assign(**{name: frame[name] + str(copy) for name in identifiers})
        own.to_csv(path, index=False, header=copy == 0, mode="a")
