"""The patients that one site audits."""

from functools import cached_property

import numpy as np
import torch
from scipy import sparse

from crossward.arrays import Bools, Floats, Ints
from crossward.protocol.runs import Split
from crossward.randomness import key, stream
from crossward.site.attacks.combining import Part, cross_fitting
from crossward.site.attacks.neighbours import Neighbours
from crossward.site.attacks.shokri import Lesson, Recipe, shokri_scores
from crossward.site.inputs import Inputs
from crossward.site.machine import Machine
from crossward.site.records import Records


class Panel:
    """Patients are in a random order, so any stretch of them is a fair sample."""

    def __init__(self, records: Records, site: int, runs: int, inputs: Inputs, machine: Machine):
        self._records, self._inputs, self._machine = records, inputs, machine
        self._site, self._secret = site, records.secrets[site]
        cohort, patients = records.cohort, records.patients
        rows = records.site_rows[site]
        self.rows = records.large_enough([rows[patients.trainable[cohort.patient[rows]]]])
        unit = records.patient_at_site(self.rows)
        self.size = len(np.unique(unit))
        self._unit = stream(self._secret, "panel").permutation(self.size)[unit]
        self.first_rows = self.rows[np.unique(self._unit, return_index=True)[1]]
        patient = cohort.patient[self.first_rows]
        self.classes = patients.outcome[patient]
        self.block = patients.block
        coins = [patients.roles(Split("half", run))[0][patient] for run in range(runs)]
        self.member: Bools = np.array(coins, dtype=bool).reshape(runs, self.size)

    def by_patient(self, values: Floats) -> Floats:
        """[runs, rows] to the mean over each patient's rows."""
        return np.ascontiguousarray(values @ self._averager)

    @cached_property
    def _averager(self) -> sparse.csr_array:
        shares = 1 / np.bincount(self._unit)[self._unit]
        where = (np.arange(len(shares)), self._unit)
        return sparse.csr_array((shares, where), shape=(len(shares), self.size))

    @cached_property
    def neighbours(self) -> Neighbours:
        def inputs_of(patients: Ints) -> Floats:
            rows = torch.from_numpy(self.first_rows[patients]).to(self._machine.device)
            return self._inputs.take(rows).cpu().numpy()

        return Neighbours(self.classes, inputs_of)

    def trained_on(self) -> Floats:
        """1 where a run's training rows hold the patient, looked up as the trainer does."""
        splits = [Split("half", run) for run in range(len(self.member))]
        own = [self._records.rows_at(split, self._site, "training") for split in splits]
        return self.by_patient(np.array([np.isin(self.rows, rows) for rows in own], dtype=float))

    def false_coins(self) -> Bools:
        """Each patient gets another's coins, which had no part in training on them."""
        return np.roll(self.member, 1, axis=1)

    def shokri(self, predictions: Floats) -> Floats:
        """From each run's rows in turn: one classifier a class."""
        runs, width = len(self.member), len(self.rows)
        member = self.member[:, self._unit].ravel()
        outcome = self._records.cohort.outcome[self.rows]
        lessons = []
        for label in np.unique(outcome).tolist():
            own = np.flatnonzero(outcome == label)
            for n, parts in enumerate(cross_fitting(runs, self.block, self._unit[own])):
                learn, score = (Part(part.runs, own[part.patients]).cells(width) for part in parts)
                lessons.append(Lesson(key(self._secret, label, n), learn, score))
        scores = shokri_scores(self._machine, predictions, member, lessons, Recipe())
        return self.by_patient(scores.reshape(runs, width))
