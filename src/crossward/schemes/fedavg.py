"""Federated averaging (McMahan et al. 2017). Each site starts each round with a fresh Adam."""

from crossward.schemes.base import Scheme, Stack, State, mean_or


def step(stack: Stack, state: State, round: int) -> State:
    (weights,) = state.members
    plan = stack.plan
    request = stack.request(round, weights, share=plan.weighting, absence=plan.site_dropout)
    update = stack.checked(stack.sites.sum(request))
    return State([mean_or(update.weights, update.share, weights)])


FEDAVG = Scheme(step)
