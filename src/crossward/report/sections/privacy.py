"""What each observer learns from each scheme, and which patients are most at risk."""

from crossward.report.exposure import MOST_EXPOSED, RATES, USUAL_RATE, Audit, rate_heading
from crossward.report.risk import ENSEMBLE, identifies
from crossward.report.sections.risk_charts import roc_chart, utility_against_risk
from crossward.report.sections.section import Block, Definitions, Material, Section
from crossward.report.tables import Cell, Table, capped, empty_cell
from crossward.report.wording import METRICS, decimal, observer_name, percent, with_interval

INTRODUCTION = (
    "A membership attack takes a patient's record and guesses whether it was used in training (a "
    "member) or not. A right guess can itself disclose something, such as a diagnosis that "
    "everyone in the study shares. A false accusation calls a non-member a member. Attack AUC is "
    "how often the attack, shown one member and one non-member, picks the member."
)
VIEWS = {
    "outsider": "Holds the released model.",
    "insider": "A participating site: sees what it is sent in training, and attacks other sites.",
    "coalition": "All sites but one, who can work out the last site's models.",
    "server": "Sees what every site sends. A coalition's figures are the same by construction.",
    "server_secure": "The server under secure aggregation: sees only the combined models.",
}


def privacy_section(material: Material) -> Section | None:
    audit = material.audit
    if not audit.schemes:
        return None
    scheme = audit.featured(material.comparison.featured)
    observers = [o for o in ("outsider", *audit.worst_inside(scheme)[:1]) if o in audit.observers]
    outcome = material.results.schema.outcome
    groups = {name: ("subgroup", name) for name in audit.groups("subgroup") if name == MOST_EXPOSED}
    groups |= {f"{outcome} = {name}": ("class", name) for name in audit.groups("class")}
    groups |= {name: ("subgroup", name) for name in audit.groups("subgroup")}
    sites = {name: ("site", name) for name in audit.groups("site")}
    blocks: list[Block | None] = [
        INTRODUCTION,
        Definitions({_heading(o): VIEWS[o] for o in audit.observers if o in VIEWS}),
        _by_observer(material),
        *(_in_practice(audit, scheme, o, material.results.plan.prior) for o in observers),
        roc_chart(material),
        utility_against_risk(material),
        _by_group(audit, scheme, observers, "Patients", groups),
        _by_group(audit, scheme, observers, "Site", sites),
    ]
    return Section("What the models reveal", [block for block in blocks if block])


def _heading(observer: str) -> str:
    return "Secure server" if observer == "server_secure" else observer.capitalize()


def _by_observer(material: Material) -> Table:
    audit, rate = material.audit, material.audit.usual_rate()
    rows = []
    for scheme in material.audited():
        identified = [Cell(scheme, _utility(material, scheme), scheme=scheme), Cell("Identified")]
        aucs = [Cell(), Cell("Attack AUC")]
        for observer in audit.observers:
            if observer in audit.observers_of(scheme):
                seen = audit.exposure(scheme, observer)
                identified.append(seen.cell(rate))
                aucs.append(seen.cell("auc"))
            else:
                identified.append(empty_cell("does not apply to this scheme, or is not measured"))
                aucs.append(Cell())
        rows += [identified, aucs]
    chance = f"{100 * RATES[rate]:g}%"
    return Table(
        "Each scheme, by observer",
        ["Scheme", "Figure", *map(_heading, audit.observers)],
        rows,
        f"Members identified at {chance} false accusations (chance is {chance}) and attack AUC "
        "(chance is 0.5), with 95% intervals, for the attack that did best on other runs. Bold "
        "figures clearly beat chance." + f" {ENSEMBLE}" * ("ensemble" in audit.schemes),
    )


def _utility(material: Material, scheme: str) -> str:
    """A model that learnt nothing leaks nothing, so risk never stands alone."""
    if doubt := material.audit.doubt(scheme):
        return f"no verdict: {doubt}"
    score, metric = material.comparison.score(scheme), METRICS[material.comparison.metric]
    return f"model's {metric} {decimal(score.value)}" if score.known else score.reason


def _in_practice(audit: Audit, scheme: str, observer: str, prior: float) -> str:
    if audit.doubt(scheme):
        return ""
    parts, who = [], observer_name(observer)
    if (precision := audit.overall(scheme, observer, "best", "precision_at_prior")).known:
        parts.append(
            f"Suppose that {100 * prior:g} in 100 people suspected by {who} were in the training "
            f"data of {scheme}. At {100 * RATES[USUAL_RATE]:g}% false accusations, "
            f"{with_interval(precision, percent)} of those accused would truly be members."
        )
    most = audit.exposure(scheme, observer, "subgroup", MOST_EXPOSED)
    if most.identified.known:
        parts.append(f"Among the {MOST_EXPOSED} under {scheme}, {identifies(most, who)}.")
    return " ".join(parts)


def _by_group(
    audit: Audit, scheme: str, observers: list[str], kind: str, groups: dict[str, tuple[str, str]]
) -> Table | None:
    """`groups` maps each row's label to its scope and group."""
    if not (groups and observers):
        return None
    seen = {
        label: [audit.exposure(scheme, observer, *key) for observer in observers]
        for label, key in groups.items()
    }
    rates = {exposure.rate for own in seen.values() for exposure in own}
    rate = max(rates, key=RATES.__getitem__)
    rows = [
        [Cell(label), *(exposure.cell(metric) for exposure in own for metric in ("auc", rate))]
        for label, own in seen.items()
    ]
    figures = ("attack AUC", rate_heading(rate).lower())
    columns = [kind, *(f"{_heading(o)}: {figure}" for o in observers for figure in figures)]
    caption = (
        f"Chance is 0.5 and {100 * RATES[rate]:g}%. Bold marks a clear leak, allowing for the "
        "number of groups. In a small group only a large leak can be detected."
    )
    if MOST_EXPOSED in groups:
        caption += " The most exposed tenth is chosen on other runs than those it is scored on."
    title = f"Risk under {scheme}, by {'site' if kind == 'Site' else 'group of patients'}"
    return capped(Table(title, columns, rows, caption), "privacy.csv")
