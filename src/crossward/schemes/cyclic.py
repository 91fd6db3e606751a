"""Cyclic weight transfer (Chang et al. 2018): the model and its optimiser go from site to site."""

from crossward.models.optimisers import fresh_state
from crossward.schemes.base import Scheme, Stack, State, mean_or
from crossward.schemes.observers import PASSED_ROUND


def visit(stack: Stack, state: State, site: int, round: int, epochs: int) -> State:
    (weights,) = state.members
    optimiser = state.optimiser or fresh_state(weights, stack.trainable)
    request = stack.request(round, weights, optimiser=optimiser, epochs=epochs)
    update = stack.checked(stack.sites.ask(site, request))
    return State(
        [mean_or(update.weights, update.share, weights)],
        mean_or(update.optimiser, update.share, optimiser),
    )


def step(stack: Stack, state: State, round: int) -> State:
    sites, epochs = len(stack.sites.names), stack.plan.local_epochs
    if stack.plan.cyclic_round == "epoch":
        return visit(stack, state, (round - 1) // epochs % sites, round, 1)
    for site in range(sites):
        state = visit(stack, state, site, round, epochs)
    return state


CYCLIC = Scheme(step, sequential=True, observers=PASSED_ROUND)
