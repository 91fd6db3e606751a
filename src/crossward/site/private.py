"""A site under differential privacy: its noise, its ledger and its noisy replies."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import torch

from crossward.arrays import Ints
from crossward.dp.budget import Budget
from crossward.plan import Plan
from crossward.protocol.describe import Description
from crossward.protocol.private import EPSILON_STEPS, Account, NoisyResiduals
from crossward.protocol.runs import Models, Split, released_split, training_fraction
from crossward.protocol.train import Train
from crossward.randomness import stream
from crossward.schema import Schema
from crossward.site.describing import describe
from crossward.site.jobs import Noise
from crossward.site.ledger import Ledger
from crossward.site.noisy_statistics import noisy_description
from crossward.site.predictor import Predictor
from crossward.site.records import Asked, Records

# Steps in an epoch are rounded to this many values a doubling, since each needs a calibration.
_STEP_COUNTS_PER_DOUBLING = 3
_RESIDUAL_BOUND = 1.5


class Private:
    def __init__(self, records: Records, plan: Plan) -> None:
        assert plan.budget and plan.rounds
        self._records, self._plan = records, plan
        # A patient at several sites pays at each of them.
        self._most_sites = plan.sites_per_patient
        self._budget = Budget(plan.budget / self._most_sites, plan.delta / self._most_sites)
        self._epochs = plan.rounds * plan.local_epochs
        self.ledgers = [Ledger(budget=self._budget) for _ in records.site_rows]
        # Asking again must not draw fresh noise.
        self.describe = cache(self._describe)

    def _describe(self, site: int) -> Description:
        exact = describe(self._records, site)
        schema, noisy = noisy_description(
            self._records, site, exact.schema, self._plan, self._budget
        )
        return replace(exact, schema=schema, noisy=noisy)

    def stream(self, split: Split, seeded: np.random.Generator) -> np.random.Generator:
        """Every model of a real site is released, in that others see it."""
        released = self._records.real or split == released_split(self._plan)
        return self._records.entropy.stream() if released else seeded

    def noise(
        self, request: Train, split: Split, sites: Asked, rows: Ints, schema: Schema
    ) -> Noise:
        """Books the epochs. In the pool, they count against every site."""
        patients, steps = self._size(split, sites)
        for site in sites:
            spending = self.ledgers[site].spend_epochs(
                request.name, split.label, steps, request.epochs, self._epochs * request.passes
            )
        clip = self._plan.clip or _default_clip(self._plan, schema)
        return Noise(steps, spending.multiplier, clip, patients, self._records.cohort.patient[rows])

    def residuals(
        self, scheme: str, models: Models, asked: Asked, predictor: Predictor
    ) -> NoisyResiduals:
        records, task = self._records, predictor.task
        sums = np.zeros((len(models.subsets), 2 * task.outputs))
        variance = np.zeros(len(sums))
        spread = self._budget.intercept_multiplier * _RESIDUAL_BOUND
        rows = [records.rows(subset, asked, "training") for subset in models.subsets]
        predictions = predictor.predict(models, rows).split([len(own) for own in rows])
        for n, (subset, own, values) in enumerate(
            zip(models.subsets, rows, predictions, strict=True)
        ):
            sites = records.sites_of(subset, asked)
            for site in sites:
                self.ledgers[site].spend_intercept(scheme, subset.split.label)
                seeded = stream(records.secrets[site], subset.split.label, "intercept")
                sums[n] += self.stream(subset.split, seeded).normal(0, spread, sums.shape[1])
            variance[n] = len(sites) * spread**2
            targets = task.targets(records.truth.take(own))
            if task.standardised:
                parts = [(targets - values) / models.scaling.gain[n], torch.full_like(values, 0.25)]
            else:
                p = values.exp()[:, -task.outputs :]
                parts = [targets - p, p * (1 - p)]
            patient = torch.from_numpy(records.patient_at_site(own))
            counts = torch.bincount(patient)[:, None]
            each = torch.zeros(len(counts), sums.shape[1], dtype=torch.float64)
            each = (
                each.index_add_(0, patient, torch.cat(parts, 1)).div_(counts).nan_to_num_(0, 0, 0)
            )
            sums[n] += (each.renorm(2, 0, _RESIDUAL_BOUND) if len(each) else each).sum(0).numpy()
        residuals, curvatures = np.split(sums, 2, axis=1)
        return NoisyResiduals(residuals, curvatures * (4 if task.standardised else 1), variance)

    def account(self, scheme: str, site: int) -> Account:
        runs, budget = self.ledgers[site].models[scheme], self._budget
        deltas = [
            [budget.delta_at(spending, step * budget.epsilon) for step in EPSILON_STEPS]
            for spending in set(runs.values())
        ]
        spent = budget.spent(runs[released_split(self._plan).label])
        return Account(spent * self._most_sites, np.max(deltas, axis=0) * self._most_sites)

    def _size(self, split: Split, sites: Asked) -> tuple[float, int]:
        """A run's noisy count of patients, and its steps in an epoch."""
        counts = [noisy.patients for site in sites if (noisy := self.describe(site).noisy)]
        patients = sum(counts) * training_fraction(split, self._plan)
        doublings = math.log2(max(patients / self._plan.batch_size, 1))
        rounded = round(doublings * _STEP_COUNTS_PER_DOUBLING) / _STEP_COUNTS_PER_DOUBLING
        return patients, round(2**rounded)


def _default_clip(plan: Plan, schema: Schema) -> float:
    """A linear model's gradient is its residual times the inputs; a smaller bound distorts it."""
    if plan.model == "linear" and schema.features:
        return 0.5 * math.sqrt(len(schema.features) + 1)
    return 1.0
