"""The audit as one HTML page, in the style of a study's report."""

from matplotlib.ticker import FuncFormatter, NullLocator

from crossward.external.result import ModelAudit
from crossward.external.sentences import figures_of
from crossward.report.canvas import Chart, Panel, as_svg, house_style, new_axes
from crossward.report.page import page_environment
from crossward.report.palette import INK, MUTED
from crossward.report.tables import Cell, Table, figure_cell
from crossward.report.wording import ATTACKS, decimal, percent

_COLUMNS = {
    "auc": ("Attack AUC", decimal),
    "tpr_at_10pct_fpr": ("Identified at 10% false alarms", percent),
    "tpr_at_1pct_fpr": ("At 1%", percent),
    "tpr_at_0.1pct_fpr": ("At 0.1%", percent),
}
_HEADINGS = [heading for heading, _ in _COLUMNS.values()]
_ATTACKS = ATTACKS | {"best": "combines the evidence, as learnt on other patients than it scores"}
_CONTROLS = {
    "negative": "memberships that had no part in training; the AUC should be near 0.5",
    "positive": "a planted leak; the AUC should be near 1",
}


def render(audit: ModelAudit) -> str:
    return (
        page_environment("crossward.external")
        .get_template("audit.html")
        .render(
            title=f"What a model that predicts {audit.outcome} reveals",
            findings=[finding.message for finding in audit.findings],
            sentences=audit.sentences,
            blocks=[*_tables(audit), *([_curve(audit)] if len(audit.roc) > 1 else [])],
        )
    )


def _tables(audit: ModelAudit) -> list[Table]:
    figure, table = figures_of(audit), audit.privacy

    def cells(attack: str, *place: str) -> list[Cell]:
        return [figure_cell(figure(attack, m, *place), write) for m, (_, write) in _COLUMNS.items()]

    attacks = table["attack"][table["observer"] == "outsider"].unique()
    parts = table[(table["attack"] == "best") & (table["scope"] != "overall")]
    groups = dict.fromkeys(zip(parts["scope"], parts["group"], strict=True))
    prefix = {"site": "site ", "class": f"{audit.outcome} = ", "subgroup": ""}
    tables = [
        Table(
            "Attacks",
            ["Attack", *_HEADINGS],
            [[Cell(name, _ATTACKS.get(name, "")), *cells(name)] for name in attacks],
            "By chance, an attack has an AUC of 0.5 and identifies members at the rate at which it "
            "wrongly flags non-members (false alarms). Ranges are 95% intervals.",
        ),
        Table(
            "Groups of patients, under the attack best",
            ["Group", *_HEADINGS],
            [[Cell(prefix[scope] + name), *cells("best", scope, name)] for scope, name in groups],
            "Among many groups, about one interval in 20 misses by chance.",
        ),
        Table(
            "Controls",
            ["Control", "Attack AUC"],
            [[Cell(n, text), figure_cell(figure(n, "auc"))] for n, text in _CONTROLS.items()],
        ),
    ]
    return [own for own in tables if own.rows]


def _curve(audit: ModelAudit) -> Chart:
    fpr, tpr = audit.roc["fpr"], audit.roc["tpr"]
    limits = (min(fpr.min(), 0.05) * 0.8, 1.05)
    with house_style():
        axes = new_axes(height=2.9, left=0.75)
        axes.loglog(limits, limits, color=MUTED, linestyle="--", linewidth=0.8)
        axes.loglog(fpr, tpr, color=INK, marker=".", markersize=3)
        axes.set(xlim=limits, ylim=limits, xlabel="False alarms", ylabel="Members identified")
        axes.grid()
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(FuncFormatter(lambda rate, _: f"{100 * rate:g}%"))
            axis.set_minor_locator(NullLocator())
        drawing = as_svg(axes, "Members identified against false alarms")
    caption = "Both axes are logarithmic, and the dashed line is chance."
    return Chart("Members identified against false alarms", [Panel("best", drawing)], caption)
