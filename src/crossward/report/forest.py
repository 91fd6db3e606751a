"""Forest plots: one estimate and its interval on each line."""

import unicodedata
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from crossward.report.canvas import Panel, as_svg, house_style, new_axes
from crossward.report.estimates import Estimate
from crossward.report.palette import MUTED, look
from crossward.report.wording import listed

LINE_HEIGHT = 0.23
LETTER_WIDTH = 0.078
LONGEST_LABEL = 21
_OVER_GRID = {"facecolor": "white", "linewidth": 0, "pad": 1}


@dataclass(frozen=True)
class Line:
    label: str
    scheme: str
    estimate: Estimate
    hollow: bool = False
    strong: bool = False


@dataclass(frozen=True)
class Forest:
    title: str
    lines: list[Line]
    scheme: str = ""


def forest_panels(forests: list[Forest], axis: str, reference: float) -> list[Panel]:
    """Panels on one scale, so that they can be compared by eye."""
    lines = [line for forest in forests for line in forest.lines]
    limits = _limits([line.estimate for line in lines], reference)
    left = 0.15 + LETTER_WIDTH * max((_width(_shortened(line.label)) for line in lines), default=0)
    panels = []
    with house_style():
        for forest in forests:
            axes = new_axes(LINE_HEIGHT * (len(forest.lines) + 0.4), left)
            axes.set(xlim=limits, ylim=(len(forest.lines) - 0.3, -0.7), yticks=[], xlabel=axis)
            axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
            axes.grid(axis="x")
            axes.axvline(reference, color=MUTED, linewidth=0.9, linestyle=(0, (3, 2)))
            _label(axes, forest.lines)
            _plot(axes, forest.lines)
            panels.append(
                Panel(forest.title, as_svg(axes, f"{axis}: {forest.title}"), forest.scheme)
            )
    return panels


def missing_notes(forests: list[Forest]) -> list[str]:
    """Why lines are empty, with the panels that share a reason named together."""
    titles: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for forest in forests:
        labels: dict[str, list[str]] = {}
        for line in forest.lines:
            if not line.estimate.known:
                labels.setdefault(line.estimate.reason, []).append(line.label)
        for reason, names in labels.items():
            whole_panel = len(names) == len(forest.lines)
            titles.setdefault((reason, () if whole_panel else tuple(names)), []).append(
                forest.title
            )
    notes = []
    for (reason, empty), panels in titles.items():
        where = "" if len(panels) == len(forests) else f" in {listed(panels)}"
        notes.append(f"No estimate{f' for {listed(empty)}' if empty else ''}{where}: {reason}.")
    return notes


def _label(axes: Axes, lines: list[Line]) -> None:
    # Plain text draws several times faster than ticks.
    margin = axes.get_yaxis_transform()
    for y, line in enumerate(lines):
        weight = "bold" if line.strong else "normal"
        label = _shortened(line.label)
        axes.text(-0.03, y + 0.2, label, transform=margin, ha="right", weight=weight)
        if not line.estimate.known:
            axes.text(
                0.02,
                y + 0.2,
                "no estimate",
                transform=margin,
                color=MUTED,
                style="italic",
                bbox=_OVER_GRID,
            )


def _plot(axes: Axes, lines: list[Line]) -> None:
    groups: dict[tuple[str, bool], dict[int, Estimate]] = {}
    for y, line in enumerate(lines):
        if line.estimate.known:
            groups.setdefault((line.scheme, line.hollow), {})[y] = line.estimate
    gap = float("nan")
    for (scheme, hollow), estimates in groups.items():
        colour, marker = look(scheme)
        axes.plot(
            [x for estimate in estimates.values() for x in (estimate.low, estimate.high, gap)],
            [y for y in estimates for _ in range(3)],
            color=colour,
            linewidth=1.3,
        )
        axes.plot(
            [estimate.value for estimate in estimates.values()],
            list(estimates),
            linestyle="none",
            marker=marker,
            markersize=9 if marker == "*" else 5.5,
            color=colour,
            markerfacecolor="white" if hollow else colour,
        )


def _limits(estimates: list[Estimate], reference: float) -> tuple[float, float]:
    ends = [reference - 0.01, reference + 0.01]
    ends += [estimate.value for estimate in estimates if estimate.known]
    ends += [end for e in estimates if e.has_interval for end in (e.low, e.high)]
    padding = 0.05 * (max(ends) - min(ends))
    return min(ends) - padding, max(ends) + padding


def _width(label: str) -> float:
    """In average letters."""
    return sum(
        1.8 if unicodedata.east_asian_width(char) in "WF" else 1.25 if char.isupper() else 1
        for char in label
    )


def _shortened(label: str) -> str:
    """Cuts the middle out, since sites' names often differ only at one end."""
    label = short = " ".join(label.split())
    keep = LONGEST_LABEL // 2
    while _width(short) > LONGEST_LABEL:
        short = f"{label[:keep]}\N{HORIZONTAL ELLIPSIS}{label[-keep:]}"
        keep -= 1
    return short
