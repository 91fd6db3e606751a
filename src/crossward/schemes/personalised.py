"""FedAvg, with each site keeping its own adaptation of the global model (after Li et al. 2021).

A site's model is the global one plus its own difference. A prior holds that difference near zero,
so a small site changes little but its intercept.
"""

from dataclasses import replace

from crossward.protocol.train import Adaptation
from crossward.schemes.base import Stack, State
from crossward.schemes.fedavg import FEDAVG, averaged

_LINEAR, _NETWORK = Adaptation(0.05, 100.0), Adaptation(0.005, 1000.0)


def step(stack: Stack, state: State, round: int) -> State:
    weights = averaged(stack, state.members[0], round)
    adaptation = _LINEAR if stack.plan.model == "linear" or stack.plan.frozen else _NETWORK
    request = stack.request(round, weights, keep=True, share=None, adaptation=adaptation)
    # The adapted model never leaves its site, so no observer sees it in training.
    stack.checked(stack.sites.sum(replace(request, observation=None)))
    return State([weights], kept=stack.name)


PERSONALISED = replace(FEDAVG, step=step, passes=2)
