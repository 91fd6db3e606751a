"""Federated averaging (McMahan et al. 2017). Each site starts each round with a fresh optimiser."""

from crossward.schemes.base import Scheme, Stack, State
from crossward.schemes.observers import AVERAGED_EVERY_ROUND


def step(stack: Stack, state: State, round: int) -> State:
    (weights,) = state.members
    plan = stack.plan
    request = stack.request(round, weights, share=plan.weighting, absence=plan.site_dropout)
    return State([stack.average(request, weights)])


FEDAVG = Scheme(step, fresh_optimiser=True, observers=AVERAGED_EVERY_ROUND)
