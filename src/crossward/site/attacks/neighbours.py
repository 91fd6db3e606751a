"""Takes a run's luck out of a patient's signal, using its signals on similar patients.

Two runs differ on a record mostly because of their other training patients and their random start.
That luck is shared with similar records, while the effect of training on the record itself is not.
So each signal is replaced by its leave-one-out residual under a Gaussian process over the records
of the same class (Rasmussen and Williams 2006, section 5.4.2). It uses nobody's membership.
"""

from collections.abc import Callable

import numpy as np

from crossward.arrays import Floats, Ints

_MOST_IN_A_GROUP = 512
_MOST_INPUTS = 4096
_NOISE = 0.3


class Neighbours:
    def __init__(self, classes: Ints, inputs_of: Callable[[Ints], Floats]) -> None:
        """`inputs_of` gives patients' records as numbers, with NaN for a missing one."""
        self._groups: list[tuple[Ints, Floats]] = []
        for label in np.unique(classes):
            alike = np.flatnonzero(classes == label)
            for group in np.array_split(alike, -(-len(alike) // _MOST_IN_A_GROUP)):
                self._groups.append((group, _residual_maker(inputs_of(group))))

    def residuals(self, signal: Floats) -> Floats:
        residuals = np.empty_like(signal)
        for group, maker in self._groups:
            residuals[:, group] = signal[:, group] @ maker
        return residuals


def _residual_maker(inputs: Floats) -> Floats:
    inputs = inputs.reshape(len(inputs), -1)
    inputs = inputs[:, :: -(-inputs.shape[1] // _MOST_INPUTS)].astype(np.float64)
    present = ~np.isnan(inputs)
    inputs = np.where(present, inputs, 0)
    indicator = ((inputs == 0) | (inputs == 1)).all(0)
    inputs = (inputs - inputs.sum(0) / np.maximum(present.sum(0), 1)) * present
    inputs /= np.where(indicator, 0.5, inputs.std(0) + 1e-12)
    similarity = inputs @ inputs.T
    similarity /= similarity.diagonal().mean() + 1e-12
    kernel = similarity + 0.3 * similarity**2 + 0.3
    precision = np.linalg.inv(kernel + _NOISE * np.eye(len(kernel)))
    return (precision / precision.diagonal()).astype(np.float32)
