"""A site's side of the membership audit."""

import numpy as np
import torch
from scipy import sparse

from crossward.arrays import Bools, Floats, Ints
from crossward.audit.roc import score_bins
from crossward.models.tasks import margins
from crossward.protocol.audit import Risk, View
from crossward.protocol.runs import Models, Split
from crossward.randomness import key
from crossward.site.attacks.shokri import Lesson, Recipe, shokri_scores
from crossward.site.attacks.tallying import Scored
from crossward.site.predictor import Predictor
from crossward.site.records import NO_ROWS, Asked, Records


class Auditing:
    def __init__(self, records: Records, predictor: Predictor, runs: int) -> None:
        self._records, self._predictor, self._runs = records, predictor, runs
        cohort, patients = records.cohort, records.patients
        self._site_rows = [
            records.large_enough([rows[patients.trainable[cohort.patient[rows]]]])
            for rows in records.site_rows
        ]
        self._rows = np.concatenate(self._site_rows)
        self._position = np.zeros(len(cohort.site), dtype=np.int64)
        self._position[self._rows] = np.arange(len(self._rows))
        self._unit = records.patient_at_site(self._rows)
        first = self._rows[np.unique(self._unit, return_index=True)[1]]
        self._site, patient = cohort.site[first], cohort.patient[first]
        self._class = patients.outcome[patient]
        halves = [patients.roles(Split("half", run))[0][patient] for run in range(runs)]
        self._member: Bools = np.array(halves, dtype=bool).reshape(runs, len(patient))
        self._bins: dict[View, Ints] = {}

    def attack(self, models: Models, asked: Asked) -> None:
        values = self._log_probabilities(models, asked)
        outcome = torch.from_numpy(self._records.cohort.outcome[self._rows])
        signal = margins(values, outcome.expand(self._runs, -1)).numpy()
        scores = {"loss": signal, "shokri": self._shokri(values.exp().float().numpy())}
        self._bins = {
            View("outsider", attack): score_bins(self._by_patient(own))
            for attack, own in scores.items()
        }

    def scored(self, view: View, scope: str, asked: Asked) -> Scored:
        own = np.flatnonzero(np.isin(self._site, asked))
        group, groups = np.zeros(len(own), dtype=np.int64), 1
        if scope == "class":
            group, groups = self._class[own], len(self._records.cohort.classes)
        return Scored(self._bins[view][:, own], self._member[:, own], group, groups)

    def own_risk(self, view: View, asked: Asked) -> list[Risk]:
        scored = self.scored(view, "overall", asked)
        return scored.risks(view.attack == "shokri", self._records.min_cell)[0]

    def _log_probabilities(self, models: Models, asked: Asked) -> torch.Tensor:
        """[runs, audited rows, classes]. Where each site has its own model, from that one."""
        rows = []
        for subset in models.subsets:
            sites = self._records.sites_of(subset, asked) if subset.split.kind == "half" else ()
            rows.append(np.concatenate([NO_ROWS, *(self._site_rows[site] for site in sites)]))
        flat = self._predictor.log_probabilities(models, rows)
        run = np.repeat([subset.split.index for subset in models.subsets], [len(r) for r in rows])
        values = flat.new_zeros(self._runs, len(self._rows), flat.shape[1])
        values[run, self._position[np.concatenate(rows)]] = flat
        return values

    def _shokri(self, probabilities: Floats) -> Floats:
        """A classifier for each site and class learns on half of the pairs and scores the rest."""
        cohort, width = self._records.cohort, len(self._rows)
        odd = np.arange(self._runs) // 2 % 2 == 1
        lessons = []
        for secret, rows in zip(self._records.secrets, self._site_rows, strict=True):
            for label in np.unique(cohort.outcome[rows]).tolist():
                own = self._position[rows[cohort.outcome[rows] == label]]
                examples = np.arange(self._runs)[:, None] * width + own
                lessons += [
                    Lesson(key(secret, label, n), examples[side].ravel(), examples[~side].ravel())
                    for n, side in enumerate((odd, ~odd))
                ]
        flat = probabilities.reshape(self._runs * width, probabilities.shape[-1])
        member = self._member[:, self._unit].ravel()
        scores = shokri_scores(self._predictor.machine, flat, member, lessons, Recipe())
        return scores.reshape(self._runs, width)

    def _by_patient(self, scores: Floats) -> Floats:
        """The mean over each patient's rows."""
        shares = 1 / np.bincount(self._unit)[self._unit]
        where = (np.arange(len(shares)), self._unit)
        return scores @ sparse.csr_array((shares, where), shape=(len(shares), len(self._site)))
