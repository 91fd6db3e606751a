"""How far the results carry: to subgroups of patients, and to a site that joins later."""

from crossward.report.comparison import IDEAL_CALIBRATION, Comparison
from crossward.report.sections.section import Block, Material, Section
from crossward.report.tables import Cell, Table, capped, count_cell, figure_cell
from crossward.report.wording import METRICS, heading, signed


def subgroups_section(material: Material) -> Section | None:
    comparison, utility = material.comparison, material.comparison.utility
    groups = utility.distinct("group", scope="subgroup")
    if not groups:
        return None
    scheme, primary = comparison.featured or comparison.in_reading_order()[0], comparison.metric
    present = utility.distinct("metric", scope="subgroup")
    columns = {f"{heading(primary)} with {scheme}": (scheme, primary)}
    if comparison.has_alone and scheme != "alone":
        columns[f"{heading(primary)} alone"] = ("alone", primary)
    others = (*IDEAL_CALIBRATION, "sensitivity", "specificity")
    columns |= {heading(metric): (scheme, metric) for metric in others if metric in present}
    rows = []
    for group in groups:
        figures = [
            utility.get(scheme=name, scope="subgroup", group=group, metric=metric)
            for name, metric in columns.values()
        ]
        rows.append([Cell(group), count_cell(figures[0].patients), *map(figure_cell, figures)])
    caption = (
        f"Figures are for {scheme} unless marked alone, with 95% intervals. They take all sites' "
        "patients together, so they are not comparable with the means over sites. Differences "
        "between subgroups are not tested."
    )
    table = Table("", ["Subgroup", "Patients", *columns], rows, caption)
    return Section("Subgroups", [capped(table, "utility.csv")])


def unseen_section(material: Material) -> Section | None:
    comparison = material.comparison
    tried = comparison.utility.distinct("scheme", scope="unseen_mean")
    schemes = [scheme for scheme in comparison.in_reading_order() if scheme in tried]
    if not schemes:
        return None
    scheme, metric = schemes[0], METRICS[comparison.metric]
    if comparison.featured in schemes:
        scheme = str(comparison.featured)
    by_scheme = [(Cell(name, scheme=name), name, "") for name in schemes]
    by_site = [(Cell(site), scheme, site) for site in comparison.sites]
    blocks: list[Block] = [
        "Each scheme was trained again without one site, and evaluated there. The gain is in "
        f"{metric}, over the model that the site would train alone; positive is better. Intervals "
        "are not corrected for the number of comparisons, and no verdict rests on them. A "
        "hospital unlike any of these sites may fare differently.",
        _unseen(comparison, "Mean over the sites left out", "Scheme", by_scheme),
        capped(
            _unseen(comparison, f"Each site, left out of {scheme}", "Site", by_site), "utility.csv"
        ),
    ]
    return Section("A hospital that joins later", blocks)


def _unseen(
    comparison: Comparison, title: str, kind: str, lines: list[tuple[Cell, str, str]]
) -> Table:
    """`lines` are (label, scheme, site); the mean has no site."""
    utility, primary = comparison.utility, comparison.metric
    present = utility.distinct("metric", scope="unseen_mean")
    metrics = [m for m in (primary, f"{primary}_gain", *IDEAL_CALIBRATION) if m in present]

    def cell(scheme: str, site: str, metric: str) -> Cell:
        scope = "unseen_site" if site else "unseen_mean"
        figure = utility.get(scheme=scheme, scope=scope, group=site, metric=metric)
        return figure_cell(figure) if metric in METRICS else figure_cell(figure, signed)

    rows = [[label, *(cell(scheme, site, m) for m in metrics)] for label, scheme, site in lines]
    headings = [heading(metric) if metric in METRICS else "Gain over alone" for metric in metrics]
    return Table(title, [kind, *headings], rows)
