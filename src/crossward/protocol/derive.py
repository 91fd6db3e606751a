"""Requests for the derivatives of a linear model's loss."""

from dataclasses import dataclass

import torch

from crossward.arrays import Bools, Floats
from crossward.protocol.runs import Run, Scaling, Weights
from crossward.protocol.sites import Request
from crossward.protocol.train import Observation


@dataclass(frozen=True)
class Derivatives:
    """Sums over each run's training rows, with a leading run axis."""

    rows: Floats
    loss: Floats
    gradient: Floats
    hessian: Floats


@dataclass(frozen=True)
class Derive(Request[Derivatives]):
    runs: list[Run]
    scaling: Scaling
    coefficients: Floats
    """[runs, inputs and then the intercept]."""
    active: Bools
    observation: Observation | None = None


@dataclass(frozen=True)
class Diagnostics:
    patients: int
    outer: Floats
    """The sum of the outer products of the patients' gradients."""
    events: int
    trend: Floats
    """Survival: the Schoenfeld residuals, times their event's centred place in the site's order."""
    trend_squares: float


@dataclass(frozen=True)
class Diagnose(Request[Diagnostics]):
    """Of a stack of one."""

    fit: Derive


def as_weights(coefficients: Floats) -> Weights:
    values = torch.from_numpy(coefficients).float()
    return {"0.weight": values[:, None, :-1].contiguous(), "0.bias": values[:, -1:].contiguous()}
