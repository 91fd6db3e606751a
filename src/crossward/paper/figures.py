"""The paper's Figures 2, 3 and 4, from our tables."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from crossward.paper.protocol import ALTERNATIVES, GRID, TRAINING_RUNS
from crossward.report.canvas import house_style
from crossward.report.palette import INK, MUTED, look
from crossward.storage.atomic import atomic_file

_PANELS = {
    "train_loss": "Training loss",
    "val_loss": "Validation loss",
    "val_accuracy": "Validation accuracy",
}
_BY_LOCAL_EPOCHS = {1: "#0072B2", 2: "#E69F00", 3: "#CC79A7"}
_DPI = 110


def draw_figures(history: pd.DataFrame, privacy: pd.DataFrame | None, folder: Path) -> None:
    done = set(history["scheme"])
    with house_style():
        if done & set(ALTERNATIVES):
            figure = _curves(history, [*ALTERNATIVES, "fedavg_E1_B32"], by_grid=False)
            _save(figure, folder / "figure2.png")
        if done & set(GRID):
            _save(_curves(history, list(GRID), by_grid=True), folder / "figure3.png")
        if privacy is not None:
            _save(_precision(privacy), folder / "figure4.png")


def _save(figure: Figure, path: Path) -> None:
    with atomic_file(path) as file:
        figure.savefig(file, format="png", dpi=_DPI)


def _curves(history: pd.DataFrame, runs: list[str], by_grid: bool) -> Figure:
    figure = Figure(figsize=(11, 4), layout="constrained")
    for axes, (metric, title) in zip(figure.subplots(1, 3), _PANELS.items(), strict=True):
        curves = dict(list(history[history["metric"] == metric].groupby("scheme")))
        for run in (run for run in runs if run in curves):
            plan, curve = TRAINING_RUNS[run], curves[run]
            colour, marker = look(run.split("_")[0])
            axes.plot(
                curve["round"] * (plan.local_epochs if run in GRID else 1),
                curve["value"],
                color=_BY_LOCAL_EPOCHS[plan.local_epochs] if by_grid else colour,
                linestyle="--" if plan.dropout or plan.batch_size > 32 else "-",
                marker="osD"[plan.local_epochs - 1] if by_grid else marker,
                markersize=3.5,
                markevery=0.15,
                label=run,
            )
        if by_grid and "pooled_dropout" in curves:
            best = curves["pooled_dropout"]["value"].agg("min" if "loss" in metric else "max")
            axes.axhline(best, color=INK, linestyle=":", label="best of pooled_dropout")
        axes.set(title=title, xlabel="Epochs")
        axes.grid(axis="y")
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    return figure


def _precision(privacy: pd.DataFrame) -> Figure:
    rows = privacy[(privacy["scope"] == "class") & (privacy["metric"] == "precision")]
    by_run = dict(list(rows.groupby("scheme", sort=False)["value"]))
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.subplots()
    values = [own.dropna() for own in by_run.values()]
    axes.boxplot(
        values, tick_labels=list(map(str, by_run)), whis=(0, 100), medianprops={"color": INK}
    )
    for position, own in enumerate(values, 1):
        axes.plot([position] * len(own), own, "o", color=look("fedavg").colour, markersize=3.5)
    axes.axhline(0.5, color=MUTED, linestyle=":")
    axes.set(
        title="Precision of Shokri's attack, one dot a class", ylabel="Precision (chance: 0.5)"
    )
    axes.grid(axis="y")
    return figure
