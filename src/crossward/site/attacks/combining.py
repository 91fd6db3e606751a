"""`best`: a logistic regression over all that an observer sees, learnt on other cells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, ndtri, softmax

from crossward.arrays import Bools, Floats, Ints
from crossward.site.attacks.references import sides

_PATIENT_GROUPS = 5
_MOST_EXAMPLES = 16_384
_RIDGE = 10.0
_NEWTON_STEPS = 6
# Flatter than Akaike's weights: a patient's cells are not independent evidence.
_CAUTION = 3.0
# More than LiRA's, since the regression can add back what a noisy variance would only blur.
_PRIOR_RUNS = 32


@dataclass(frozen=True)
class Part:
    """Some runs by some patients."""

    runs: Ints
    patients: Ints

    def cells(self, width: int) -> Ints:
        """Their positions in a flattened [runs, width] array, patient by patient."""
        return (self.patients[:, None] + self.runs * width).ravel()


def cross_fitting(runs: int, block: int, patients: Ints) -> Iterator[tuple[Part, Part]]:
    """(learn, score) parts that share no run and no patient; the scored ones cover everything.

    No two groups of patients learn from each other. Chance agreement between them would count
    twice, and make intervals too narrow. A lone run can be split by patient only.
    """
    odd = np.arange(runs) // block % 2 == 1
    group = patients % _PATIENT_GROUPS
    for scored in range(_PATIENT_GROUPS):
        teachers = np.flatnonzero(np.isin((group - scored) % _PATIENT_GROUPS, (1, 2)))
        pupils = np.flatnonzero(group == scored)
        if runs == 1:
            yield Part(np.arange(1), teachers), Part(np.arange(1), pupils)
            continue
        for half in (odd, ~odd):
            yield Part(np.flatnonzero(~half), teachers), Part(np.flatnonzero(half), pupils)


def evidence(signal: Floats, member: Bools, block: int, difficulty: Floats) -> list[Floats]:
    """A signal standardised on the references, and that times what tells how much it matters."""
    inside, outside = sides(signal, member, block)
    variance = (inside.variance(_PRIOR_RUNS) + outside.variance(_PRIOR_RUNS)) / 2
    spread = np.sqrt(variance)
    target = signal.reshape(-1, block, signal.shape[-1])
    z = (target - (inside.mean + outside.mean) / 2) / spread
    relative = np.log(variance / variance.mean())
    weights = (1, (inside.mean - outside.mean) / spread, difficulty, relative)
    return [(z * weight).reshape(signal.shape) for weight in weights]


def normal_scores(scores: Floats) -> Floats:
    """The same order on a Gaussian scale, so that no tail hides what the order tells."""
    _, position, counts = np.unique(scores, return_inverse=True, return_counts=True)
    return ndtri((np.cumsum(counts) - counts / 2) / scores.size)[position].reshape(scores.shape)


def combine(columns: Sequence[Floats], member: Bools, block: int, attacks: int = 0) -> Floats:
    """Each cell's log odds of membership, up to a constant.

    The first `attacks` columns are also fitted alone, and the fits are weighted by their expected
    loss. On few patients, or where one attack is almost perfect, the other columns add only noise.
    """
    runs, patients = member.shape
    table = np.stack([column.ravel() for column in columns], axis=1, dtype=np.float32)
    table = np.nan_to_num(table, copy=False, posinf=0, neginf=0)
    scores = np.zeros(runs * patients)
    for learn, score in cross_fitting(runs, block, np.arange(patients)):
        examples = learn.cells(patients)
        if len(examples):
            examples = examples[:_MOST_EXAMPLES]
            cells = score.cells(patients)
            known, truth, unseen = table[examples], member.ravel()[examples], table[cells]
            choices = [slice(None), *(slice(n, n + 1) for n in range(attacks))]
            fits = [_logistic(known[:, own], truth, unseen[:, own]) for own in choices]
            losses, guesses = zip(*fits, strict=True)
            scores[cells] = softmax(-np.array(losses) / _CAUTION) @ np.array(guesses)
    return scores.reshape(runs, patients)


def _logistic(examples: Floats, member: Bools, unseen: Floats) -> tuple[float, Floats]:
    """Akaike's estimate of the loss on new cells, and the scores of `unseen`."""
    centre, spread = examples.mean(0), examples.std(0) + 1e-9

    def design(values: Floats) -> Floats:
        # One wild value must not decide the fit.
        standard = np.arcsinh((values - centre) / (4 * spread)) * 4
        return np.column_stack([standard, np.ones(len(values), dtype=np.float32)])

    x = design(examples)
    weights = np.zeros(x.shape[1], dtype=np.float32)
    prior = np.log((member.sum() + 1) / ((~member).sum() + 1)).astype(np.float32)
    for _ in range(_NEWTON_STEPS):
        p = expit(x @ weights + prior)
        hessian = (x.T * (p * (1 - p))) @ x + _RIDGE * np.eye(len(weights))
        step = np.linalg.solve(hessian, x.T @ (p - member) + _RIDGE * weights)
        weights -= step
        if np.abs(step).max() < 0.01:
            break
    loss = -log_expit(np.where(member, 1, -1) * (x @ weights + prior)).sum()
    freedom = len(weights) - _RIDGE * np.trace(np.linalg.inv(hessian))
    return float(loss + freedom), design(unseen) @ weights
