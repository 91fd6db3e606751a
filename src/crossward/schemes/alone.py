"""Each site trains by itself, with its own scaling and settings. Its models stay with it."""

from crossward.schemes.base import Scheme, Stack, State


def step(stack: Stack, state: State, round: int) -> State:
    start = state.members[0] if round == 1 else None
    stack.checked(stack.sites.sum(stack.request(round, start, keep=True, share=None)))
    return State([], kept=stack.name)


ALONE = Scheme(step, rows="own", sequential=True)
