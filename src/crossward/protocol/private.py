"""Requests and replies that exist only under differential privacy."""

from dataclasses import dataclass

import numpy as np

from crossward.arrays import Floats
from crossward.protocol.runs import Models
from crossward.protocol.sites import Request

MAGNITUDES = np.concatenate([[0], 2.0 ** np.arange(-16, 32)])
"""The edges of the bins of a number's size. They are the same for all data."""
EPSILON_STEPS = np.linspace(0, 1, 41)
"""Fractions of the budget at which the accountant's delta is reported."""


@dataclass(frozen=True)
class Sketch:
    """A number's noisy counts of patients."""

    zeros: float
    sizes: Floats
    """[negative and positive, magnitudes]."""
    noise: float
    """The standard deviation of each count."""


@dataclass(frozen=True)
class NoisyStatistics:
    patients: float
    sketches: dict[str, Sketch]
    """Of the numbers that are not 0/1 and have no range in the plan; the outcome may be one."""


@dataclass(frozen=True)
class NoisyResiduals:
    """Sums over each run's training patients, [runs, outputs]."""

    residuals: Floats
    curvatures: Floats
    variance: Floats
    """Of the noise in each sum, [runs]."""


@dataclass(frozen=True)
class Residuals(Request[NoisyResiduals]):
    name: str
    models: Models


@dataclass(frozen=True)
class Account:
    epsilon: float
    """Of the released model."""
    deltas: Floats
    """The largest of any run, at EPSILON_STEPS of the plan's epsilon."""


@dataclass(frozen=True)
class Spent(Request[Account]):
    name: str
