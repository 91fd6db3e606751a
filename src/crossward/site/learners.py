"""A chunk of jobs while it trains: its weights, gradients and optimiser, all on the device."""

from dataclasses import dataclass

import torch
from torch import Tensor

from crossward.models.architecture import Architecture
from crossward.models.layout import Layout
from crossward.models.optimisers import MOMENTS, Adam, Sgd
from crossward.protocol.runs import Weights, first
from crossward.site.gradients import Noising, Penalty
from crossward.site.jobs import Job


@dataclass(frozen=True)
class Start:
    """Where jobs start from. A job's `start` is its position in each of these."""

    weights: Weights
    optimiser: Weights | None = None
    anchor: Weights | None = None
    """What a job's pull is towards, if not these weights."""
    correction: Weights | None = None
    """Added to every gradient, as in SCAFFOLD."""


class Learners:
    def __init__(
        self,
        architecture: Architecture,
        jobs: list[Job],
        start: Start,
        epoch: list[int],
        device: torch.device,
    ) -> None:
        """`epoch` is each job's steps in a pass over its rows, longest first."""
        self._layout = layout = Layout(start.weights, architecture.trainable, architecture.stacks)
        own = torch.tensor([job.start for job in jobs])

        def packed(named: Weights, prefix: str = "") -> Tensor:
            return layout.pack(named, own, device, prefix)

        self._types = {name: tensor.dtype for name, tensor in start.weights.items()}
        self._weights, self._gradients = packed(start.weights), layout.zeros(len(jobs), device)
        self._buffers = {
            name: tensor[own].to(device)
            for name, tensor in start.weights.items()
            if name not in architecture.trainable
        }
        anchor = packed(start.anchor) if start.anchor else self._weights
        correction = packed(start.correction) if start.correction else None
        self._penalty = Penalty.of(jobs, layout.matrices, anchor, correction)
        self._noising = Noising(jobs, layout, device) if jobs[0].noise else None

        state, rates = start.optimiser, [job.settings.learning_rate for job in jobs]
        self._steps = state["steps"][own].cpu() if state else torch.zeros_like(own)
        self._moments = [packed(state, moment) for moment in MOMENTS] if state else []
        self._optimiser: Adam | Sgd
        if jobs[0].settings.optimiser == "sgd":
            self._optimiser = Sgd(self._weights, self._gradients, rates)
            self._epoch = torch.zeros_like(own)
        else:
            moments = self._moments or [torch.zeros_like(self._weights) for _ in MOMENTS]
            self._optimiser = Adam(
                self._weights, self._gradients, rates, moments, self._steps.tolist(), epoch
            )
            self._epoch = torch.tensor(epoch)

    def keep_to(self, runs: int) -> tuple[Weights, list[Tensor]]:
        """Later steps leave all but the first runs untouched. Gives views of their weights,
        and of the gradients that `step` reads."""
        layout, gradients, weights = self._layout, self._gradients[:runs], self._weights[:runs]
        self._optimiser.keep_to(runs)
        self._active = gradients, weights
        self._matrices = gradients[:, : layout.matrices], weights[:, : layout.matrices]
        self._active_penalty = self._penalty.first(runs)
        return first(self._buffers, runs) | layout.views(weights), [
            *layout.views(gradients).values()
        ]

    def step(self) -> None:
        if self._noising:
            self._noising.add_to(self._active[0])
        self._active_penalty.add_to(*self._active, self._matrices)
        self._optimiser.step()

    def weights(self) -> Weights:
        named = self._buffers | self._layout.unpack(self._weights)
        return {name: named[name].to(kind) for name, kind in self._types.items()}

    def state(self, epochs: int) -> Weights:
        """The optimiser's, if the jobs started with one."""
        state: Weights = {}
        for moment, flat in zip(MOMENTS, self._moments, strict=False):
            for name, tensor in self._layout.unpack(flat).items():
                state[moment + name] = tensor.to(self._types[name])
        steps = self._steps + epochs * self._epoch
        return state and state | {"steps": steps.to(self._weights.device)}
