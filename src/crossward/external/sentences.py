"""What the audit found, in sentences that an ethics board can read."""

import math
from collections.abc import Callable

from crossward.external.result import NOT_COMPARED, ModelAudit
from crossward.external.sites import MODEL
from crossward.report.estimates import Estimate, privacy_estimates
from crossward.report.wording import decimal, interval, per_hundred, with_interval

_BOUND = (
    "An audit bounds leakage from below: a stronger attack may find more. Those who took part in "
    "training, model inversion and property inference are not measured."
)


def sentences(audit: ModelAudit) -> list[str]:
    figure = figures_of(audit)
    auc, identified = figure("best", "auc"), figure("best", "tpr_at_1pct_fpr")
    if not auc.known:
        return [f"What the model reveals could not be measured: {auc.reason}.", _BOUND]
    # Three one-sided tests that move together: about 5 false alarms in 100.
    found = auc.low > 0.5 or identified.low > 0.01 or figure("loss", "auc").low > 0.5
    return [
        _verdict(audit, found),
        f"The combined attack's AUC is {with_interval(auc)}: shown one training patient and one "
        f"other, it picks the right one {100 * auc.value:.0f} times in 100, where chance is 50.",
        _identified(identified),
        *_performance(audit),
        _method(audit),
        _BOUND,
    ]


def figures_of(audit: ModelAudit) -> Callable[..., Estimate]:
    estimates = privacy_estimates(audit.privacy)

    def figure(attack: str, metric: str, scope: str = "overall", group: str = "") -> Estimate:
        observer = "control" if attack in ("negative", "positive") else "outsider"
        where = {"scheme": MODEL, "observer": observer, "scope": scope, "group": group}
        return estimates.get(**where, attack=attack, metric=metric)

    return figure


def _verdict(audit: ModelAudit, found: bool) -> str:
    codes = {finding.code for finding in audit.findings}
    if "control-failed" in codes:
        return "The audit failed its own controls, so it gives no verdict."
    if not found:
        return (
            "The audit found no clear sign that an outsider who holds the model can tell who was "
            "in the training data. That does not show that nothing leaks."
        )
    if NOT_COMPARED.code in codes:
        return (
            "An attack tells members from non-members better than chance. The groups' records "
            "could not be compared, so that may be leakage or a difference between the groups."
        )
    return (
        "The audit found a leak: an outsider who holds the model can guess better than chance "
        "whether a patient was in the training data."
    )


def _identified(rate: Estimate) -> str:
    if not rate.known:
        return f"How many patients it identifies at 1% false alarms is unknown: {rate.reason}."
    return (
        f"At one false accusation in 100, it identifies {per_hundred(rate.value)} in 100 training "
        f"patients (95% interval {interval(rate, per_hundred)}); chance is 1."
    )


def _performance(audit: ModelAudit) -> list[str]:
    own = audit.performance
    sentence = (
        f"For patients it was not trained on, the model's {own.metric} is {decimal(own.value)}, "
        f"where chance is {own.chance:g}."
    )
    return [sentence] * math.isfinite(own.value)


def _method(audit: ModelAudit) -> str:
    if audit.runs:
        return (
            f"The model was trained {audit.runs} times on random halves of the patients, so this "
            "describes the recipe at half the data, not a released model."
        )
    compared = (
        "A classifier could not tell the two groups apart by their records. It cannot see a "
        "difference in what the tables do not hold. "
    )
    return compared * (NOT_COMPARED not in audit.findings) + (
        "Attacks on one model's predictions can find several times fewer patients than those "
        "with reference runs: to run those, give the training itself with --train."
    )
