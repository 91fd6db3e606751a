"""`best`: a logistic regression over all that an observer sees, learnt on other cells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, ndtri, softmax

from crossward.arrays import Bools, Floats, Ints
from crossward.site.attacks.references import sides

EVIDENCE_COLUMNS = 4
"""For each signal. The first is the signal itself, standardised."""
_PATIENT_GROUPS = 5
_MOST_EXAMPLES = 16_384
_RIDGE = 10.0
_TIGHT_RIDGE = 1000.0
_CONSENSUS_WEIGHT = 0.25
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


def combine(
    columns: Sequence[Floats],
    member: Bools,
    block: int,
    attacks: int = 0,
    consensus: Floats | None = None,
) -> Floats:
    """Each cell's log odds of membership, up to a constant.

    Several fits are weighted by their expected loss: a free one; one held close to `consensus`, a
    score that needs no learning, for sites with few patients; and one for each of the first
    `attacks` columns alone, for where one attack is almost perfect.
    """
    runs, patients = member.shape
    guided = consensus is not None
    columns = [*columns, *([] if consensus is None else [consensus])]
    table = np.stack([column.ravel() for column in columns], axis=1, dtype=np.float32)
    table = np.nan_to_num(table, copy=False, posinf=0, neginf=0)
    prior = np.zeros(len(columns))
    prior[-1] = _CONSENSUS_WEIGHT * guided
    tight = np.r_[np.full(len(columns) - 1, _TIGHT_RIDGE), _TIGHT_RIDGE / 10]
    free = np.full(len(columns), _RIDGE)
    choices = [(slice(None), free), *[(slice(None), tight)] * guided]
    choices += [(slice(n, n + 1), free) for n in range(attacks)]
    scores = np.zeros(runs * patients)
    for learn, score in cross_fitting(runs, block, np.arange(patients)):
        examples, cells = learn.cells(patients)[:_MOST_EXAMPLES], score.cells(patients)
        if len(examples):
            known, unseen = _standardised(table[examples], table[cells])
            truth = member.ravel()[examples]
            fits = [
                _logistic(known[:, own], truth, prior[own], ridge[own]) for own, ridge in choices
            ]
            trust = softmax([-loss / _CAUTION for loss, _ in fits])
            weights = np.zeros(len(columns), dtype=np.float32)
            for (own, _), (_, fitted), share in zip(choices, fits, trust, strict=True):
                weights[own] += share * fitted
            scores[cells] = unseen @ weights
    return scores.reshape(runs, patients)


def _standardised(known: Floats, unseen: Floats) -> tuple[Floats, Floats]:
    centre, spread = known.mean(0), 4 * known.std(0) + 1e-9
    # One wild value must not decide the fit.
    return np.arcsinh((known - centre) / spread) * 4, np.arcsinh((unseen - centre) / spread) * 4


def _logistic(x: Floats, member: Bools, prior: Floats, ridge: Floats) -> tuple[float, Floats]:
    """The loss on new cells (Akaike's, its penalty doubled for dependent cells), and weights."""
    weights = prior.astype(np.float32)
    base_rate = np.log((member.sum() + 1) / ((~member).sum() + 1)).astype(np.float32)
    for _ in range(_NEWTON_STEPS):
        p = expit(x @ weights + base_rate)
        inverse = np.linalg.inv((x.T * (p * (1 - p))) @ x + np.diag(ridge))
        step = inverse @ (x.T @ (p - member) + ridge * (weights - prior))
        weights -= step
        if np.abs(step).max() < 0.02:
            break
    loss = -log_expit(np.where(member, 1, -1) * (x @ weights + base_rate)).sum()
    return float(loss + 2 * (len(weights) - ridge @ inverse.diagonal())), weights
