"""A site's held-out predictions, which it keeps by name."""

import numpy as np

from crossward.arrays import Floats, Ints
from crossward.plan import Plan
from crossward.protocol.evaluate import Score, ScoreMoments
from crossward.protocol.runs import Models, Split, Subset
from crossward.site.horizon import baseline_hazard, risk_log_odds
from crossward.site.predictor import Predictor
from crossward.site.records import NO_ROWS, Asked, Records
from crossward.site.statistics import Held, Statistics
from crossward.tasks.classification import Classification, log_odds

_MOST_RETRAININGS = 8


class Scoring:
    def __init__(self, records: Records, predictor: Predictor, statistics: Statistics, plan: Plan):
        self._records, self._predictor, self._statistics = records, predictor, statistics
        self._horizon = plan.horizon
        # Cross-validation allows for the luck of training by widening its intervals.
        self._retrainings = min(plan.audit_runs or 0, _MOST_RETRAININGS) * (plan.folds == 1)
        self.held: dict[str, Held] = {}
        self.retrained: dict[str, list[Held]] = {}
        """What the audit's runs predict on a hold-out, which none of them has seen."""

    def score(self, request: Score, models: Models, asked: Asked) -> ScoreMoments:
        def held_out(split: Split) -> list[Ints]:
            own = [
                Subset(Split("fold"), s.site) if s.split == split else None for s in models.subsets
            ]
            return [self._records.rows(s, asked, "held_out") if s else NO_ROWS for s in own]

        rows: list[Ints] = [NO_ROWS] * len(models.subsets)
        for n, subset in enumerate(models.subsets):
            if subset.split.kind == request.kind == "fold":
                rows[n] = self._records.rows(subset, asked, "held_out")
            elif subset.split.kind == request.kind and subset.split.index in asked:
                rows[n] = self.evaluated((subset.split.index,))
        self.held[request.name] = held = self._predicted(models, rows)
        if request.kind == "fold" and any(s.split.kind == "half" for s in models.subsets):
            halves = [Split("half", n) for n in range(self._retrainings)]
            self.retrained[request.name] = [self._predicted(models, held_out(s)) for s in halves]
        scores = held.scores[self.evaluated(asked)]
        return ScoreMoments(len(scores), scores.sum(0), (scores**2).sum(0))

    def _predicted(self, models: Models, rows: list[Ints]) -> Held:
        held = self.as_held(np.concatenate(rows), self._predictor.predict(models, rows).numpy())
        if self._horizon:
            for run, own in enumerate(rows):
                self._add_risks(held, models, run, own)
        return held

    def as_held(self, rows: Ints, predictions: Floats) -> Held:
        everyone, ranked = len(self._statistics.fold), self._statistics.ranked
        held = Held(np.zeros((everyone, predictions.shape[1])), np.zeros((everyone, len(ranked))))
        held.predictions[rows] = predictions
        if isinstance(self._predictor.task, Classification):
            predictions = np.column_stack([log_odds(predictions, label) for label in ranked])
        held.scores[rows] = predictions
        return held

    def evaluated(self, asked: Asked) -> Ints:
        parts = [self._records.site_rows[site] for site in asked]
        return self._records.large_enough(
            [rows[self._statistics.fold[rows] >= 0] for rows in parts]
        )

    def baseline(self, models: Models, run: int, site: int) -> float:
        """From the run's own training rows at the site."""
        assert self._horizon
        rows = self._records.rows_at(models.subsets[run].split, site, "training")
        only = [rows if n == run else NO_ROWS for n in range(len(models.subsets))]
        scores = self._predictor.predict(models, only).numpy()[:, 0]
        truth = self._records.truth.take(rows)
        followed = self._statistics.weight[self._records.site_rows[site]].any()
        return baseline_hazard(scores, truth, self._horizon) if followed and len(rows) else np.nan

    def released_baseline(self, models: Models, run: int, site: int) -> float | None:
        """None where it is unknown, or rests on too few events to leave the site."""
        rows = self._records.site_rows[site]
        events = self._records.count_patients(rows[self._statistics.labels[rows, 0] == 1])
        baseline = self.baseline(models, run, site)
        return baseline if events >= self._records.min_cell and np.isfinite(baseline) else None

    def _add_risks(self, held: Held, models: Models, run: int, rows: Ints) -> None:
        sites = self._records.cohort.site[rows]
        for site in np.unique(sites).tolist():
            own = rows[sites == site]
            scores = risk_log_odds(held.predictions[own, 0], self.baseline(models, run, site))
            held.scores[own, 0] = np.where(self._statistics.weight[own] > 0, scores, 0)
