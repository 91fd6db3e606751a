"""Newton's method on summed gradients and Hessians: exactly the pooled fit (Wu et al. 2012)."""

import numpy as np
import torch

from crossward.arrays import ratio
from crossward.protocol.derive import Derive, as_weights
from crossward.schemes.base import Scheme, Stack, State
from crossward.schemes.observers import CURVATURE_SENT

_CONVERGED = 1e-11
# Keeps the Hessian invertible where columns are collinear or a run has no use for one.
_JITTER = 1e-11


def step(stack: Stack, state: State, round: int) -> State:
    runs, width = len(stack.runs), stack.scaling.centre.shape[1] + 1
    fresh = {
        "trial": np.zeros((runs, width)),
        "accepted": np.zeros((runs, width)),
        "objective": np.full(runs, np.inf),
        "open": np.ones(runs, dtype=bool),
    }
    trial, accepted, lowest, is_open = (
        state.optimiser[name].numpy().copy() if state.optimiser else fresh[name] for name in fresh
    )
    observation = stack.watch.observation(stack.runs, np.ones(runs, dtype=bool), round)
    sums = stack.sites.sum(Derive(stack.runs, stack.scaling, trial, is_open, observation))
    for n in np.flatnonzero(is_open):
        # The intercept is last, and is not penalised.
        penalty = np.r_[np.full(width - 1, stack.runs[n].settings.weight_decay), 0]
        loss, gradient, hessian = (
            ratio(part[n], sums.rows[n]) for part in (sums.loss, sums.gradient, sums.hessian)
        )
        objective = loss + penalty @ trial[n] ** 2 / 2
        if not objective <= lowest[n] + 1e-12:
            trial[n] = (trial[n] + accepted[n]) / 2
            continue
        gradient = gradient + penalty * trial[n]
        change = np.linalg.solve(hessian + np.diag(penalty + _JITTER), gradient)
        accepted[n], lowest[n], is_open[n] = trial[n], objective, gradient @ change > _CONVERGED
        trial[n] -= change
    memory = dict(
        zip(fresh, map(torch.from_numpy, (trial, accepted, lowest, is_open)), strict=True)
    )
    return State([as_weights(trial)], memory, converged=not is_open.any())


NEWTON = Scheme(step, optimisers=(), observers=CURVATURE_SENT)
