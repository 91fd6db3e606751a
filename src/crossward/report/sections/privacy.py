"""The audit, driven by the observers and attacks that its table holds."""

from crossward.report.canvas import Chart
from crossward.report.exposure import Audit
from crossward.report.forest import Forest, Line, forest_panels, missing_notes
from crossward.report.scoreboard import in_reading_order
from crossward.report.sections.section import Block, Material, Section
from crossward.report.tables import Cell, Table, figure_cell
from crossward.report.wording import ATTACKS, METRICS, decimal, observer_name, percent

COLUMNS = {
    "auc": ("Attack AUC", decimal),
    "tpr_at_1pct_fpr": ("Identified at 1% false alarms", percent),
    "tpr_at_0.1pct_fpr": ("Identified at 0.1% false alarms", percent),
}


def privacy_section(material: Material) -> Section | None:
    audit = material.audit
    if not audit.schemes:
        return None
    ordered = dict.fromkeys([*in_reading_order(material.comparison), *audit.schemes])
    schemes = [scheme for scheme in ordered if scheme in audit.schemes]
    blocks: list[Block] = [_introduction(audit)]
    blocks += [_attacks(material, schemes, observer) for observer in audit.observers]
    if audit.sites:
        blocks.append(_by_site(audit, audit.featured(material.comparison.leader)))
    for observer in audit.observers:
        if audit.privacy.distinct("group", observer=observer, attack="shokri", scope="class"):
            blocks.append(_precision(audit, schemes, observer, material.results.schema.outcome))
    return Section("What the models reveal", blocks)


def _introduction(audit: Audit) -> str:
    attacks = [name for name in audit.privacy.distinct("attack") if name in ATTACKS]
    return (
        "A membership attack takes a patient's record and guesses whether it was used in "
        "training (a member) or not. A right guess can itself disclose something, such as a "
        "diagnosis that everyone in the study shares."
    ) + "".join(f" The {name} attack {ATTACKS[name]}." for name in attacks)


def _attacks(material: Material, schemes: list[str], observer: str) -> Table:
    audit = material.audit
    present = audit.privacy.distinct("metric", observer=observer, scope="overall")
    columns = {metric: column for metric, column in COLUMNS.items() if metric in present}
    rows = []
    for scheme in schemes:
        if observer not in audit.observers_of(scheme):
            continue
        where = {"scheme": scheme, "observer": observer, "scope": "overall"}
        name = Cell(scheme, _risk_beside_utility(material, scheme, observer), scheme=scheme)
        for position, attack in enumerate(audit.privacy.distinct("attack", **where)):
            figures = [
                figure_cell(audit.privacy.get(**where, attack=attack, metric=metric), write)
                for metric, (_, write) in columns.items()
            ]
            rows.append([Cell() if position else name, Cell(attack), *figures])
    return Table(
        f"Attacks by {observer_name(observer)}",
        ["Scheme", "Attack", *(heading for heading, _ in columns.values())],
        rows,
        "By chance, an attack has an AUC of 0.5 and identifies members at the rate at which it "
        "wrongly flags non-members (false alarms). Ranges are 95% intervals.",
    )


def _risk_beside_utility(material: Material, scheme: str, observer: str) -> str:
    """A model that learnt nothing leaks nothing, so a verdict never stands alone."""
    if scheme in material.comparison.diverged:
        return "no verdict; training diverged"
    score, metric = material.comparison.score(scheme), METRICS[material.comparison.metric]
    utility = f"model's mean {metric} {decimal(score.value)}" if score.known else score.reason
    return f"{material.audit.exposure(scheme, observer).verdict}; {utility}"


def _by_site(audit: Audit, scheme: str) -> Table:
    rows = []
    for site in audit.sites:
        for position, observer in enumerate(audit.observers_of(scheme)):
            exposure = audit.exposure(scheme, observer, "site", site)
            rows.append(
                [
                    Cell("" if position else site),
                    Cell(observer),
                    figure_cell(exposure.auc),
                    figure_cell(exposure.identified, percent),
                    Cell(exposure.verdict, strong=bool(exposure.leaks)),
                ]
            )
    return Table(
        f"Each site's patients under {scheme}",
        ["Site", "Observer", COLUMNS["auc"][0], COLUMNS["tpr_at_1pct_fpr"][0], "Verdict"],
        rows,
        "Each figure is that of the strongest attack. Verdicts allow for the number of attacks "
        "and sites. At a small site, only a large leak can be detected.",
    )


def _precision(audit: Audit, schemes: list[str], observer: str, outcome: str) -> Chart:
    where = {"observer": observer, "attack": "shokri", "scope": "class"}
    classes = audit.privacy.distinct("group", **where)
    schemes = [name for name in schemes if name in audit.privacy.distinct("scheme", **where)]

    def line(label: str, scheme: str, group: str) -> Line:
        estimate = audit.privacy.get(**where, scheme=scheme, group=group, metric="precision")
        return Line(label, scheme, estimate)

    # Panels split the shorter list, which keeps them few.
    if len(classes) <= len(schemes):
        forests = [
            Forest(f"{outcome} = {group}", [line(scheme, scheme, group) for scheme in schemes])
            for group in classes
        ]
    else:
        forests = [
            Forest(scheme, [line(group, scheme, group) for group in classes], scheme)
            for scheme in schemes
        ]
    return Chart(
        f"Precision of the {observer}'s shokri attack, by class",
        forest_panels(forests, "Precision", reference=0.5),
        "Of the patients whom the attack calls members, the share who are, with 95% intervals. "
        "Members and non-members are equally many here, so chance is 0.5 (dashed). Where members "
        "are rarer, precision is lower.",
        notes=missing_notes(forests),
    )
