"""Whether predictions can be taken at face value, and whether acting on them would help."""

import pandas as pd

from crossward.report.canvas import Chart, Panel
from crossward.report.estimates import Estimate
from crossward.report.plots import curve, drawing, guide, points, upright_guide
from crossward.report.sections.section import Block, Material, Section
from crossward.report.wording import at_horizon

TREAT_ALL = "treat all"


def calibration_section(material: Material) -> Section | None:
    results = material.results
    blocks: list[Block] = []
    if not results.calibration.empty:
        blocks.append(_calibration(material))
    if not results.decisions.empty:
        blocks.append(_decisions(material))
    title = "Calibration" if results.decisions.empty else "Calibration and decisions"
    return Section(title, blocks) if blocks else None


def _calibration(material: Material) -> Chart:
    results, table = material.results, material.results.calibration
    schemes = [s for s in material.comparison.in_reading_order() if s in set(table["scheme"])]
    first = [s for s in schemes if s in ("alone", material.comparison.featured)]
    what = "value" if results.schema.task == "regression" else "risk"
    values = table[["predicted", "observed"]].astype(float)
    ends = [values.min().min(), values.max().max()]
    panels: list[Panel] = []
    for group in (first, [scheme for scheme in schemes if scheme not in first]):
        if not group:
            continue
        title = " and ".join(group) if len(group) <= 2 else "Other schemes"
        with drawing(panels, title, f"Predicted {what}", f"Observed {what}") as axes:
            guide(axes, ends, ends)
            for scheme in group:
                pairs = _pairs(table[table["scheme"] == scheme], bars=len(group) <= 2)
                points(axes, scheme, pairs, joined=True)
    subject = f"{results.schema.outcome}, in its own units," if what == "value" else "risk"
    caption = (
        f"Observed against predicted {subject}{at_horizon(results.plan)} for all sites' held-out "
        "rows, in up to ten groups. On the dashed line predictions are right on average; above "
        "it they are too low. Bars are 95% intervals. One site's error can cancel another's "
        "here, so check each site's own calibration too."
    )
    return Chart("Calibration", panels, caption, schemes)


def _pairs(groups: pd.DataFrame, bars: bool) -> list[tuple[Estimate, Estimate]]:
    figures = groups[["predicted", "observed", "low", "high"]].astype(float).to_numpy().tolist()
    return [(Estimate(x), Estimate(y, *(bounds if bars else ()))) for x, y, *bounds in figures]


def _decisions(material: Material) -> Chart:
    plan, table = material.results.plan, material.results.decisions
    top = max(float(table["net_benefit"].max()), 0.01)
    panels: list[Panel] = []
    with drawing(panels, "", "Risk at which one would act", "Net benefit") as axes:
        guide(axes, [0, 1], [0, 0])
        for position, (scheme, own) in enumerate(table.groupby("scheme", sort=False)):
            if scheme == TREAT_ALL:
                guide(axes, own["threshold"], own["net_benefit"], bound=True)
            else:
                curve(axes, str(scheme), own["threshold"], own["net_benefit"], position)
        if plan.threshold:
            upright_guide(axes, plan.threshold)
        axes.set(xlim=(0, 1), ylim=(-0.15 * top, 1.08 * top))
    caption = (
        f"Net benefit{at_horizon(plan)} is true positives per patient, less false positives "
        "weighted by the odds of the threshold, over all sites and without intervals. A model "
        "helps only where it lies above both treating everyone (dotted) and treating no one (zero)."
    ) + " The upright line is the study's threshold." * bool(plan.threshold)
    schemes = [scheme for scheme in table["scheme"].unique() if scheme != TREAT_ALL]
    return Chart("Decision curves", panels, caption, schemes)
