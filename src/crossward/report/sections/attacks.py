"""How the audit's attacks compare, and whether its controls came out right."""

from crossward.report.canvas import Chart
from crossward.report.exposure import RATES, Audit, rate_heading
from crossward.report.forest import Forest, Line, forest_panels, missing_notes
from crossward.report.sections.section import Block, Material, Section
from crossward.report.tables import Cell, Table, figure_cell
from crossward.report.wording import ATTACKS, percent, signed


def attacks_section(material: Material) -> Section | None:
    audit, schemes = material.audit, material.audited()
    if not schemes:
        return None
    attacks = [name for name in audit.privacy.distinct("attack") if name in ATTACKS]
    blocks: list[Block] = [" ".join(f"The {name} attack {ATTACKS[name]}." for name in attacks)]
    if audit.privacy.distinct("scheme", observer="control"):
        blocks.append(_controls(audit, schemes))
    if "outsider" in audit.observers:
        blocks.append(_attacks(audit, schemes))
    if audit.privacy.distinct("group", observer="outsider", attack="shokri", scope="class"):
        members = 1 - 1 / material.results.plan.audit_block
        blocks.append(_precision(audit, schemes, material.results.schema.outcome, members))
    return Section("The audit's attacks and controls", blocks)


def _controls(audit: Audit, schemes: list[str]) -> Table:
    def control(scheme: str, attack: str) -> Cell:
        return figure_cell(audit.overall(scheme, "control", attack, "auc"))

    rows = [
        [
            Cell(scheme, scheme=scheme),
            control(scheme, "negative"),
            control(scheme, "positive"),
            Cell("failed", strong=True) if scheme in audit.failed else Cell("as expected"),
        ]
        for scheme in schemes
    ]
    return Table(
        "Controls",
        ["Scheme", "No leak (expect 0.5)", "Planted leak (expect near 1)", "Outcome"],
        rows,
        "Attack AUCs that test the audit, and are not risks. The first guesses at coins that "
        "played no part in training; the second attacks a model made to remember its patients.",
    )


def _attacks(audit: Audit, schemes: list[str]) -> Table:
    rates = [m for m in RATES if any(audit.exposure(s, "outsider").rates[m].known for s in schemes)]
    rows = []
    for scheme in schemes:
        gap = audit.overall(scheme, "outsider", "loss", "loss_gap")
        name = Cell(scheme, f"loss gap {signed(gap.value)}" if gap.known else "", scheme=scheme)
        attacks = audit.privacy.distinct("attack", scheme=scheme, observer="outsider")
        for position, attack in enumerate(attacks):
            figures = [audit.overall(scheme, "outsider", attack, m) for m in ("auc", *rates)]
            cells = [figure_cell(figures[0]), *(figure_cell(f, percent) for f in figures[1:])]
            rows.append([Cell() if position else name, Cell(attack), *cells])
    return Table(
        "Each of the outsider's attacks",
        ["Scheme", "Attack", "Attack AUC", *map(rate_heading, rates)],
        rows,
        "By chance, an attack has an AUC of 0.5 and identifies members at the rate at which it "
        "accuses non-members. The loss gap is non-members' mean loss less members': above zero, "
        "the model fits its own patients better. Ranges are 95% intervals. A rate is left out "
        "where there are too few patients to measure it.",
    )


def _precision(audit: Audit, schemes: list[str], outcome: str, share: float) -> Chart:
    where = {"observer": "outsider", "attack": "shokri", "scope": "class"}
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
        "Precision of the outsider's shokri attack, by class",
        forest_panels(forests, "Precision", reference=share),
        "Of the patients whom the attack calls members, the share who are, with 95% intervals. "
        f"Chance is the share of members in the audit, {share:g} (dashed). Where members are "
        "rarer, precision is lower.",
        notes=missing_notes(forests),
    )
