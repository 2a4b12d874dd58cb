"""A heat map of players that lie in rows and columns, such as channels over time or the heads of layers."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation, Transform

from interplay.core.facts import Grid
from interplay.results.result import Result
from interplay.results.rows import Row
from interplay.views import formatting, layout
from interplay.views.plots import canvas
from interplay.views.plots.terms import DrawnTerms
from interplay.views.shortening import short_labels

# Sizes in inches.
_WIDTH = 8.5
_ROW_HEIGHT = 0.45
_MIN_HEIGHT = 1.8
_MAX_HEIGHT = 7.0
_MARGINS_HEIGHT = 1.5
_AXIS_HEIGHT = 0.5

_MIN_MARKED_SHARE = 0.05  # of the largest effect
_DENSE_TRACE_POINTS = 400
_MAX_ROW_LABELS = 40
_MAX_LABEL_LENGTH = 28  # characters
_MAX_LEGEND_LENGTH = 90
_MAX_BORDERED_BLOCKS = 600
_TRACE_HEIGHT = 0.8  # of a row
_MARK_SIZE = 11  # points
_HALO = withStroke(linewidth=3.5, foreground="white")

Rectangle = tuple[int, int, int, int]  # top, bottom, left, right


def grid(result: Result, ax: Axes | None, most: int = 5) -> Axes:
    """Each player coloured by its total, with the `most` strongest interactions marked and listed."""
    plan = result.facts.grid
    assert plan is not None
    smallest = _MIN_MARKED_SHARE * result.effect_scale
    rows = [row for row in result.listed.largest_interactions(most) if abs(row.effect) > max(smallest, row.half_width)]
    n_left_out = int((result.listed.orders > 1).sum()) - len(rows)
    height = np.clip(_ROW_HEIGHT * len(plan.rows), _MIN_HEIGHT, _MAX_HEIGHT) + _MARGINS_HEIGHT
    ax = canvas.axes_or_new(ax, _WIDTH, height + 1.3 * canvas.LINE_HEIGHT * len(rows))

    player_of = layout.player_of_place(result)
    rectangles: dict[int, list[Rectangle]] = {}
    for place, top, bottom, left, right in plan.blocks:
        if place in player_of:
            rectangles.setdefault(player_of[place], []).append((top, bottom, left, right))
    _draw_totals(ax, result, rectangles)
    _draw_traces(ax, plan)
    _label_axes(ax, plan)
    terms = DrawnTerms(result, rows)
    _mark_interactions(ax, result, terms, rectangles)
    widest = formatting.margin(float(result.total_half_widths().max()), result.effect_scale)
    details = [
        f"totals within {widest} (95 %)" if widest else "",
        f"{formatting.count(n_left_out, 'weaker interaction')} not marked" if n_left_out else "",
    ]
    canvas.result_title(ax, result, *details, terms.note, result.why_no_terms or "")
    return ax


def _draw_totals(ax: Axes, result: Result, rectangles: dict[int, list[Rectangle]]) -> None:
    totals = result.player_totals()
    scale = float(np.nan_to_num(np.abs(totals)).max()) or 1.0
    corners = []
    values = []
    for player, of_player in rectangles.items():
        for top, bottom, left, right in of_player:
            corners.append([(left, top), (right, top), (right, bottom), (left, bottom)])
            values.append(totals[player])
    cells = PolyCollection(corners, array=values, cmap=canvas.DIVERGING, norm=Normalize(-scale, scale))
    cells.set(edgecolor="#cccccc", linewidth=0.5 if len(corners) <= _MAX_BORDERED_BLOCKS else 0)
    ax.add_collection(cells, autolim=False)
    ax.set_facecolor(canvas.NO_DATA)  # What is no player must not look like a player without effect.
    ax.figure.colorbar(cells, cax=ax.inset_axes((1.02, 0, 0.025, 1)), label=result.axis_labels.totals)


def _draw_traces(ax: Axes, plan: Grid) -> None:
    for row, trace in enumerate(plan.traces):
        values = np.array(trace)
        if not len(values):
            continue
        centred = (values - (values.min() + values.max()) / 2) / (np.ptp(values) or 1)
        places = (np.arange(len(values)) + 0.5) * plan.n_columns / len(values)
        opacity = 0.25 if len(values) > _DENSE_TRACE_POINTS else 0.6  # A waveform covers the colour behind it.
        ax.plot(places, row + 0.5 - _TRACE_HEIGHT * centred, color="#333333", linewidth=0.7, alpha=opacity)


def _label_axes(ax: Axes, plan: Grid) -> None:
    every = -(-len(plan.rows) // _MAX_ROW_LABELS)
    labels = [canvas.literal(label) for label in short_labels(plan.rows[::every])]
    ax.set_yticks(np.arange(0, len(plan.rows), every) + 0.5, labels, **canvas.font(labels))
    numbers = MaxNLocator(16, integer=True, min_n_ticks=1).tick_values(0, plan.n_columns - 1)
    ticks = plan.ticks or tuple((number + 0.5, f"{number:.0f}") for number in numbers if 0 <= number < plan.n_columns)
    labels = [_plain(label, _MAX_LABEL_LENGTH) for _, label in ticks]
    ax.set_xticks([place for place, _ in ticks], labels, **canvas.font(labels))
    ax.set_xlabel(_plain(plan.axis, _MAX_LEGEND_LENGTH), **canvas.font([plan.axis]))
    ax.set(xlim=(0, plan.n_columns), ylim=(len(plan.rows), 0))
    ax.tick_params(axis="y", length=0)


def _plain(text: str, max_length: int) -> str:
    return canvas.literal(formatting.shortened(formatting.printable(text), max_length))


def _mark_interactions(ax: Axes, result: Result, terms: DrawnTerms, rectangles: dict[int, list[Rectangle]]) -> None:
    """A line joins the members of each, which carry its number. The legend has its effect and its members' names."""
    names = formatting.names(result)
    rows = terms.rows
    handles = []
    labels = []
    for number, row in enumerate(rows, start=1):
        points = sorted(_mark_place(player, number, rows, rectangles) for player in row.members if player in rectangles)
        colour = canvas.colour(row.effect)
        style: canvas.Style = {"color": colour, "linestyle": canvas.line_style(row), "marker": canvas.marker(row)}
        style |= {"markerfacecolor": "white", "linewidth": 1.6}
        if points:
            xs, ys = np.transpose(points)
            ax.plot(xs, ys, **style, markersize=0, path_effects=[_HALO], zorder=3)
            ax.scatter(xs, ys, _MARK_SIZE**2, "white", marker=canvas.marker(row), edgecolors=colour, zorder=4)
        for x, y in points:
            ax.text(x, y, str(number), ha="center", va="center_baseline", fontsize=canvas.FONT_SIZE - 2, zorder=5)
        handles.append(Line2D([], [], **style, markersize=_MARK_SIZE - 4))
        effect = formatting.with_interval(row, result.effect_scale)
        relation = terms.relations[number - 1]
        label = f"{number}.  {effect}   {_plain(row.label(names), _MAX_LEGEND_LENGTH)}"
        labels.append(f"{label} ({relation})" if relation else label)
    if handles:
        prop = {"family": canvas.font(labels)["fontfamily"], "size": canvas.FONT_SIZE}
        place: canvas.Style = {"loc": "upper left", "bbox_to_anchor": (0, 0), "handlelength": 3.5}
        legend = ax.legend(handles, labels, prop=prop, frameon=False, borderaxespad=0, **place)
        legend.set_bbox_to_anchor((0, 0), transform=_below_the_axis(ax))
        for text in legend.get_texts():
            text.set_usetex(False)


def _below_the_axis(ax: Axes) -> Transform:
    return ax.transAxes + ScaledTranslation(0, -_AXIS_HEIGHT, ax.figure.dpi_scale_trans)


def _mark_place(
    player: int, number: int, rows: list[Row], rectangles: dict[int, list[Rectangle]]
) -> tuple[float, float]:
    """A player's marks lie side by side in its first block. Each number has its own height, so that lines part."""
    top, bottom, left, right = rectangles[player][0]
    numbers = [each for each, row in enumerate(rows, start=1) if player in row.members]
    share = (numbers.index(number) + 0.5) / len(numbers)
    return left + share * (right - left), top + (number + 0.5) / (len(rows) + 2) * (bottom - top)
