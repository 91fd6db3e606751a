"""SCAFFOLD (Karimireddy et al. 2020, option II): control variates cancel each site's drift."""

import torch

from crossward.schemes.base import Scheme, Stack, State, mean_or
from crossward.schemes.observers import AVERAGED_EVERY_ROUND


def step(stack: Stack, state: State, round: int) -> State:
    (weights,) = state.members
    control = state.optimiser or {name: torch.zeros_like(weights[name]) for name in stack.trainable}
    request = stack.request(round, weights, share=stack.plan.weighting, control=control)
    update = stack.exchange(request, weights)
    return State(
        [mean_or(update.weights, update.share, weights)],
        mean_or(update.optimiser, update.share, control),
    )


# A control variate is a mean gradient, which only plain SGD's steps give back.
SCAFFOLD = Scheme(step, optimisers=("sgd",), observers=AVERAGED_EVERY_ROUND)
