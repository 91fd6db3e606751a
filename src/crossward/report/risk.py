"""What the audit found, in sentences that an ethics board can read."""

from crossward.report.exposure import Audit
from crossward.report.wording import (
    interval,
    listed,
    listed_or_counted,
    observer_name,
    per_hundred,
    with_interval,
)
from crossward.results import Results

LIMITS = (
    "The audit retrains each scheme on random halves of the patients, so it describes the recipe "
    "at half the data, not the released model itself. It bounds leakage from below: a stronger "
    "attack may find more. Observers who deviate from the protocol, model inversion and property "
    "inference are not measured."
)


def risk_sentences(results: Results, audit: Audit, leader: str | None) -> list[str]:
    if not audit.schemes:
        return ["No privacy audit was run, so what these models reveal about patients is unknown."]
    scheme = audit.featured(leader)
    sentences = [
        _observer(audit, scheme, observer, results.schema.outcome)
        for observer in audit.observers_of(scheme)
    ]
    if leaking := [other for other in audit.schemes if other != scheme and _leaks(audit, other)]:
        sentences.append(f"Among the other schemes, the audit found a leak in {listed(leaking)}.")
    if any(finding.code == "diverged" for finding in results.findings):
        sentences.append(
            "Some training failed (see the findings). A failed model can look private, so read "
            "each scheme's risk beside its performance."
        )
    return [*sentences, LIMITS]


def _leaks(audit: Audit, scheme: str) -> bool:
    return any(audit.exposure(scheme, observer).leaks for observer in audit.observers_of(scheme))


def _observer(audit: Audit, scheme: str, observer: str, outcome: str) -> str:
    exposure, who = audit.exposure(scheme, observer), observer_name(observer)
    auc, identified = exposure.auc, exposure.identified
    if not auc.known:
        return f"What {scheme} reveals to {who} could not be measured: {auc.reason}."
    if exposure.leaks:
        text = (
            f"The audit found a leak in {scheme}: {who} can tell better than chance whether a "
            "patient was in the training data."
        )
    elif exposure.leaks is None:
        text = f"The audit cannot say whether {scheme} reveals its training patients to {who}."
    else:
        text = (
            f"Over all patients, the audit of {scheme} found no clear sign that {who} can tell "
            "who was in the training data. That does not show that nothing leaks."
        )
    text += f" The strongest attack's AUC is {with_interval(auc)}, where chance is 0.5."
    if identified.known:
        bounds = interval(identified, per_hundred)
        text += (
            " Wrongly flagging 1 in 100 other patients, an attack identifies "
            f"{per_hundred(identified.value)} in 100 training patients"
            f"{f' (95% interval {bounds})' if bounds else ''}, where chance is 1."
        )
    if sites := audit.exposed(scheme, observer, "site"):
        text += f" Site by site, a leak is clear at {listed_or_counted(sites, 'sites')}."
    if classes := audit.exposed(scheme, observer, "class"):
        names = [f"{outcome} = {name}" for name in classes]
        text += f" Class by class, a leak is clear for {listed_or_counted(names, 'classes')}."
    return text
