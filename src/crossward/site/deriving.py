"""A site's gradients and Hessians of a linear model, in float64."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from crossward.arrays import Floats, Ints
from crossward.protocol.derive import Derivatives, Derive, Diagnostics, as_weights
from crossward.protocol.runs import Models
from crossward.site.auditing import Auditing
from crossward.site.predictor import Predictor
from crossward.site.records import Asked, Records
from crossward.tasks.base import Truth
from crossward.tasks.risk_sets import RiskSets
from crossward.tasks.survival import Survival

_BLOCK_VALUES = 2**20


class Deriving:
    def __init__(self, records: Records, predictor: Predictor, auditing: Auditing) -> None:
        self._records, self._predictor, self._auditing = records, predictor, auditing
        self._task = predictor.task

    def derive(self, request: Derive, asked: Asked) -> Derivatives:
        runs, width = request.coefficients.shape
        sums = Derivatives(
            np.zeros(runs), np.zeros(runs), np.zeros((runs, width)), np.zeros((runs, width, width))
        )

        def add(run: int) -> None:
            rows = self._records.rows(request.runs[run].subset, asked, "training")
            sums.rows[run] = len(rows)
            sums.loss[run], sums.gradient[run], sums.hessian[run] = self._sums(request, run, rows)

        active = np.flatnonzero(request.active).tolist()
        list(self._predictor.machine.map(add, active, self._predictor.architecture))
        if request.observation:
            for site in asked:
                self._observe(request, request.observation.phases, site)
        return sums

    def diagnose(self, request: Derive, asked: Asked) -> Diagnostics:
        width = request.coefficients.shape[1]
        patients, events, trend_squares = 0, 0, 0.0
        outer, trend = np.zeros((width, width)), np.zeros(width)
        for site in asked:
            rows = self._records.rows(request.runs[0].subset, (site,), "training")
            x, truth = self._design(request, 0, rows)
            scores, patient = x @ request.coefficients[0], self._records.patient_at_site(rows)
            gradients = np.zeros((patient.max(initial=-1) + 1, width))
            np.add.at(gradients, patient, self._task.row_gradients(x, scores, truth))
            patients, outer = patients + len(gradients), outer + gradients.T @ gradients
            if isinstance(self._task, Survival) and truth.outcome.any():
                sets = RiskSets(scores, truth)
                place = (pd.Series(truth.quantity[sets.event_rows]).rank().to_numpy() - 0.5) / len(
                    sets.event_rows
                ) - 0.5
                trend += place @ (x[sets.event_rows] - sets.means(x))
                events, trend_squares = events + len(place), trend_squares + float(place @ place)
        return Diagnostics(patients, outer, events, trend, trend_squares)

    def _sums(self, request: Derive, run: int, rows: Ints) -> tuple[float, Floats, Floats]:
        coefficients = request.coefficients[run]
        loss, gradient, hessian = (
            0.0,
            np.zeros_like(coefficients),
            np.zeros((len(coefficients),) * 2),
        )
        for block in self._blocks(rows, len(coefficients)):
            x, truth = self._design(request, run, block)
            parts = self._task.derivatives(x, np.einsum("ij,j->i", x, coefficients), truth)
            loss, gradient, hessian = loss + parts[0], gradient + parts[1], hessian + parts[2]
        return loss, gradient, hessian

    def _blocks(self, rows: Ints, width: int) -> Iterator[Ints]:
        cuts = np.arange(0, len(rows), max(_BLOCK_VALUES // width, 1))
        if isinstance(self._task, Survival):
            # A site's risk sets must stay whole.
            site = self._records.cohort.site[rows]
            cuts = np.unique(np.searchsorted(site, site[cuts]))
        yield from np.split(rows, cuts)[1:]

    def _design(self, request: Derive, run: int, rows: Ints) -> tuple[Floats, Truth]:
        """The scaled inputs and a column of ones; and the outcomes, scaled as the run's are."""
        scaling = request.scaling
        index = torch.from_numpy(rows).to(self._predictor.machine.device)
        x = torch.ones(len(rows), scaling.centre.shape[1] + 1, dtype=torch.float64)
        x[:, :-1] = self._predictor.inputs.take(index)
        x[:, :-1].sub_(scaling.centre[run].double()).mul_(scaling.scale[run].double()).nan_to_num_(
            0
        )
        truth = self._records.truth.take(rows)
        quantity = (truth.quantity - scaling.offset[run].item()) / scaling.gain[run].item()
        return x.numpy(), Truth(truth.outcome, quantity, truth.stratum)

    def _observe(self, request: Derive, phases: Ints, site: int) -> None:
        """What the server can work out from one site's reply: its own model, and leverages."""
        own, panel = request.coefficients.copy(), self._auditing.panels[site]
        for run in np.flatnonzero(phases >= 0).tolist():
            subset = request.runs[run].subset
            _, gradient, hessian = self._sums(
                request, run, self._records.rows(subset, (site,), "training")
            )
            inverse = np.linalg.inv(hessian + np.eye(len(hessian)))
            own[run] -= inverse @ gradient
            x, _ = self._design(request, run, panel.rows)
            leverage = np.einsum("ij,ij->i", x @ inverse, x)
            self._auditing.trace(
                "leverage", phases[run], subset.split.index, site, -np.log(leverage)
            )
        models = Models([run.subset for run in request.runs], request.scaling, [as_weights(own)])
        self._auditing.observe("local", models, phases, [(site,)] * len(phases))
