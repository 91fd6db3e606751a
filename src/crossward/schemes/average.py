"""Sites train apart from one starting point, and their parameters are averaged once.

The average is taken after every round, but no site ever continues from it.
"""

from crossward.schemes.base import Scheme, Stack, State, mean_or
from crossward.schemes.observers import AVERAGED_ONCE


def step(stack: Stack, state: State, round: int) -> State:
    (previous,) = state.members
    start = previous if round == 1 else None
    request = stack.request(round, start, keep=True, share=stack.plan.weighting)
    update = stack.exchange(request, previous)
    return State([mean_or(update.weights, update.share, previous)])


AVERAGE = Scheme(step, observers=AVERAGED_ONCE, leaves_once=True)
