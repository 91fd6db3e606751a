"""What the audit found, in sentences that an ethics board can read."""

from crossward.report.estimates import Estimate
from crossward.report.exposure import Audit, Exposure
from crossward.report.wording import (
    decimal,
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
    if others := _other_leaks(audit, scheme):
        sentences.append(f"The audit found a leak in other schemes: {listed(others)}.")
    if any(finding.code == "diverged" for finding in results.findings):
        sentences.append(
            "Some training failed (see the findings). A failed model can look private, so read "
            "each scheme's risk beside its performance."
        )
    return [*sentences, LIMITS]


def _other_leaks(audit: Audit, featured: str) -> list[str]:
    """Each with its highest attack AUC, the most exposed first."""
    aucs = {}
    for scheme in audit.schemes:
        exposures = [audit.exposure(scheme, observer) for observer in audit.observers_of(scheme)]
        leaks = [exposure.auc.value for exposure in exposures if exposure.leaks]
        if leaks and scheme != featured:
            aucs[scheme] = max(leaks)
    return [
        f"{scheme} ({'' if position else 'attack AUC '}{decimal(aucs[scheme])})"
        for position, scheme in enumerate(sorted(aucs, key=lambda name: -aucs[name]))
    ]


def _observer(audit: Audit, scheme: str, observer: str, outcome: str) -> str:
    exposure, who = audit.exposure(scheme, observer), observer_name(observer)
    auc = exposure.auc
    if not auc.known:
        return f"What {scheme} reveals to {who} could not be measured: {auc.reason}."
    parts = [
        _finding(exposure, scheme, who),
        f"The strongest attack's AUC is {with_interval(auc)}: shown one training patient and one "
        f"other, it picks the right one {100 * auc.value:.0f} times in 100, where chance is 50.",
        _identified(exposure.identified),
    ]
    if sites := audit.exposed(scheme, observer, "site"):
        parts.append(
            f"Site by site, the audit found a leak at {listed_or_counted(sites, 'sites')}."
        )
    # Where the whole leaks, its classes are expected to.
    if not exposure.leaks and (classes := audit.exposed(scheme, observer, "class")):
        names = listed_or_counted([f"{outcome} = {name}" for name in classes], "classes")
        parts.append(f"Class by class, the audit found a leak for {names}.")
    return " ".join(parts)


def _finding(exposure: Exposure, scheme: str, who: str) -> str:
    if exposure.leaks is None:
        return f"The audit cannot say whether {scheme} reveals its training patients to {who}."
    if not exposure.leaks:
        return (
            f"Over all patients, the audit of {scheme} found no clear sign that {who} can tell "
            "who was in the training data. That does not show that nothing leaks."
        )
    # Many runs make a tiny advantage certain, so its size is said too.
    slight = exposure.auc.high < 0.55 and not exposure.identified.high >= 0.02
    margin = "slightly better than chance, on average," if slight else "better than chance"
    return (
        f"The audit found a leak in {scheme}: {who} can guess {margin} whether a patient was in "
        "the training data."
    )


def _identified(rate: Estimate) -> str:
    if not rate.known:
        return (
            "How many patients an attack can identify at 1% false alarms was not measured: "
            f"{rate.reason}."
        )
    bounds = f" (95% interval {interval(rate, per_hundred)})" if rate.has_interval else ""
    return (
        "Wrongly flagging 1 in 100 other patients, an attack identifies "
        f"{per_hundred(rate.value)} in 100 training patients{bounds}, where chance is 1."
    )
