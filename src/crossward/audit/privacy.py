"""One scheme's rows of the privacy table, and its ROC curves."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from crossward.audit.roc import (
    FALSE_POSITIVE_RATES,
    clustered,
    curve,
    no_risk,
    precision_at,
    read_roc,
    risks,
)
from crossward.errors import Finding
from crossward.evaluation.intervals import Estimate
from crossward.plan import Plan
from crossward.protocol.audit import (
    MOST_EXPOSED,
    NEGATIVE_CONTROL,
    OVERALL,
    POSITIVE_CONTROL,
    Bin,
    LossGap,
    Observers,
    OwnRisk,
    Risk,
    Scope,
    Vary,
    View,
)
from crossward.protocol.sites import Sites

COLUMNS = [
    *("scheme", "observer", "attack", "scope", "group"),
    *("metric", "value", "low", "high", "patients", "note"),
]
LIRA_BLOCKS = 3
"""The target's block of runs, and two more to show a variance."""
# The negative control fails at about one audit in 10,000 by chance.
_WIDENING = 2.0
_POSITIVE_AUC = 0.9

Row = tuple[object, ...]


def distinct_observers(observers: Observers) -> Observers:
    """Observers who see the same need only one attack between them."""
    first = {traces: name for name, traces in reversed(observers.items())}
    return {name: traces for name, traces in observers.items() if first[traces] == name}


@dataclass
class Audit:
    """Reads the scores that the sites keep after an attack, scheme by scheme."""

    sites: Sites
    plan: Plan
    scopes: list[Scope]
    """Beside all patients, each site and the most exposed."""
    rows: list[Row] = field(default_factory=list)
    curves: list[Row] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def read(self, scheme: str, observers: Observers) -> None:
        for attack in ("loss", "shokri", "lira", "rmia"):
            self.read_attack(scheme, View("outsider", attack))
        self.read_loss_gap(scheme)
        by_traces = {}
        for observer, traces in distinct_observers(observers).items():
            view = View(observer, "best")
            counts = self.sites.sum(Bin(view, OVERALL))
            by_traces[traces] = [*self._view(view), *self._scope(view, MOST_EXPOSED)], curve(counts)
        for observer, traces in observers.items():
            figures, points = by_traces[traces]
            self._add(scheme, View(observer, "best"), figures)
            self.curves += [(scheme, observer, *point) for point in points]
        self.read_controls(scheme)

    def read_attack(self, scheme: str, view: View) -> None:
        needed = LIRA_BLOCKS * self.plan.audit_block
        if view.attack == "lira" and (self.plan.audit_runs or 0) < needed:
            self.leave_empty(scheme, view, f"lira needs --audit-runs {needed} or more")
        else:
            self._add(scheme, view, self._view(view))

    def leave_empty(self, scheme: str, view: View, reason: str) -> None:
        empty = [no_risk(metric, None, reason) for metric in ("auc", *FALSE_POSITIVE_RATES)]
        self._add(scheme, view, [("overall", "", risk) for risk in empty])

    def read_loss_gap(self, scheme: str) -> None:
        self._add(scheme, View("outsider", "loss"), [("overall", "", self._loss_gap())])

    def read_curve(self, scheme: str, view: View) -> None:
        points = curve(self.sites.sum(Bin(view, OVERALL)))
        self.curves += [(scheme, view.observer, *point) for point in points]

    def privacy_table(self) -> pd.DataFrame:
        return privacy_table(self.rows)

    def roc_table(self) -> pd.DataFrame:
        return pd.DataFrame(self.curves, columns=["scheme", "observer", "fpr", "tpr"])

    def _add(self, scheme: str, view: View, figures: list[tuple[str, str, Risk]]) -> None:
        head = (scheme, view.observer, view.attack)
        self.rows += [(*head, scope, group, *vars(risk).values()) for scope, group, risk in figures]

    def _view(self, view: View) -> list[tuple[str, str, Risk]]:
        figures = list(self._scope(view, OVERALL))
        figures += [("overall", "", precision_at(self.plan.prior, [risk for *_, risk in figures]))]
        for site, name in enumerate(self.sites.names):
            figures += [("site", name, risk) for risk in self.sites.ask(site, OwnRisk(view))]
        return figures + [figure for scope in self.scopes for figure in self._scope(view, scope)]

    def _scope(self, view: View, scope: Scope) -> Iterator[tuple[str, str, Risk]]:
        histogram = self.sites.sum(Bin(view, scope))
        roc = read_roc(histogram.counts, guesses=view.attack == "shokri")
        variation = self.sites.sum(Vary(view, scope, roc.influence))
        by_group = risks(roc, histogram, variation, self.plan.min_cell)
        for group, own in zip(scope.groups, by_group, strict=True):
            name = f"{scope.column} = {group}" if scope.column else group
            yield from ((scope.kind, name, risk) for risk in own)

    def _loss_gap(self) -> Risk:
        gap = self.sites.sum(LossGap())
        if not gap.patients or not math.isfinite(gap.total):
            return no_risk("loss_gap", None, "no loss could be measured")
        total = clustered(gap.total, gap.variation, (0, 0), gap.patients)
        mean = Estimate.sum([total], [1 / gap.patients])
        return Risk("loss_gap", mean.value, *mean.symmetric(), gap.patients)

    def read_controls(self, scheme: str) -> None:
        negative, positive = (
            next(self._scope(view, OVERALL))[2] for view in (NEGATIVE_CONTROL, POSITIVE_CONTROL)
        )
        self._add(scheme, NEGATIVE_CONTROL, [("overall", "", negative)])
        self._add(scheme, POSITIVE_CONTROL, [("overall", "", positive)])
        problems = []
        if abs(negative.value - 0.5) > _WIDENING * (negative.high - negative.low) / 2:
            problems.append(f"found a leak where there is none (AUC {negative.value:.3f})")
        if positive.high < _POSITIVE_AUC:
            problems.append(f"missed much of a planted leak (AUC {positive.value:.3f})")
        if problems:
            message = (
                f"In its controls, the audit of {scheme} {' and '.join(problems)}. Do not rely on "
                "its figures; more patients or --audit-runs may help."
            )
            self.findings.append(Finding("control-failed", message, scheme))


def privacy_table(rows: list[Row]) -> pd.DataFrame:
    types = {"value": "float", "low": "float", "high": "float", "patients": "Int64"}
    return pd.DataFrame(rows, columns=COLUMNS).astype(types)
