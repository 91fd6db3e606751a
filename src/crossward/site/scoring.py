"""A site's held-out predictions, which it keeps by name."""

import numpy as np

from crossward.arrays import Floats, Ints
from crossward.plan import Plan
from crossward.protocol.evaluate import Score, ScoreMoments
from crossward.protocol.runs import Models
from crossward.site.horizon import baseline_hazard, risk_log_odds
from crossward.site.predictor import Predictor
from crossward.site.records import NO_ROWS, Asked, Records
from crossward.site.statistics import Held, Statistics
from crossward.tasks.classification import Classification, log_odds


class Scoring:
    def __init__(self, records: Records, predictor: Predictor, statistics: Statistics, plan: Plan):
        self._records, self._predictor, self._statistics = records, predictor, statistics
        self._horizon = plan.horizon
        self.held: dict[str, Held] = {}

    def score(self, request: Score, models: Models, asked: Asked) -> ScoreMoments:
        rows: list[Ints] = [NO_ROWS] * len(models.subsets)
        for n, subset in enumerate(models.subsets):
            if subset.split.kind == request.kind == "fold":
                rows[n] = self._records.rows(subset, asked, "held_out")
            elif subset.split.kind == request.kind and subset.split.index in asked:
                rows[n] = self.evaluated((subset.split.index,))
        predictions = self._predictor.predict(models, rows).numpy()
        held = self.keep(request.name, np.concatenate(rows), predictions)
        if self._horizon:
            for run, own in enumerate(rows):
                self._add_risks(held, models, run, own)
        scores = held.scores[self.evaluated(asked)]
        return ScoreMoments(len(scores), scores.sum(0), (scores**2).sum(0))

    def keep(self, name: str, rows: Ints, predictions: Floats) -> Held:
        everyone, ranked = len(self._statistics.fold), self._statistics.ranked
        held = Held(np.zeros((everyone, predictions.shape[1])), np.zeros((everyone, len(ranked))))
        held.predictions[rows] = predictions
        if isinstance(self._predictor.task, Classification):
            predictions = np.column_stack([log_odds(predictions, label) for label in ranked])
        held.scores[rows] = predictions
        self.held[name] = held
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
