"""The settings that tuning chooses between. Every scheme gets the same grid for its size."""

import math

from crossward.plan import Plan
from crossward.protocol.runs import Settings

# Weight decay is a prior's precision divided by the rows, so it fades as evidence grows.
_PRIOR_PRECISIONS = (10.0, 1.0, 100.0)
_RATE_FACTORS = (1.0, 0.3)


def candidates(plan: Plan, most_rounds: int, rows: float, rows_in_turn: float) -> list[Settings]:
    """The default first. `rows_in_turn` are those that one optimiser steps through in an epoch."""
    # Few steps need long strides to arrive; many steps need short ones to settle.
    steps = max(rows_in_turn / plan.batch_size, 1.0)
    rate = (0.1 if plan.model == "linear" else 0.02) / math.sqrt(steps)
    rates = [_two_digits(rate * factor) for factor in _RATE_FACTORS]
    decays = [_two_digits(precision / max(rows, 1)) for precision in _PRIOR_PRECISIONS]
    return [
        Settings(learning_rate, weight_decay, plan.rounds or most_rounds)
        for learning_rate in (rates if plan.learning_rate is None else [plan.learning_rate])
        for weight_decay in (decays if plan.weight_decay is None else [plan.weight_decay])
    ]


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")
