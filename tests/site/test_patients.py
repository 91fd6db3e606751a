import numpy as np
import pandas as pd
from helpers import COLUMNS, clinic
from hypothesis import given
from hypothesis import strategies as st

from crossward.data.load import load_cohort
from crossward.plan import Plan
from crossward.protocol.runs import Split
from crossward.randomness import Entropy
from crossward.site.patients import Patients
from crossward.site.records import Records


def patients_of(frame, folds=5):
    cohort = load_cohort(Plan.of(**COLUMNS), frame)
    return cohort, Patients(cohort, [1, 2, 3], Plan(folds=folds), Entropy())


@given(st.integers(0, 50), st.integers(2, 7))
def test_folds_are_stratified_within_each_site(seed, folds):
    cohort, patients = patients_of(clinic(seed=seed), folds)
    counts = pd.crosstab([cohort.site, cohort.outcome], patients.fold)
    assert counts.shape[1] == folds
    assert (counts.max(axis=1) - counts.min(axis=1)).max() <= 1


def test_validation_patients_come_from_the_training_patients():
    _, patients = patients_of(clinic())
    for kind, index in [("fold", 2), ("all", 0), ("half", 5)]:
        training, _ = patients.roles(Split(kind, index))
        fitted, validation = patients.roles(Split(kind, index, tuning=True))
        assert (fitted ^ validation).tolist() == training.tolist()
        assert not (fitted & validation).any()
        assert 0.15 < validation.sum() / training.sum() < 0.25


def test_twins_take_opposite_coins_and_pairs_differ():
    _, patients = patients_of(clinic((900, 600, 450)))
    first, twin, other = (patients.roles(Split("half", n))[0] for n in range(3))
    assert (first ^ twin).all()
    assert 0.45 < first.mean() < 0.55
    assert 0.45 < (first == other).mean() < 0.55


def test_no_audit_run_trains_on_the_hold_out():
    _, patients = patients_of(clinic(), folds=1)
    _, held_out = patients.roles(Split("fold"))
    either = patients.roles(Split("half", 0))[0] | patients.roles(Split("half", 1))[0]
    assert held_out.sum() == 18 + 12 + 9
    assert (either ^ held_out).all()


def test_a_patient_seen_at_several_sites_is_on_one_side_everywhere():
    frame = clinic().assign(person=lambda rows: np.arange(len(rows)) % 50)
    cohort = load_cohort(Plan.of(**COLUMNS, patient="person"), frame)
    records = Records(cohort, [1, 2, 3], Plan(folds=5))
    for split in (Split("fold", 1), Split("half", 3, tuning=True)):
        training, held_out = (
            {p for site in range(3) for p in cohort.patient[records.rows_at(split, site, role)]}
            for role in ("training", "held_out")
        )
        assert training and held_out and not training & held_out
