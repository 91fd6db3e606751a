"""Sites train apart from one starting point, and their parameters are averaged once.

The average is taken after every round, but no site ever continues from it.
"""

from crossward.schemes.base import Scheme, Stack, State, mean_or


def step(stack: Stack, state: State, round: int) -> State:
    (previous,) = state.members
    start = previous if round == 1 else None
    request = stack.request(round, start, keep=stack.name, share=stack.plan.weighting)
    update = stack.checked(stack.sites.sum(request))
    return State([mean_or(update.weights, update.share, previous)])


AVERAGE = Scheme(step)
