"""Single weight transfer (Chang et al. 2018): one pass along the chain of sites."""

from crossward.schemes.base import Scheme, Stack, State
from crossward.schemes.cyclic import visit
from crossward.schemes.observers import HANDED_OVER_ONCE


def step(stack: Stack, state: State, position: int) -> State:
    for round in range(1, max(run.settings.rounds for run in stack.runs) + 1):
        state = visit(stack, state, position - 1, round, stack.plan.local_epochs)
    return state


TRANSFER = Scheme(
    step, sequential=True, single_pass=True, observers=HANDED_OVER_ONCE, leaves_once=True
)
