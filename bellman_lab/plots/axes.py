"""New axes, and the look that all plots share."""

from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from bellman_lab.wording import printable, shortened

# Only the pale part of each scale, so that dark numbers and arrows can be read on all of it.
VALUE_COLOURS = ListedColormap(plt.colormaps["YlGnBu"](np.linspace(0, 0.6, 256)))
LOSS_COLOURS = ListedColormap(plt.colormaps["BuPu"](np.linspace(0.03, 0.56, 256)))

Limits = tuple[float, float]  # the least and the greatest number of a scale
Size = tuple[float, float]  # width and height


class NamedColour(NamedTuple):
    """A colour, with the word for it in a key."""

    colour: str
    colour_name: str


INFINITIES = {-np.inf: NamedColour("#b8bec6", "grey"), np.inf: NamedColour("#f9b572", "orange")}


def panels(rows: int = 1, columns: int = 1, size: Size = (5.6, 4.4)) -> tuple[Figure, Any]:
    """Empty axes, in a layout that avoids overlaps.

    Args:
        rows: The number of rows of panels.
        columns: The number of columns.
        size: The width and height of each panel, in inches.

    Returns:
        The figure and its axes, as ``plt.subplots`` returns them.

    Example:
        >>> figure, (left, right) = panels(1, 2, size=(4, 3))
        >>> figure.get_size_inches().tolist()
        [8.0, 3.0]
    """
    inches = size[0] * columns, size[1] * rows
    layout = ConstrainedLayoutEngine(h_pad=0.1, w_pad=0.1)
    figure, axes = plt.subplots(rows, columns, figsize=inches, layout=layout)
    for ax in figure.axes:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def room(ax: Axes) -> Size:
    """Roughly the width and height, in points, that ``ax`` will have when it is laid out."""
    box, scale = ax.get_position(original=True), 72 / ax.figure.dpi
    return box.width * ax.figure.bbox.width * scale, box.height * ax.figure.bbox.height * scale


def literal(name: object, longest: int = 200) -> str:
    """A user's name for something, cut to length, and safe from being read as mathematics."""
    return shortened(printable(name), longest).replace("$", r"\$")


def finite_range(numbers: np.ndarray) -> Limits:
    """The least and greatest finite number, moved apart if they differ by rounding at most."""
    finite = numbers[np.isfinite(numbers)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    size = max(abs(low), abs(high))
    return (low, high) if high - low > 1e-9 * size else (low, low + (size or 1))
