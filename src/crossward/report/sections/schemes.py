"""How well each scheme predicts, on average and at each site."""

from crossward.report.canvas import Chart
from crossward.report.comparison import Comparison
from crossward.report.forest import Forest, Line, forest_panels, missing_notes
from crossward.report.scoreboard import scoreboard, verdict_cell
from crossward.report.sections.section import Block, Material, Section
from crossward.report.tables import Cell, Table, figure_cell
from crossward.report.wording import METRICS, capitalised, signed


def schemes_section(material: Material) -> Section:
    comparison = material.comparison
    blocks: list[Block] = [scoreboard(comparison, material.audit), _other_metrics(comparison)]
    return Section("Schemes compared", blocks)


def sites_section(material: Material) -> Section | None:
    comparison = material.comparison
    schemes = [name for name in comparison.in_reading_order() if comparison.gain(name).known]
    schemes = [name for name in schemes if name not in ("alone", *comparison.diverged)]
    if not schemes or "alone" in comparison.diverged:
        return None
    blocks: list[Block] = [_gain_chart(comparison, schemes)]
    if comparison.featured in schemes and comparison.featured is not None:
        blocks.append(_site_verdicts(comparison, comparison.featured))
    return Section("Gain at each site", blocks)


def _other_metrics(comparison: Comparison) -> Table:
    present = comparison.utility.distinct("metric", scope="mean")
    columns = {
        capitalised(label): ("mean", metric)
        for metric, label in METRICS.items()
        if metric in present and metric != comparison.metric
    }
    caption = "Means over sites. For log loss and the Brier score, lower is better."
    if "auc" in comparison.utility.distinct("metric", scope="overall"):
        columns["Overall AUC"] = ("overall", "auc")
        caption += (
            " Overall AUC ranks all sites' patients together, so it also rewards a model for "
            "telling sites apart; no verdict rests on it."
        )
    rows = [
        [Cell(scheme, scheme=scheme)]
        + [
            figure_cell(comparison.utility.get(scheme=scheme, scope=scope, metric=metric))
            for scope, metric in columns.values()
        ]
        for scheme in comparison.in_reading_order()
    ]
    return Table("Other measures", ["Scheme", *columns], rows, caption)


def _gain_chart(comparison: Comparison, schemes: list[str]) -> Chart:
    forests = []
    for scheme in schemes:
        lines = [
            Line(
                site, scheme, comparison.gain(scheme, site), bool(comparison.too_few(scheme, site))
            )
            for site in comparison.sites
        ]
        lines.append(Line("Mean", scheme, comparison.gain(scheme), strong=True))
        forests.append(
            Forest("pooled (benchmark)" if scheme == "pooled" else scheme, lines, scheme)
        )
    metric = METRICS[comparison.metric]
    caption = (
        f"The gain in {metric} over the site's own model, on the same patients, with 95% "
        "intervals. To the right of the dashed line, the scheme does better than training alone."
    )
    if any(line.hollow and line.estimate.known for forest in forests for line in forest.lines):
        caption += " A hollow marker is a site with too few patients or events for a verdict."
    panels = forest_panels(forests, f"Gain in {metric}", reference=0)
    return Chart("", panels, caption, notes=missing_notes(forests))


def _site_verdicts(comparison: Comparison, scheme: str) -> Table:
    metric = capitalised(METRICS[comparison.metric])
    rows = [
        [
            Cell(site),
            figure_cell(comparison.score("alone", site)),
            figure_cell(comparison.score(scheme, site)),
            figure_cell(comparison.gain(scheme, site), signed),
            verdict_cell(comparison.verdict(scheme, site), comparison.why_no_verdict(scheme, site)),
        ]
        for site in comparison.sites
    ]
    return Table(
        f"Each site's verdict on {scheme}",
        ["Site", f"{metric} alone", f"{metric} with {scheme}", "Gain", "Verdict"],
        rows,
        "Verdicts allow for the number of sites and schemes, so they are stricter than the "
        "intervals. No clear difference means that the study cannot tell, not that there is none.",
    )
