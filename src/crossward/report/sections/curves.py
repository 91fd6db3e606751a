"""Loss and accuracy in each round of training."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

from crossward.plan import Plan
from crossward.report.canvas import Chart, Panel, as_svg, house_style, new_axes
from crossward.report.palette import look
from crossward.report.sections.section import Material, Section

TITLES = {
    "train_loss": "Loss on training patients",
    "val_loss": "Loss on {} patients",
    "val_accuracy": "Accuracy on {} patients",
}
LOG_SCALE_RATIO = 30


def curves_section(material: Material) -> Section | None:
    plan, history = material.results.plan, material.results.history
    history = history.assign(value=history["value"].astype(float))
    history = history[history["metric"].isin(TITLES)]
    drawn = history[np.isfinite(history["value"])]
    if drawn.empty:
        return None
    tuned = not plan.epsilon and None in (plan.learning_rate, plan.weight_decay, plan.rounds)
    with house_style():
        panels = [
            _panel(title.format("validation" if tuned else "evaluation"), rows)
            for metric, title in TITLES.items()
            if not (rows := drawn[drawn["metric"] == metric]).empty
        ]
    schemes = list(drawn["scheme"].unique())
    gaps = history.loc[~np.isfinite(history["value"]), "scheme"].unique()
    notes = [f"Rounds with no finite value are left out of {scheme}." for scheme in gaps]
    chart = Chart("", panels, _caption(plan, schemes, tuned), schemes, notes)
    return Section("Training, round by round", [chart])


def _caption(plan: Plan, schemes: list[str], tuned: bool) -> str:
    text = "Where held-out loss rises as training loss falls, the model is overfitting."
    if tuned:
        text += (
            " Curves are those of each scheme's chosen setting over all rounds, including any "
            "after the round at which its final model stops. Validation patients chose that "
            "setting, so the curves are not an estimate of performance."
        )
    if "transfer" in schemes:
        text += " For transfer, the round is the position along the chain of sites."
    if "cyclic" in schemes and plan.cyclic_round == "epoch":
        text += " For cyclic, a round is one epoch at one site."
    return text


def _panel(title: str, rows: pd.DataFrame) -> Panel:
    axes = new_axes(height=1.9, left=0.55)
    curves = rows.sort_values("round", kind="stable").groupby("scheme", sort=False)
    for position, (scheme, curve) in enumerate(curves):
        colour, marker = look(str(scheme))
        step = max(1, len(curve) // 5)
        axes.plot(
            curve["round"].to_numpy(float),
            curve["value"].to_numpy(float),
            color=colour,
            linewidth=1.2,
            marker=marker,
            markersize=4,
            # Staggered, so that curves which coincide still show every marker.
            markevery=(position % step, step),
        )
    axes.set_xlabel("Round")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if 0 < rows["value"].min() * LOG_SCALE_RATIO < rows["value"].max():
        title += " (log scale)"
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.yaxis.set_minor_locator(NullLocator())
    axes.grid(axis="y")
    return Panel(title, as_svg(axes, f"{title}, by round"))
