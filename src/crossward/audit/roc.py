"""Risk figures and their intervals, from histograms of members' and non-members' scores."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from crossward.arrays import Floats, Ints, ratio
from crossward.evaluation.intervals import Estimate
from crossward.evaluation.ranking import BINS, auc_within_folds, fixed_bins
from crossward.protocol.audit import Histogram, Risk, Variation

FALSE_POSITIVE_RATES = {
    "tpr_at_10pct_fpr": 0.1,
    "tpr_at_1pct_fpr": 0.01,
    "tpr_at_0.1pct_fpr": 0.001,
}
FEWEST_ACCUSED = 10
"""A false-positive rate is reported only where it means this many distinct patients."""
_CURVE_POINTS = 40
# With one degree of freedom, t would widen most intervals far more than they need.
_FEWEST_FREEDOM = 1.2


def score_bins(scores: Floats) -> Ints:
    return fixed_bins(scores, finest=0.01, largest=10_000)


@dataclass(frozen=True)
class Roc:
    metrics: list[str]
    values: Floats
    """[metrics, groups]."""
    influence: Floats
    """Of one score on each value, [metrics, groups, member, bins]."""


def _rates(counts: Ints) -> Floats:
    """[..., n] is the share in bin n or above; an extra last point accuses nobody."""
    above = np.zeros((*counts.shape[:-1], counts.shape[-1] + 1))
    above[..., :-1] = counts[..., ::-1].cumsum(-1)[..., ::-1]
    return above / np.maximum(above[..., :1], 1)


def curve(histogram: Histogram) -> list[tuple[float, float]]:
    """(FPR, TPR) points of the first group, spaced for log axes, as far down as is reported."""
    fpr, tpr = _rates(histogram.counts[:1])[0]
    lowest = FEWEST_ACCUSED / max(histogram.distinct[0, 0], 1)
    wanted = np.geomspace(min(lowest, 1), 1, _CURVE_POINTS)
    cuts = dict.fromkeys(int((fpr <= rate).argmax()) for rate in wanted)
    return [(float(fpr[cut]), float(tpr[cut])) for cut in cuts if fpr[cut]]


def read_roc(counts: Ints, guesses: bool) -> Roc:
    """From counts [groups, member, bins]. An attack that `guesses` says member above zero."""
    auc, on_auc = auc_within_folds(counts[:, None])
    figures = {"auc": (auc, on_auc[:, 0])}
    totals = counts.sum(-1, keepdims=True)
    rates = _rates(counts)

    def rate_at(cut: Ints) -> Floats:
        return rates[np.arange(len(cut)), :, cut]

    def at(cut: Ints) -> tuple[Floats, Floats]:
        """(FPR, TPR) for each group, and one score's influence on its own side's rate."""
        rate = rate_at(cut)
        accused = np.arange(counts.shape[-1]) >= cut[:, None, None]
        return rate, np.where(accused, *(ratio(n - rate[..., None], totals) for n in (1, 0)))

    def cut_for(fpr: float) -> Ints:
        return (rates[:, 0] <= fpr + 1e-12).argmax(-1)

    for metric, fpr in FALSE_POSITIVE_RATES.items():
        rate, influence = at(cut_for(fpr))
        # The threshold is estimated too: non-members move it, and TPR follows along the curve.
        rise = rate_at(cut_for(1.5 * fpr)) - rate_at(cut_for(0.5 * fpr))
        influence[:, 0] *= -ratio(rise[:, 1], rise[:, 0])[:, None]
        figures[metric] = (rate[:, 1], influence)
    if guesses:
        rate, influence = at(np.full(len(counts), BINS // 2))
        accused = rate.sum(1)
        slopes = ratio(rate[:, ::-1] * [-1, 1], accused[:, None] ** 2)
        figures["precision"] = (ratio(rate[:, 1], accused, np.nan), influence * slopes[..., None])
        figures["recall"] = (rate[:, 1], influence * np.array([0, 1])[:, None])
    values, influences = zip(*figures.values(), strict=True)
    return Roc(list(figures), np.stack(values), np.stack(influences))


def risks(roc: Roc, histogram: Histogram, variation: Variation, min_cell: int) -> list[list[Risk]]:
    """Each group's figures."""
    small = histogram.distinct.min(1) < min_cell
    # The other groups' sizes would give a small one's away.
    hidden = (small & (histogram.patients > 0)).any()
    by_group = []
    for group, patients in enumerate(histogram.patients.tolist()):
        own = []
        for m, metric in enumerate(roc.metrics):
            estimate = clustered(roc.values[m, group], variation, (m, group), patients)
            needed = round(FEWEST_ACCUSED / FALSE_POSITIVE_RATES.get(metric, math.inf))
            shown = None if hidden or small[group] else patients
            if small[group]:
                own.append(no_risk(metric, shown, f"fewer than {min_cell} patients"))
            elif histogram.distinct[group, 0] < needed:
                note = f"this false-positive rate needs {needed:,} non-members"
                own.append(no_risk(metric, shown, note))
            elif math.isnan(estimate.value):
                own.append(no_risk(metric, shown, "the attack called nobody a member"))
            else:
                cases = int(histogram.distinct[group].min())
                own.append(Risk(metric, estimate.value, *estimate.proportion(cases), shown))
        by_group.append(own)
    return by_group


def clustered(value: float, variation: Variation, at: tuple[int, int], patients: int) -> Estimate:
    """Clustered both by patient and by pair of runs (Cameron, Gelbach and Miller 2011).

    Few pairs say little about how pairs vary, so their part is widened by Student's t.
    """
    pairs = variation.pairs[at]
    freedom = max(len(pairs) - 1, 1)
    widening = (stdtrit(max(freedom, _FEWEST_FREEDOM), 0.975) / ndtri(0.975)) ** 2
    by_pair = max(pairs @ pairs * len(pairs) / freedom * widening - variation.cells[at], 0.0)
    return Estimate(float(value), float(variation.patients[at] + by_pair), max(patients - 1, 1))


def precision_at(prior: float, figures: list[Risk]) -> Risk:
    """Of the patients accused at 1% FPR, the share who are members, if `prior` of suspects are."""
    metric = "tpr_at_1pct_fpr"
    (tpr,) = (risk for risk in figures if risk.metric == metric)
    false = (1 - prior) * FALSE_POSITIVE_RATES[metric]
    value, low, high = (prior * r / (prior * r + false) for r in (tpr.value, tpr.low, tpr.high))
    return Risk("precision_at_prior", value, low, high, tpr.patients, tpr.note)


def no_risk(metric: str, patients: int | None, note: str) -> Risk:
    return Risk(metric, math.nan, math.nan, math.nan, patients, note)
