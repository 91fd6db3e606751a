"""Takes a stack of runs through a scheme's rounds."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from crossward.models.architecture import Architecture
from crossward.plan import Plan
from crossward.progress import Progress
from crossward.protocol.runs import Models, Run, Weights
from crossward.protocol.sites import Sites
from crossward.randomness import key
from crossward.schema import Schema
from crossward.schemes.base import Scheme, Stack, State
from crossward.schemes.watching import Watch
from crossward.training.preprocessing import Preprocessing


@dataclass(frozen=True)
class Course:
    name: str
    scheme: Scheme
    sites: Sites
    plan: Plan
    schema: Schema
    architecture: Architecture
    preprocessing: Preprocessing
    largest_sites: tuple[int, ...] = ()

    def stack(self, runs: list[Run]) -> Stack:
        scaling = self.preprocessing.scaling([run.subset for run in runs])
        watch = Watch(self.scheme.observers, self.scheme.leaves_once, self.largest_sites)
        trainable = self.architecture.trainable
        return Stack(
            self.name, self.sites, self.plan, trainable, runs, scaling, watch, self.scheme.passes
        )

    def finish(self, stack: Stack, watch: Callable[[Models], None], progress: Progress) -> State:
        """`watch` sees the models after every step."""
        rounds = max(run.settings.rounds for run in stack.runs)
        steps = len(self.sites.names) if self.scheme.single_pass else rounds
        state = State([self._initial(stack.runs)])
        while stack.steps_taken < steps and not state.converged:
            stack.steps_taken += 1
            state = self.scheme.step(stack, state, stack.steps_taken)
            watch(stack.models(state))
            progress.reach(1 if state.converged else stack.steps_taken / steps)
        return state

    def train(self, stack: Stack, watch: Callable[[Models], None], progress: Progress) -> Models:
        return stack.models(self.finish(stack, watch, progress))

    @property
    def stops_early(self) -> bool:
        return self.plan.rounds is None and bool(self.scheme.optimisers)

    def _initial(self, runs: list[Run]) -> Weights:
        labels = [run.subset.split.label for run in runs]
        starts = {
            label: self.architecture.initial(key(self.plan.seed, "weights", label))
            for label in set(labels)
        }
        return {
            name: torch.stack([starts[label][name] for label in labels])
            for name in starts[labels[0]]
        }
