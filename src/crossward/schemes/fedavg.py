"""Federated averaging (McMahan et al. 2017). Each site starts each round with a fresh optimiser."""

from crossward.protocol.runs import Weights
from crossward.schemes.base import Scheme, Stack, State, mean_or
from crossward.schemes.observers import AVERAGED_EVERY_ROUND


def averaged(stack: Stack, weights: Weights, round: int, pull: float = 0.0) -> Weights:
    plan = stack.plan
    request = stack.request(
        round, weights, share=plan.weighting, absence=plan.site_dropout, pull=pull
    )
    update = stack.exchange(request, weights)
    return mean_or(update.weights, update.share, weights)


def step(stack: Stack, state: State, round: int) -> State:
    return State([averaged(stack, state.members[0], round)])


FEDAVG = Scheme(step, fresh_optimiser=True, observers=AVERAGED_EVERY_ROUND)
