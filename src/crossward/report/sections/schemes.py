"""How well each scheme predicts, on average and at each site."""

from crossward.report.canvas import Chart
from crossward.report.comparison import IDEAL_CALIBRATION, Comparison
from crossward.report.forest import Forest, Line, forest_panels, missing_notes
from crossward.report.scoreboard import scoreboard, verdict_cell
from crossward.report.sections.section import Block, Material, Section
from crossward.report.tables import Cell, Table, figure_cell
from crossward.report.wording import METRICS, at_horizon, heading, signed

CALIBRATION = (
    "The ideal slope is 1: below that, predictions are too extreme. The ideal intercept is 0: "
    "above that, the model predicts too little."
)


def schemes_section(material: Material) -> Section:
    comparison = material.comparison
    blocks: list[Block] = [scoreboard(comparison, material.audit), *_other_metrics(material)]
    return Section("Schemes compared", blocks)


def sites_section(material: Material) -> Section | None:
    comparison = material.comparison
    schemes = [name for name in comparison.in_reading_order() if comparison.gain(name).known]
    schemes = [name for name in schemes if name not in ("alone", *comparison.diverged)]
    if not schemes or "alone" in comparison.diverged:
        return None
    blocks: list[Block] = []
    if comparison.featured in schemes and comparison.featured is not None:
        blocks.append(_site_verdicts(material, comparison.featured))
    blocks.append(_gain_chart(comparison, schemes))
    return Section("Gain at each site", blocks)


def _other_metrics(material: Material) -> list[Table]:
    comparison, plan = material.comparison, material.results.plan
    when = f" Risks are those{at_horizon(plan)}, weighted for censoring." if plan.horizon else ""
    groups = {
        "Other measures": (
            ("auc", "mae", "average_precision", "accuracy", "log_loss", "brier"),
            "For an error, a loss or the Brier score, lower is better.",
        ),
        "Calibration": (tuple(IDEAL_CALIBRATION), f"{CALIBRATION} Sites' errors can cancel."),
        f"Acting at a risk of {plan.threshold or 0.5:g}": (
            ("sensitivity", "specificity", "net_benefit"),
            "" if plan.threshold else "Set --threshold to the risk at which you would act.",
        ),
    }
    tables = []
    for title, (metrics, caption) in groups.items():
        shown = [metric for metric in comparison.present(*metrics) if metric != comparison.metric]
        columns = {heading(metric): ("mean", metric) for metric in shown}
        if "auc" in metrics and "auc" in comparison.utility.distinct("metric", scope="overall"):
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
        if columns:
            tables.append(
                Table(title, ["Scheme", *columns], rows, f"Means over sites.{when} {caption}")
            )
    return tables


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


def _site_verdicts(material: Material, scheme: str) -> Table:
    comparison = material.comparison
    metric, calibration = heading(comparison.metric), comparison.present(*IDEAL_CALIBRATION)
    miscalibrated = comparison.miscalibrated(scheme)
    rows = []
    for site in comparison.sites:
        remark = (
            "miscalibrated" if site in miscalibrated else comparison.why_no_verdict(scheme, site)
        )
        rows.append(
            [
                Cell(site),
                verdict_cell(comparison.verdict(scheme, site), remark),
                figure_cell(comparison.gain(scheme, site), signed),
                *(figure_cell(comparison.figure(scheme, name, site)) for name in calibration),
                figure_cell(comparison.score(scheme, site)),
                figure_cell(comparison.score("alone", site)),
            ]
        )
    caption = (
        "Verdicts allow for the number of sites and schemes, so they are stricter than the "
        "intervals. No clear difference means that the study cannot tell, not that there is none."
    )
    if calibration:
        caption += f" Calibration is that of {scheme}{at_horizon(material.results.plan)}."
        caption += f" {CALIBRATION}"
    elif material.results.plan.time and not material.results.plan.horizon:
        caption += " Calibration needs a --horizon."
    columns = ["Site", "Verdict", "Gain", *map(heading, calibration)]
    columns += [f"{metric} with {scheme}", f"{metric} alone"]
    return Table(f"Each site's verdict on {scheme}", columns, rows, caption)
