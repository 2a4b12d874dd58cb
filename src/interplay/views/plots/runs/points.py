"""Points that are coloured by a column's values. Warm and cool are kept for signs, so these colours are others."""

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, ListedColormap, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle

from interplay.core.subsets import Floats
from interplay.views.plots import canvas
from interplay.views.plots.runs.columns import Column

_AREA = 9  # square points
_OPACITY = 0.8
# From Okabe and Ito. The last category, which may stand for all rare ones, is grey if there are many.
_LEVEL_COLOURS = ["#009e73", "#cc79a7", "#e69f00", "#332288", "#56b4e9"]
_LEVEL_MARKERS = "os^Dv"
_OTHERS = ("#b0b0b0", "o")
_MISSING = ("black", "X")
# Viridis without its palest yellow, which is lost on white.
RANKS: Colormap = ListedColormap(matplotlib.colormaps["viridis"](np.linspace(0, 0.93, 256)))


def draw_plain(ax: Axes, xs: Floats, ys: Floats, effects: Floats) -> None:
    """Without values to show, a point has the colour of its sign."""
    ax.scatter(xs, ys, _AREA, list(map(canvas.colour, effects)), alpha=_OPACITY, linewidths=0)


def draw(ax: Axes, xs: Floats, ys: Floats, column: Column, max_levels: int, weights: Floats) -> list[Line2D]:
    """Draw the points, and return the entries of their key. Categories are named by their summed `weights`."""
    is_known = column.is_known
    colours = np.tile(to_rgba_array(_MISSING[0]), (len(xs), 1))
    markers = np.full(len(xs), _MISSING[1])
    if column.kind == "categories":
        common = column.most_common(max_levels, weights)
        styles = list(zip(_LEVEL_COLOURS, _LEVEL_MARKERS, strict=True))[: len(common.levels)]
        if common is not column or len(styles) < len(common.levels):
            styles = [*styles[: len(common.levels) - 1], _OTHERS]
        key = [_entry(label, *style) for label, style in zip(common.labels, styles, strict=True)]
        for level, (colour, marker) in enumerate(styles):
            colours[common.numbers == level] = to_rgba_array(colour)
            markers[common.numbers == level] = marker
    else:
        colours[is_known], key = _by_rank(column)
        markers[is_known] = "o"
    if not is_known.all():
        key.append(_entry(column.unknown_label, *_MISSING))

    # One collection in a random order, so that no value lies on top of all others.
    order = np.random.default_rng(0).permutation(len(xs))
    points = ax.scatter(xs[order], ys[order], _AREA, colours[order], alpha=_OPACITY, linewidths=0)
    shapes = {marker: MarkerStyle(marker) for marker in set(markers.tolist())}
    paths = {marker: shape.get_path().transformed(shape.get_transform()) for marker, shape in shapes.items()}
    points.set_paths([paths[marker] for marker in markers[order]])
    return key


def _by_rank(column: Column) -> tuple[Floats, list[Line2D]]:
    """Colours go by rank, so that an outlier does not leave all others alike. The key has the ends and the middle."""
    known = column.numbers[column.is_known]
    if not len(known):
        return np.zeros((0, 4)), []
    distinct, places, counts = np.unique(known, return_inverse=True, return_counts=True)
    ranks = counts.cumsum() - counts / 2
    # Half of a shade is the rank among distinct values, or else a column of mostly 0 would have two colours only.
    shades = ((ranks - ranks[0]) / (np.ptp(ranks) or 1) + np.linspace(0, 1, len(distinct))) / 2
    middle = int(np.abs(shades - 0.5).argmin())
    named = dict.fromkeys([0, middle, len(distinct) - 1])
    return RANKS(shades[places]), [_entry(column.text(distinct[place]), RANKS(shades[place]), "o") for place in named]


def _entry(label: str, colour: object, marker: str) -> Line2D:
    style: canvas.Style = {"color": colour, "marker": marker, "markersize": 5, "linestyle": ""}
    return Line2D([], [], label=canvas.literal(label), **style)
