"""Panels of curves and points, each scheme in its own colour and marker."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from crossward.report.canvas import Panel, as_svg, house_style, new_axes
from crossward.report.estimates import Estimate
from crossward.report.palette import INK, MUTED, look

DASHED, DOTTED = (0, (3, 2)), (0, (1, 1.5))
"""Line styles: dashes for chance or the ideal, dots for a bound."""


@contextmanager
def drawing(panels: list[Panel], title: str, x: str, y: str) -> Iterator[Axes]:
    """Yields labelled axes, and adds what was drawn on them to `panels`."""
    with house_style():
        axes = new_axes(height=2.2, left=0.72)
        axes.set(xlabel=x, ylabel=y)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.grid()
        yield axes
        panels.append(Panel(title, as_svg(axes, f"{title}: {y} against {x}".removeprefix(": "))))


def curve(axes: Axes, scheme: str, xs: ArrayLike, ys: ArrayLike, position: int = 0) -> None:
    """Markers are staggered by `position`, so that curves which coincide still show each one."""
    colour, marker = look(scheme)
    step = max(1, np.size(xs) // 5)
    axes.plot(
        np.asarray(xs, float),
        np.asarray(ys, float),
        color=colour,
        linewidth=1.2,
        marker=marker,
        markersize=4,
        markevery=(position % step, step),
    )


def points(
    axes: Axes, scheme: str, pairs: Sequence[tuple[Estimate, Estimate]], joined: bool = False
) -> None:
    """Each (x, y) with a bar for whichever has an interval."""
    colour, marker = look(scheme)
    gap = math.nan
    axes.plot(
        [end for x, _ in pairs for end in (x.low, x.high, gap, x.value, x.value, gap)],
        [end for _, y in pairs for end in (y.value, y.value, gap, y.low, y.high, gap)],
        color=colour,
        linewidth=0.9,
        alpha=0.5,
    )
    axes.plot(
        [x.value for x, _ in pairs],
        [y.value for _, y in pairs],
        color=colour,
        linewidth=1.2 if joined else 0,
        marker=marker,
        markersize=9 if marker == "*" else 5.5,
    )


def guide(axes: Axes, xs: ArrayLike, ys: ArrayLike, bound: bool = False) -> None:
    style = DOTTED if bound else DASHED
    axes.plot(xs, ys, color=INK if bound else MUTED, linewidth=1.0, linestyle=style)


def upright_guide(axes: Axes, x: float) -> None:
    axes.axvline(x, color=MUTED, linewidth=1.0, linestyle=DASHED)
