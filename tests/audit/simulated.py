"""Made-up audit runs, in which the truth is known."""

import numpy as np

from crossward.audit.roc import score_bins
from crossward.site.attacks.neighbours import Neighbours
from crossward.site.attacks.suite import Signals, Suite
from crossward.site.attacks.tallying import Scored


def coins(random, runs, patients, block=2):
    """[runs, patients]: each patient is left out once in each block."""
    left_out = random.integers(block, size=(runs // block, 1, patients))
    return (left_out != np.arange(block)[:, None]).reshape(runs, patients)


def signals(random, member, memory=0.0):
    """Patients differ far more than runs do, as they do in real models."""
    patients = member.shape[1]
    noise = random.normal(size=member.shape) * random.uniform(0.7, 1.3, patients)
    return 2 * random.normal(size=patients) + noise + memory * member


def as_signals(final, **traces):
    return Signals(final, -np.logaddexp(0, -final), traces)


def suite_of(random, member):
    inputs = random.normal(size=(member.shape[1], 3))
    return Suite(member, 2, Neighbours(np.arange(len(inputs)) % 4, lambda rows: inputs[rows]))


def figures(scores, member, guesses=False):
    scored = Scored(score_bins(scores), member, np.zeros(member.shape[1], dtype=int), 1)
    return {risk.metric: risk for risk in scored.risks(guesses, min_cell=5)[0]}
