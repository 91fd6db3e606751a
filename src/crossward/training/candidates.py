"""The settings that tuning chooses between. Every scheme gets six, sized to its rows."""

import math

from crossward.protocol.runs import Settings
from crossward.training.course import Course

# Weight decay is a prior's precision divided by the rows, so it fades as evidence grows.
_PRIOR_PRECISIONS = (10.0, 1.0, 100.0)
_SECOND_RATE = 0.3
# A fresh Adam's first steps follow only the gradient's sign, and an average of signs is biased.
_FEWEST_STEPS_FOR_FRESH_ADAM = 8


def candidates(course: Course, most_rounds: int, rows: float) -> list[Settings]:
    """The default first. Under differential privacy it is the only one."""
    plan, scheme = course.plan, course.scheme
    rows_in_turn = rows if scheme.sequential else rows / len(course.sites.names)
    steps = max(rows_in_turn / plan.batch_size, 1.0)
    optimisers = (plan.optimiser,) if plan.optimiser in scheme.optimisers else scheme.optimisers
    if not optimisers:
        strides = [("newton", math.nan)]
    elif plan.learning_rate is not None:
        strides = [(optimisers[0], plan.learning_rate)]
    elif len(optimisers) > 1 and scheme.fresh_optimiser:
        few = steps * plan.local_epochs < _FEWEST_STEPS_FOR_FRESH_ADAM
        strides = [(name, _rate(course, name, steps)) for name in optimisers[:: -1 if few else 1]]
    else:
        rate = _rate(course, optimisers[0], steps)
        strides = [(optimisers[0], rate), (optimisers[0], _two_digits(rate * _SECOND_RATE))]
    decays = [_two_digits(precision / max(rows, 1)) for precision in _PRIOR_PRECISIONS]
    grid = [
        Settings(learning_rate, weight_decay, most_rounds, optimiser)
        for optimiser, learning_rate in strides
        for weight_decay in (decays if plan.weight_decay is None else [plan.weight_decay])
    ]
    return grid[:1] if plan.epsilon else grid


def _rate(course: Course, optimiser: str, steps: float) -> float:
    """Few steps need long strides to arrive; many steps need short ones to settle."""
    linear = course.plan.model == "linear"
    if optimiser == "adam":
        return _two_digits((0.1 if linear else 0.02) / math.sqrt(steps))
    # SGD's longest stable stride falls with the features, and squared error curves most.
    features = len(course.schema.features) or math.prod(course.schema.input_shape)
    stride = min(1.0, 3 / math.sqrt(features)) / (4 if course.schema.task == "regression" else 1)
    return _two_digits(stride / math.sqrt(steps))


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")
