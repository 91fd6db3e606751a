"""What the ledgers prove, and whether the audit agrees."""

import math
from dataclasses import dataclass

import numpy as np

from crossward.arrays import Floats
from crossward.audit.privacy import Audit
from crossward.audit.roc import FALSE_POSITIVE_RATES
from crossward.errors import Finding
from crossward.protocol.private import EPSILON_STEPS, Spent

_CURVE = np.geomspace(1e-4, 1, 41)


@dataclass(frozen=True)
class Ceiling:
    """The highest true-positive rate that any attack can have (Kairouz, Oh and Viswanath 2015)."""

    epsilons: Floats
    deltas: Floats

    def tpr(self, fpr: float) -> float:
        odds = np.exp(self.epsilons)
        bounds = np.minimum(odds * fpr + self.deltas, 1 - (1 - self.deltas - fpr) / odds)
        return float(min(bounds.min(), 1.0))


def lower_bound(tpr: float, fpr: float, delta: float) -> float:
    """The least epsilon at which an attack could do this well."""
    return math.log(max((tpr - delta) / fpr, 1.0))


def add_guarantee(audit: Audit, scheme: str) -> None:
    """Adds the scheme's epsilon, the largest of the sites', and its ceiling to the audit."""
    sites, plan = audit.sites, audit.plan
    assert plan.budget
    accounts = [sites.ask(site, Spent(scheme)) for site in range(len(sites.names))]
    ceiling = Ceiling(EPSILON_STEPS * plan.budget, np.max([a.deltas for a in accounts], axis=0))
    epsilon = max(account.epsilon for account in accounts)
    figures = [("overall", "", "epsilon", epsilon)]
    figures += [
        ("site", n, "epsilon", a.epsilon) for n, a in zip(sites.names, accounts, strict=True)
    ]
    figures += [("overall", "", m, ceiling.tpr(fpr)) for m, fpr in FALSE_POSITIVE_RATES.items()]
    note = f"an upper bound, at delta {plan.delta:g}"
    found = audit.privacy_table().query(
        "scheme == @scheme and attack == 'best' and scope == 'overall'"
    )
    audit.rows += [(scheme, "any", "ceiling", *f, math.nan, math.nan, None, note) for f in figures]
    audit.curves += [(scheme, "ceiling", fpr, ceiling.tpr(fpr)) for fpr in _CURVE.tolist()]

    measured = found[found["metric"].isin(list(FALSE_POSITIVE_RATES))].dropna(subset="low")
    for observer, own in measured.groupby("observer", sort=False):
        rates = own["metric"].map(FALSE_POSITIVE_RATES)
        bound = max(map(lower_bound, own["low"], rates, [plan.delta] * len(own)))
        figure = ("epsilon_lower_bound", bound, math.nan, math.nan, None, "")
        audit.rows.append((scheme, observer, "best", "overall", "", *figure))
        if bound > epsilon:
            message = (
                f"The audit of {scheme} shows an epsilon of at least {bound:.2f} ({observer}), "
                f"above the {epsilon:.2f} claimed. That is a fault: do not rely on the guarantee."
            )
            audit.findings.append(Finding("guarantee-broken", message, scheme))
