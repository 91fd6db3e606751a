"""A site's held-out predictions, its own figures, and its part of the overall ones."""

import numpy as np
import torch

from crossward.arrays import Floats, Ints
from crossward.evaluation.ranking import BINS, auc_within_folds, fixed_bins, histogram
from crossward.protocol.evaluate import (
    METRICS,
    ROW_METRICS,
    Figure,
    Grid,
    ScoreMoments,
    Spread,
    Summarise,
    Summary,
    Total,
    Totals,
)
from crossward.protocol.runs import Models
from crossward.site.predictor import Predictor
from crossward.site.records import Asked, Records
from crossward.tasks.classification import log_odds


class Scoring:
    def __init__(self, records: Records, predictor: Predictor) -> None:
        self._records, self._predictor = records, predictor
        self._ranked = list(range(predictor.task.width))[-predictor.task.outputs :]
        self._outcome = records.cohort.outcome
        self._fold = records.patients.fold[records.cohort.patient]
        self._log_odds: dict[str, Floats] = {}
        self._row_metrics: dict[str, Floats] = {}

    def score(self, name: str, models: Models, asked: Asked) -> ScoreMoments:
        rows = [
            self._records.rows(subset, asked if subset.split.kind == "fold" else (), "held_out")
            for subset in models.subsets
        ]
        self.keep(name, np.concatenate(rows), self._predictor.predict(models, rows))
        odds = self._log_odds[name][self._evaluated(asked)]
        return ScoreMoments(len(odds), odds.sum(0), (odds**2).sum(0))

    def keep(self, name: str, rows: Ints, log_probabilities: torch.Tensor) -> None:
        values = log_probabilities.numpy()
        true = np.eye(values.shape[1], dtype=bool)[self._outcome[rows]]
        correct = np.where(np.isnan(values).any(1), np.nan, values.argmax(1) == true.argmax(1))
        brier = ((np.exp(values) - true)[:, self._ranked] ** 2).sum(1)
        self._row_metrics[name] = np.zeros((len(self._outcome), len(ROW_METRICS)))
        self._row_metrics[name][rows] = np.column_stack([correct, -values[true], brier])
        self._log_odds[name] = np.zeros((len(self._outcome), len(self._ranked)))
        for n, ranked in enumerate(self._ranked):
            self._log_odds[name][rows, n] = log_odds(values, ranked)

    def summarise(self, request: Summarise, asked: Asked) -> Summary:
        rows, names = self._evaluated(asked), request.names
        census = self._records.census(rows)
        if census.patients is None:
            note = f"fewer than {self._records.min_cell} patients to evaluate"
            return Summary(census, dict.fromkeys(METRICS, _no_figure(names, note)))
        figures = {"auc": self._auc(names, rows)}
        for n, metric in enumerate(ROW_METRICS):
            values = np.stack([self._row_metrics[name][rows, n] for name in names])
            means = values.mean(1)
            influence = (values - means[:, None]) / len(rows)
            figures[metric] = self._figure(means, influence, rows, census.patients)
        return Summary(census, figures)

    def total(self, request: Total, asked: Asked) -> Totals:
        rows = self._evaluated(asked)
        bins = self._bins(request.name, request.grid, rows)
        shape = (self._records.folds, BINS)
        counts = [
            histogram(self._fold[rows], self._is(ranked, rows), bins[:, n], shape)
            for n, ranked in enumerate(self._ranked)
        ]
        patients = sum(self._patients_by_side(self._evaluated((site,))) for site in asked)
        totals = self._row_metrics[request.name][rows].sum(0)
        return Totals(len(rows), totals, np.stack(counts), np.asarray(patients))

    def spread(self, request: Spread, asked: Asked) -> Floats:
        rows = self._evaluated(asked)
        bins = self._bins(request.name, request.grid, rows)
        on_auc = sum(
            request.influence[n, self._fold[rows], self._is(ranked, rows), bins[:, n]]
            for n, ranked in enumerate(self._ranked)
        )
        on_means = (self._row_metrics[request.name][rows] - request.means) / request.rows
        return (self._by_patient(np.vstack([on_auc, on_means.T]), rows) ** 2).sum(1)

    def _auc(self, names: list[str], rows: Ints) -> Figure:
        """Exact; for several classes, the mean over those that fill a cell here."""
        rarer = self._patients_by_side(rows).min(1)
        values, influence = [], []
        usable = np.flatnonzero(rarer >= self._records.min_cell)
        for n in usable.tolist():
            own = [self._exact_auc(name, n, rows) for name in names]
            if not all(np.isnan(value) for value, _ in own):
                values.append([value for value, _ in own])
                influence.append([effect for _, effect in own])
        if values:
            cases = min(int(rarer[usable].sum()), self._records.count_patients(rows))
            return self._figure(np.mean(values, 0), np.mean(influence, 0), rows, cases)
        if len(usable):
            return _no_figure(names, "no fold holds both outcomes")
        if not rarer.any():
            return _no_figure(names, "only one outcome class at this site")
        return _no_figure(names, f"fewer than {self._records.min_cell} patients in a class")

    def _exact_auc(self, name: str, n: int, rows: Ints) -> tuple[float, Floats]:
        scores, bins = np.unique(self._log_odds[name][rows, n], return_inverse=True)
        fold, positive = self._fold[rows], self._is(self._ranked[n], rows)
        counts = histogram(fold, positive, bins, (self._records.folds, len(scores)))
        auc, influence = auc_within_folds(counts)
        return np.nan if np.isnan(scores).any() else float(auc), influence[fold, positive, bins]

    def _figure(self, values: Floats, influence: Floats, rows: Ints, cases: int) -> Figure:
        by_patient = self._by_patient(influence, rows)
        return Figure(values, by_patient @ by_patient.T * cases / max(cases - 1, 1), cases)

    def _by_patient(self, values: Floats, rows: Ints) -> Floats:
        patient = self._records.patient_at_site(rows)
        return np.stack([np.bincount(patient, own) for own in values])

    def _patients_by_side(self, rows: Ints) -> Ints:
        """[ranked classes, 2]: the patients with a row outside the class, and inside."""
        sides = [self._is(ranked, rows) for ranked in self._ranked]
        count = self._records.count_patients
        return np.array([[count(rows[side == value]) for value in (0, 1)] for side in sides])

    def _evaluated(self, asked: Asked) -> Ints:
        parts = [self._records.site_rows[site] for site in asked]
        return self._records.large_enough([rows[self._fold[rows] >= 0] for rows in parts])

    def _is(self, ranked: int, rows: Ints) -> Ints:
        return (self._outcome[rows] == ranked).astype(np.int64)

    def _bins(self, name: str, grid: Grid, rows: Ints) -> Ints:
        standard = (self._log_odds[name][rows] - grid.centre) / grid.spread
        return fixed_bins(standard, finest=0.02, largest=100)


def _no_figure(names: list[str], note: str) -> Figure:
    return Figure(np.full(len(names), np.nan), np.zeros((len(names), len(names))), 0, note)
