"""Small Matplotlib panels as inline SVG.

Each panel is its own figure, about as wide as a phone, and the page lays them out. Margins are
fixed, because automatic layout draws everything twice.
"""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crossward.report.palette import INK, MUTED, RULE

WIDTH = 3.9
"""Inches, as are all margins."""
# Where Matplotlib would put the label, after measuring every tick's text to find out.
_BELOW_TICKS = 18.5 / 72

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "crossward",
    "text.parse_math": False,
    "font.size": 9.5,
    "text.color": INK,
    "axes.labelcolor": MUTED,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.formatter.useoffset": False,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 5,
}


@dataclass(frozen=True)
class Panel:
    title: str
    svg: Markup
    scheme: str = ""
    """The scheme whose marker goes before the title."""


@dataclass(frozen=True)
class Chart:
    title: str
    panels: list[Panel]
    caption: str
    legend: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@contextmanager
def house_style() -> Iterator[None]:
    """Ignores the user's Matplotlib settings, and leaves them as they were."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", message=".*(missing from|does not support).*")
        yield


def new_axes(height: float, left: float) -> Axes:
    """Axes of this height, with room for labels to the left and below."""
    bottom, top, right = 0.48, 0.08, 0.22
    whole = height + bottom + top
    figure = Figure(figsize=(WIDTH, whole))
    axes = figure.add_axes(
        (left / WIDTH, bottom / whole, 1 - (left + right) / WIDTH, height / whole)
    )
    axes.xaxis.set_label_coords(0.5, -_BELOW_TICKS / height)
    return axes


def as_svg(axes: Axes, description: str) -> Markup:
    figure, buffer = axes.figure, io.StringIO()
    assert isinstance(figure, Figure)
    if not axes.get_ylabel():
        # Otherwise the ticks are measured to place a label that is not there.
        axes.yaxis.set_label_coords(0, 0.5)
    # Markers and clips are named by a hash, and panels on one page must not share names.
    with matplotlib.rc_context({"svg.hashsalt": description}):
        figure.savefig(buffer, format="svg", transparent=True)
    document = buffer.getvalue()
    drawing = re.sub(r'<g id="[^"]*"', "<g", document[document.index("</metadata>") + 11 :])
    width, height = figure.get_size_inches() * 72
    opening = Markup('<svg viewBox="0 0 {:.1f} {:.1f}" role="img" aria-label="{}">')
    # Matplotlib has escaped the text in the drawing.
    return opening.format(width, height, description) + Markup(drawing)
