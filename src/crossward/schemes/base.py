"""What a scheme is: a step from one round's state to the next, for a stack of runs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import torch

from crossward.arrays import Bools, Floats
from crossward.plan import Plan
from crossward.protocol.audit import Observe, Observers
from crossward.protocol.runs import Models, Run, Scaling, Weights, by_run
from crossward.protocol.sites import Sites
from crossward.protocol.train import Observation, Train, Update
from crossward.schemes.observers import OUTSIDER
from crossward.schemes.watching import Watch


@dataclass(frozen=True)
class State:
    members: list[Weights]
    """The global model; in an ensemble, each site's."""
    optimiser: Weights | None = None
    shares: Floats | None = None
    kept: str | None = None
    converged: bool = False


@dataclass
class Stack:
    """The runs that a scheme advances together, and its way to the sites."""

    name: str
    sites: Sites
    plan: Plan
    trainable: list[str]
    runs: list[Run]
    scaling: Scaling
    watch: Watch = field(default_factory=lambda: Watch(OUTSIDER, False, ()))
    passes: int = 1
    steps_taken: int = 0
    failures: dict[int, list[int]] = field(default_factory=dict)
    """The runs that stopped at their last good model, each with the sites where it failed."""

    def active(self, round: int) -> Bools:
        runs = enumerate(self.runs)
        return np.array([round <= r.settings.rounds and n not in self.failures for n, r in runs])

    def request(self, round: int, weights: Weights | None, **details: Any) -> Train:
        plan = self.plan
        work = (plan.local_epochs, plan.batch_size, self.passes)
        request = Train(
            self.name, self.runs, self.scaling, self.active(round), round, *work, weights
        )
        request = replace(request, **details)
        observation = self.watch.observation(request.runs, request.active, round)
        return replace(request, observation=observation)

    def exchange(self, request: Train, previous: Weights) -> Update:
        """Has every site train, and gives the sum of their updates."""
        update = self.checked(self.sites.sum(request))
        if request.observation:
            self._show_insiders(update, request.observation, previous)
        return update

    def _show_insiders(self, update: Update, observation: Observation, previous: Weights) -> None:
        """An insider takes its own part out of the mean. Its own patients are not scored."""
        targets = set(range(len(self.sites.names)))
        for insider in observation.insiders:
            part = update.parts[insider]
            rest = {name: total - part.weights[name] for name, total in update.weights.items()}
            others = self.models(State([mean_or(rest, update.share - part.share, previous)]))
            self.sites.sum(Observe(others, observation.phases, tuple(targets - {insider})))
            targets = {insider}

    def checked(self, update: Update) -> Update:
        """Notes the failures, and takes the whole round back from a run that had one."""
        failed = update.failed.any(1)
        for run in np.flatnonzero(failed).tolist():
            self.failures[run] = np.flatnonzero(update.failed[run]).tolist()
        return replace(update, share=np.where(failed, 0.0, update.share))

    def models(self, state: State) -> Models:
        subsets = [run.subset for run in self.runs]
        return Models(
            subsets, self.scaling, [] if state.kept else state.members, state.shares, state.kept
        )


@dataclass(frozen=True)
class Scheme:
    step: Callable[[Stack, State, int], State]
    """Takes the round, counted from 1. The first state holds the initial weights."""
    rows: Literal["own", "shared", "pooled"] = "shared"
    """Whether a run belongs to one site, spans the sites, or has all rows in one place."""
    sequential: bool = False
    """Whether one model steps through all rows in a round."""
    single_pass: bool = False
    """Whether the steps are the sites, with a run's rounds all spent at each in turn."""
    optimisers: tuple[str, ...] = ("adam", "sgd")
    """Those that it can use. With none, it runs until it has converged."""
    passes: int = 1
    """How many times a site trains in a round."""
    fresh_optimiser: bool = False
    """Whether each site starts each round without the optimiser's state."""
    observers: Observers = field(default_factory=lambda: OUTSIDER)
    leaves_once: bool = False
    """Whether a site's model leaves it only at the end."""


def mean_or(total: Weights, share: Floats, previous: Weights) -> Weights:
    """total / share for each run, and `previous` for a run with no share. Types are kept."""
    shares = torch.from_numpy(share)
    merged = {}
    for name, old in previous.items():
        mean = total[name] / by_run(shares, old)
        mean = mean if old.is_floating_point() else mean.round()
        merged[name] = torch.where(by_run(shares > 0, old), mean.to(old.dtype), old)
    return merged
