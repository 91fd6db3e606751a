"""FedAdam (Reddi et al. 2021): the coordinator treats the averaged change as Adam's gradient."""

from dataclasses import replace

import torch

from crossward.models.optimisers import fresh_state
from crossward.protocol.runs import by_run
from crossward.schemes.base import Stack, State
from crossward.schemes.fedavg import FEDAVG, averaged

_MOMENTUM, _MEMORY, _TAU = 0.9, 0.99, 1e-3


def step(stack: Stack, state: State, round: int) -> State:
    (weights,) = state.members
    moments = dict(state.optimiser or fresh_state(weights, stack.trainable))
    rate = stack.plan.server_rate or (0.05 if stack.plan.model == "linear" else 0.01)
    # Buffers, such as BatchNorm's variances, stay as plainly averaged: a step could cross zero.
    new = averaged(stack, weights, round)
    active = torch.from_numpy(stack.active(round))
    for name in stack.trainable:
        change = new[name] - weights[name]
        mean = moments[f"mean/{name}"] = change.lerp(moments[f"mean/{name}"], _MOMENTUM)
        square = moments[f"square/{name}"] = (change**2).lerp(moments[f"square/{name}"], _MEMORY)
        stride = rate * mean / (square.sqrt() + _TAU)
        new[name] = torch.where(by_run(active, stride), weights[name] + stride, weights[name])
    return State([new], moments)


FEDADAM = replace(FEDAVG, step=step)
