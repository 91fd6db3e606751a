"""One colour and one marker for each scheme, so that no plot depends on colour alone."""

from functools import cache
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

INK, MUTED, RULE = "#1d2733", "#566270", "#e1e5ea"


class Look(NamedTuple):
    colour: str
    marker: str


# From Okabe and Ito's and Paul Tol's colour-blind palettes. The baselines are neutral.
LOOKS = {
    "alone": Look("#888888", "s"),
    "pooled": Look("#000000", "D"),
    "average": Look("#56B4E9", "<"),
    "ensemble": Look("#E69F00", "^"),
    "transfer": Look("#CC79A7", ">"),
    "cyclic": Look("#009E73", "v"),
    "fedavg": Look("#0072B2", "o"),
    "fedprox": Look("#332288", "p"),
    "scaffold": Look("#999933", "X"),
    "fedadam": Look("#882255", "d"),
    "personalised": Look("#D55E00", "P"),
    "newton": Look("#AA4499", "*"),
}


def look(scheme: str) -> Look:
    return LOOKS.get(scheme, Look(MUTED, "h"))


@cache
def swatch(scheme: str) -> Markup:
    """The scheme's marker, to stand beside its name in text."""
    colour, marker = look(scheme)
    style = MarkerStyle(marker)
    outline = style.get_path().transformed(style.get_transform() + Affine2D().scale(20, -20))
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in np.asarray(outline.to_polygons()[0]))
    return Markup(
        '<svg class="swatch" viewBox="-15 -15 30 30" aria-hidden="true">'
        '<polygon points="{}" fill="{}"/></svg>'
    ).format(points, colour)
