"""What the audit found, in sentences that an ethics board can read."""

from crossward.plan import Plan
from crossward.report.exposure import MOST_EXPOSED, RATES, USUAL_RATE, Audit, Exposure
from crossward.report.wording import (
    decimal,
    interval,
    listed,
    listed_or_counted,
    observer_name,
    per_hundred,
    rounded_up,
    site_list,
)
from crossward.results import Results

ENSEMBLE = "Whoever holds the ensemble's saved files has each site's model, and so is an insider."


def risk_sentences(results: Results, audit: Audit, featured: str | None) -> list[str]:
    """The outsider, the worst observer inside, any guarantee, and the limits."""
    guarantee = _guarantee(results.plan, audit, featured)
    if not audit.schemes:
        unknown = "was not measured" if guarantee else "is unknown"
        none = f"No privacy audit was run, so what these models reveal about patients {unknown}."
        return [*guarantee, none]
    scheme, outcome = audit.featured(featured), results.schema.outcome
    sentences = [_outside(audit, scheme, outcome), _inside(audit, scheme, outcome), *guarantee]
    if not audit.leaks(scheme) and (others := [s for s in audit.schemes if audit.leaks(s)]):
        sentences.append(f"The audit found a leak in other schemes: {listed(others)}.")
    if any(finding.code == "diverged" for finding in results.findings):
        sentences.append(
            "Some training failed (see the findings). A failed model can look private, so read "
            "each scheme's risk beside its performance."
        )
    sentences.append(f"The audit is of {_subject(results.plan)}. A stronger attack may find more.")
    return [sentence for sentence in sentences if sentence]


def audit_limits(plan: Plan) -> str:
    method = (
        "Each released model is trained on 4 in 5 patients, and the rest are its non-members"
        if plan.audit_released
        else "The audit retrains each scheme on random halves of the patients"
    )
    return (
        f"{method}, so the figures are those of {_subject(plan)}. They bound leakage from below: "
        "a stronger attack may find more. Observers who deviate from the protocol, model "
        "inversion and property inference are not measured."
    )


def identifies(exposure: Exposure, who: str) -> str:
    """A clause, to begin or to end a sentence."""
    rate, fpr = exposure.identified, RATES[exposure.rate]
    if not rate.known:
        return f"how many patients {who} can identify was not measured: {rate.reason}"
    bounds = f" (95% interval {interval(rate, per_hundred)})" if rate.has_interval else ""
    return (
        f"at one false accusation in {1 / fpr:.0f}, {who} identifies {per_hundred(rate.value)} in "
        f"100 training patients{bounds}; chance is {100 * fpr:.0f}"
    )


def _subject(plan: Plan) -> str:
    if plan.audit_released:
        return "the released model itself"
    return "the recipe at half the data, not the released model itself"


def _outside(audit: Audit, scheme: str, outcome: str) -> str:
    if doubt := audit.doubt(scheme):
        return f"The audit gives no verdict on what {scheme} reveals: {doubt}."
    text = _observer(audit, scheme, ["outsider"], outcome)
    if found := audit.outscoring(scheme):
        attack, auc = found
        text += (
            f" The {attack} attack by itself scored higher (AUC {decimal(auc.value)}), so these "
            "figures may understate the risk."
        )
    return text


def _inside(audit: Audit, scheme: str, outcome: str) -> str:
    parts = []
    if not audit.doubt(scheme) and (worst := audit.worst_inside(scheme)):
        parts.append(_observer(audit, scheme, worst, outcome))
    return " ".join(parts + [ENSEMBLE] * (scheme == "ensemble"))


def _observer(audit: Audit, scheme: str, observers: list[str], outcome: str) -> str:
    exposure = audit.exposure(scheme, observers[0])
    who = listed([observer_name(observer) for observer in observers], "or")
    if not exposure.auc.known:
        return f"What {scheme} reveals to {who} could not be measured: {exposure.auc.reason}."
    if observers == ["outsider"]:
        text = f"With {scheme}, {identifies(exposure, who)}."
    else:
        text = f"Inside the federation, the highest figure is for {who}: "
        text += f"{identifies(exposure, 'it')}."
    text += f" {_finding(exposure)}"
    # Where the whole clearly leaks, its parts are expected to.
    mild = not exposure.leaks or _slight(exposure)
    if mild and (parts := _exposed_parts(audit, scheme, observers[0], outcome)):
        return f"{text} Within groups, it found a leak {listed(parts)}."
    return text


def _finding(exposure: Exposure) -> str:
    auc = f"(attack AUC {decimal(exposure.auc.value)}, where chance is 0.5)"
    if exposure.leaks is None:
        return f"The audit cannot say whether there is a leak {auc}."
    if not exposure.leaks:
        return f"Over all patients the audit found no clear leak {auc}; it does not rule one out."
    return f"The audit found a leak{', slight on average' * _slight(exposure)} {auc}."


def _slight(exposure: Exposure) -> bool:
    """Many runs make a tiny advantage certain, so its size is said too."""
    return exposure.auc.high < 0.55 and not exposure.identified.high >= 2 * RATES[exposure.rate]


def _exposed_parts(audit: Audit, scheme: str, observer: str, outcome: str) -> list[str]:
    sites, classes, subgroups = (
        audit.exposed(scheme, observer, scope) for scope in ("site", "class", "subgroup")
    )
    whole_leaks = audit.exposure(scheme, observer).leaks
    groups = [] if whole_leaks else [f"{outcome} = {name}" for name in classes]
    groups += [name for name in subgroups if name != MOST_EXPOSED]
    parts = [f"at {site_list(sites)}"] if sites else []
    parts += [f"for {listed_or_counted(groups, 'groups')}"] if groups else []
    return parts + [f"in the {MOST_EXPOSED} of patients"] * (MOST_EXPOSED in subgroups)


def _guarantee(plan: Plan, audit: Audit, featured: str | None) -> list[str]:
    if not audit.guaranteed:
        return []
    if audit.broken:
        return [
            "The audit found more than differential privacy allows (see the findings). Do not "
            "rely on the guarantee."
        ]
    scheme = featured if featured and featured in audit.guaranteed else audit.guaranteed[-1]
    text = (
        f"Differential privacy limits what the {scheme} model reveals about a patient to epsilon "
        f"{rounded_up(audit.epsilon(scheme).value, 2):g} (delta {plan.delta:g})"
    )
    if (ceiling := audit.ceiling(scheme, USUAL_RATE)).known:
        text += (
            ": at one false accusation in 100, no attack on it can be expected to identify more "
            f"than {per_hundred(rounded_up(ceiling.value, 3))} in 100 training patients"
        )
    return [f"{text}. The guarantee does not cover this report's own figures."]
