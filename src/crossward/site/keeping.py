"""What a site keeps between rounds: its own models, their optimisers, and control variates."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from crossward.models.optimisers import fresh_state
from crossward.protocol.runs import Models, Weights, by_run, take
from crossward.protocol.train import Train
from crossward.site.learners import Start
from crossward.site.trainer import Trained

Place = tuple[int, int]
"""A run and a site."""


@dataclass
class _Kept:
    slots: dict[Place, int]
    weights: Weights
    optimiser: Weights
    received: Weights
    """The global model that a personalised one was last built on."""


class Keeping:
    def __init__(self, trainable: list[str], sites: int) -> None:
        self._trainable, self._sites = trainable, sites
        self._kept: dict[str, _Kept] = {}
        self._controls: dict[str, Weights] = {}

    def start(self, request: Train, places: list[Place]) -> tuple[Start, list[int]]:
        """Where the jobs start from, and each place's position in that."""
        runs, slots = [run for run, _ in places], list(range(len(places)))
        if request.keep:
            kept = self._kept.get(request.name) or self._begin(request, places)
            if not (request.adaptation and request.weights):
                return Start(kept.weights, kept.optimiser), slots
            received = take(request.weights, runs)
            for name in self._trainable:
                kept.weights[name].sub_(kept.received[name]).add_(received[name])
            kept.received = received
            return Start(kept.weights, kept.optimiser, anchor=received), slots
        assert request.weights
        if request.control is None:
            return Start(request.weights, request.optimiser), runs
        shared = take(request.control, runs)
        own = self._controls.setdefault(request.name, {n: c * 0 for n, c in shared.items()})
        correction = {name: shared[name] - own[name] for name in shared}
        return Start(take(request.weights, runs), correction=correction), slots

    def finish(self, request: Train, start: Start, trained: Trained) -> Trained:
        """Keeps what the request asks for. New control variates take the optimiser's place."""
        slots = torch.tensor([job.start for job in trained.jobs], dtype=torch.long)
        if request.keep:
            kept = self._kept[request.name]
            for stored, new in (
                (kept.weights, trained.weights),
                (kept.optimiser, trained.optimiser),
            ):
                for name, tensor in new.items():
                    stored[name][slots] = tensor
        if start.correction is None:
            return trained
        steps = [job.steps(request.batch_size) * request.epochs for job in trained.jobs]
        strides = torch.tensor(steps) * torch.tensor(
            [j.settings.learning_rate for j in trained.jobs]
        )
        controls = {}
        for name, correction in start.correction.items():
            moved = start.weights[name][slots] - trained.weights[name]
            controls[name] = moved / by_run(strides.to(moved), moved) - correction[slots]
            self._controls[request.name][name][slots] = controls[name]
        return replace(trained, optimiser=controls)

    def forget(self, name: str) -> None:
        self._kept.pop(name, None)
        self._controls.pop(name, None)

    def resolve(self, models: Models) -> Models:
        """Fills in the weights of the models that are kept here."""
        if models.kept is None:
            return models
        kept = self._kept[models.kept]
        slots = np.zeros((len(models.subsets), self._sites), dtype=np.int64)
        slots[tuple(np.array(list(kept.slots)).T)] = list(kept.slots.values())
        return replace(models, members=[kept.weights], slots=slots)

    def absorb(self, name: str, models: Models) -> None:
        """Keeps resolved models that finished training elsewhere."""
        assert models.slots is not None
        slots = {(run, site): int(slot) for (run, site), slot in np.ndenumerate(models.slots)}
        self._kept[name] = _Kept(slots, models.members[0], {}, {})

    def _begin(self, request: Train, places: list[Place]) -> _Kept:
        assert request.weights
        runs = [run for run, _ in places]
        weights = take(request.weights, runs)
        received = take(request.weights, runs) if request.adaptation else {}
        slots = {place: n for n, place in enumerate(places)}
        self._kept[request.name] = _Kept(
            slots, weights, fresh_state(weights, self._trainable), received
        )
        return self._kept[request.name]
