"""ROC curves on log axes, and performance against risk."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from crossward.report.canvas import Chart, Panel
from crossward.report.estimates import Estimate
from crossward.report.exposure import RATES, rate_heading
from crossward.report.plots import curve, drawing, guide, points, upright_guide
from crossward.report.sections.section import Material
from crossward.report.wording import METRICS, capitalised, observer_name


def roc_chart(material: Material) -> Chart | None:
    roc = material.results.roc
    if roc.empty:
        return None
    roc = roc[(roc["fpr"] > 0) & (roc["tpr"] > 0)]
    is_ceiling = roc["observer"] == "ceiling"
    # The highest of the schemes' ceilings holds for them all.
    ceiling, measured = roc[is_ceiling].groupby("fpr")["tpr"].max(), roc[~is_ceiling]
    if measured.empty:
        return None
    lowest = min(math.floor(math.log10(measured[["fpr", "tpr"]].min().min())), -1)
    observers = list(measured["observer"].unique())
    titles = {observer: capitalised(observer_name(observer)) for observer in observers}
    caption = (
        "The best attack, on logarithmic axes, since harm comes from the patients identified "
        "with few false accusations, at the left. The dashed line is chance. Curves begin where "
        "enough non-members are accused to measure the rate."
    )
    if {"server", "coalition"} <= titles.keys():
        del titles["coalition"]
        caption += " A coalition of all sites but one has the server's curve."
    if not ceiling.empty:
        caption += " The dotted line is the ceiling that differential privacy sets for any attack."
    panels: list[Panel] = []
    for observer, title in titles.items():
        _roc_panel(panels, title, measured[measured["observer"] == observer], ceiling, lowest)
    return Chart("ROC curves", panels, caption, list(measured["scheme"].unique()))


def _roc_panel(
    panels: list[Panel], title: str, curves: pd.DataFrame, ceiling: "pd.Series[float]", lowest: int
) -> None:
    # Logarithms on plain axes draw several times faster than log axes.
    with drawing(panels, title, "Non-members falsely accused", "Members identified") as axes:
        guide(axes, [lowest, 0], [lowest, 0])
        guide(axes, np.log10(ceiling.index.to_numpy(float)), np.log10(ceiling), bound=True)
        for position, (scheme, own) in enumerate(curves.groupby("scheme", sort=False)):
            curve(axes, str(scheme), np.log10(own["fpr"]), np.log10(own["tpr"]), position)
        decades = range(lowest, 1)
        labels = [f"{10.0 ** (decade + 2):g}%" for decade in decades]
        axes.set_xticks(decades, labels)
        axes.set_yticks(decades, labels)
        axes.set(xlim=(lowest, 0.03), ylim=(lowest, 0.03))


def utility_against_risk(material: Material) -> Chart | None:
    audit, comparison = material.audit, material.comparison
    rate, metric = audit.usual_rate(), METRICS[comparison.metric]
    schemes = [name for name in material.audited() if comparison.score(name).known]
    views = {
        "An outsider": {name: ["outsider"] for name in schemes},
        "The worst observer inside": {name: audit.worst_inside(name) for name in schemes},
    }
    risks = {
        title: {
            scheme: risk
            for scheme, observers in view.items()
            if observers and (risk := audit.exposure(scheme, observers[0]).rates[rate]).known
        }
        for title, view in views.items()
    }
    panels: list[Panel] = []
    for title, own in risks.items():
        if own:
            with drawing(panels, title, f"{rate_heading(rate)} (%)", f"Mean {metric}") as axes:
                upright_guide(axes, 100 * RATES[rate])
                for scheme, risk in own.items():
                    points(axes, scheme, [(in_percent(risk), comparison.score(scheme))])
                axes.set_xlim(left=0)
    caption = (
        f"Better is {'up' if comparison.higher_is_better else 'down'} and to the left. Bars are "
        "95% intervals, and the dashed line is chance. Each panel has its own scales."
    )
    return Chart("Performance against risk", panels, caption, schemes) if panels else None


def in_percent(rate: Estimate) -> Estimate:
    return replace(rate, value=100 * rate.value, low=100 * rate.low, high=100 * rate.high)
