"""`best`: a logistic regression over all that an observer sees, learnt on other cells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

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
# Its square is still finite in single precision.
_LARGEST_SQUARED = 1e18
# Flatter than Akaike's weights: a patient's cells are not independent evidence.
_CAUTION = 3.0
# More than LiRA's, since the regression can add back what a noisy variance would only blur.
_PRIOR_RUNS = 32


class _Fit(NamedTuple):
    loss: float
    """On new cells: Akaike's, its penalty doubled for dependent cells."""
    weights: Floats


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
    weights = (
        (inside.mean - outside.mean) / spread,
        difficulty,
        np.log(variance / variance.mean()),
    )
    return [column.reshape(signal.shape) for column in (z, *(z * weight for weight in weights))]


def normal_scores(scores: Floats) -> Floats:
    """The same order on a Gaussian scale, so that no tail hides what the order tells."""
    order = scores.argsort(axis=None)
    ordered = scores.take(order)
    edges = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1], True])
    ranks = torch.from_numpy((edges[:-1] + edges[1:]) / scores.size - 1)
    normal = np.empty(scores.size, dtype=np.float32)
    normal[order] = np.repeat(ranks.erfinv_().mul_(2**0.5).float().numpy(), np.diff(edges))
    return normal.reshape(scores.shape)


def combine(columns: Sequence[Floats], member: Bools, block: int, attacks: int = 0) -> Floats:
    """One observer's scores, from all the columns."""
    return combine_each(columns, [range(len(columns))], member, block, attacks, guided=False)[0]


def combine_each(
    columns: Sequence[Floats],
    seen: Sequence[Sequence[int]],
    member: Bools,
    block: int,
    attacks: int,
    guided: bool = True,
) -> Floats:
    """For each observer's `seen` columns, each cell's log odds of membership, up to a constant.

    Several fits are weighted by their expected loss: a free one; if `guided`, one held close to
    the observer's last column, a consensus that needs no learning, for sites with few patients;
    and one for each of the first `attacks` columns alone, for where one attack is almost perfect.
    """
    runs, patients = member.shape
    columns = [_finite(column) for column in columns]
    scores = np.zeros((len(seen), runs * patients), dtype=np.float32)
    for learn, score in cross_fitting(runs, block, np.arange(patients)):
        examples = np.sort(learn.cells(patients)[:_MOST_EXAMPLES])
        if not len(examples):
            continue
        known, truth = _gathered(columns, examples), member.take(examples)
        centre = known.mean(1, keepdims=True)
        known -= centre
        spread = 4 * np.sqrt(np.vecdot(known, known) / len(examples))[:, None] + 1e-9
        _tame(known, spread)
        alone = [_logistic(known[n : n + 1], truth, np.zeros(1), _RIDGE) for n in range(attacks)]
        weights = np.zeros((len(seen), len(columns)), dtype=np.float32)
        for row, own in zip(weights, seen, strict=True):
            row[own] = _weighted_fits(known[own], truth, alone, guided)
        cells = score.cells(patients).reshape(-1, len(score.runs)).T.ravel()
        for start in range(0, len(cells), _MOST_EXAMPLES):
            part = cells[start : start + _MOST_EXAMPLES]
            unseen = _gathered(columns, part)
            unseen -= centre
            scores[:, part] = weights @ _tame(unseen, spread)
    return scores.reshape(len(seen), runs, patients)


def _finite(column: Floats) -> Floats:
    values = column.astype(np.float32, copy=False).ravel()
    return values if np.isfinite(values).all() else np.nan_to_num(values, posinf=0, neginf=0)


def _gathered(columns: Sequence[Floats], cells: Ints) -> Floats:
    table = np.empty((len(columns), len(cells)), dtype=np.float32)
    for row, column in zip(table, columns, strict=True):
        column.take(cells, out=row, mode="clip")
    return table


def _tame(centred: Floats, spread: Floats) -> Floats:
    """In place, 4 arcsinh(centred / spread): one wild value must not decide the fit."""
    # Written out, since without AVX-512 NumPy's arcsinh is seven times as slow as its log.
    for row, own in zip(centred, spread, strict=True):
        size = np.minimum(np.abs(row) / own, _LARGEST_SQUARED)
        np.copysign(4 * np.log(size + np.sqrt(size**2 + 1)), row, out=row)
    return centred


def _weighted_fits(x: Floats, member: Bools, alone: list[_Fit], guided: bool) -> Floats:
    prior = np.zeros(len(x))
    prior[-1] = _CONSENSUS_WEIGHT * guided
    fits = [_logistic(x, member, prior, _RIDGE)]
    if guided:
        tight = np.r_[np.full(len(x) - 1, _TIGHT_RIDGE), _TIGHT_RIDGE / 10]
        fits.append(_logistic(x, member, prior, tight))
    fits += [_Fit(fit.loss, fit.weights * np.eye(len(x))[n]) for n, fit in enumerate(alone)]
    losses = np.array([fit.loss for fit in fits])
    trust = np.exp((losses.min() - losses) / _CAUTION)
    return trust @ np.array([fit.weights for fit in fits]) / trust.sum()


def _logistic(x: Floats, member: Bools, prior: Floats, ridge: Floats | float) -> _Fit:
    """`x` is [columns, examples]."""
    weights, ridges = prior.astype(np.float32), np.broadcast_to(ridge, len(x))
    members = np.count_nonzero(member)
    base_rate = np.float32(np.log((members + 1) / (len(member) - members + 1)))
    sign = 2 * member.astype(np.float32) - 1
    for _ in range(_NEWTON_STEPS):
        # 2p - 1, for the probability p.
        balance = np.tanh((weights @ x + base_rate) / 2)
        weighted = x * np.sqrt(1 - balance**2)
        inverse = np.linalg.inv(weighted @ weighted.T / 4 + np.diag(ridges))
        step = inverse @ (x @ (balance - sign) / 2 + ridges * (weights - prior))
        weights -= step
        if np.abs(step).max() < 0.02:
            break
    margin = sign * (weights @ x + base_rate)
    loss = (np.log(1 + np.exp(-np.abs(margin))) - np.minimum(margin, 0)).sum(dtype=float)
    return _Fit(loss + 2 * (len(weights) - ridges @ inverse.diagonal()), weights)
