"""Sites train apart, and their predicted probabilities are averaged."""

from dataclasses import replace

import numpy as np

from crossward.arrays import ratio
from crossward.protocol.runs import take
from crossward.protocol.train import Update
from crossward.schemes.base import Scheme, Stack, State, mean_or
from crossward.schemes.observers import HANDED_OVER_ONCE


def step(stack: Stack, state: State, round: int) -> State:
    runs, sites = len(stack.runs), len(stack.sites.names)
    # One copy of every run for each site, so that the sum holds each site's own model.
    copies = np.tile(np.arange(runs), sites)
    request = stack.request(
        round,
        take(state.members[0], copies) if round == 1 else None,
        runs=[
            replace(run, subset=replace(run.subset, site=site))
            for site in range(sites)
            for run in stack.runs
        ],
        scaling=stack.scaling.take(copies),
        active=stack.active(round)[copies],
        keep=True,
        share=stack.plan.weighting,
    )
    update = stack.sites.sum(request)
    sizes = update.share.reshape(sites, runs)
    failed = update.failed.reshape(sites, runs, sites).sum(0)
    moved = stack.checked(Update({}, {}, sizes.sum(0), failed)).share > 0
    previous = state.members * sites if round == 1 else state.members
    members = [
        mean_or(take(update.weights, site * runs + np.arange(runs)), sizes[site] * moved, member)
        for site, member in enumerate(previous)
    ]
    before = 1 / sites if state.shares is None else state.shares
    return State(members, shares=np.where(moved[:, None], ratio(sizes, sizes.sum(0)).T, before))


ENSEMBLE = Scheme(step, observers=HANDED_OVER_ONCE, leaves_once=True)
