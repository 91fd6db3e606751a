"""FedProx (Li et al. 2020): FedAvg, with each site pulled back towards the global model."""

from dataclasses import replace

from crossward.schemes.base import Stack, State
from crossward.schemes.fedavg import FEDAVG, averaged


def step(stack: Stack, state: State, round: int) -> State:
    return State([averaged(stack, state.members[0], round, pull=stack.plan.mu)])


FEDPROX = replace(FEDAVG, step=step)
