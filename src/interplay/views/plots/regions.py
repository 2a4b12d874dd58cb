"""Plots on the picture that was explained."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Bbox

from interplay.core.subsets import Floats, Integers, Masks
from interplay.results.estimates import Relevance
from interplay.results.result import Result
from interplay.results.rows import Row
from interplay.views import formatting, layout
from interplay.views.plots import canvas
from interplay.views.plots.terms import DrawnTerms
from interplay.views.story.entries import reading_sign

_MAX_PANELS_ACROSS = 4
_MAX_PANEL_TITLE = 21  # The characters that name a term's regions. Beyond this they are counted instead.
_MAX_PANEL_ASPECT = 2
_MAX_HEATMAP_ASPECT = 1.5

# Sizes in inches.
_PANEL_WIDTH = 2.2
_PANEL_PICTURE_WIDTH = 2.1
_PANEL_TITLE_HEIGHT = 0.4
_MIN_FIGURE_WIDTH = 5
_FIGURE_TITLE_HEIGHT = 0.8

_MIN_SHARE_WRITTEN = 0.05  # A value under this share of the largest is not written in its region.
_MIN_AREA_FOR_DIGITS = 0.012  # A region under this share of the picture has room for the sign alone.
_HALO = withStroke(linewidth=2, foreground="white")


def panels(result: Result, ax: Axes | None, most: int = 8) -> Axes:
    """A small copy of the picture for each term, with its regions outlined and the rest faded."""
    rows, n_left_out = result.listed.largest(most)
    terms = DrawnTerms(result, rows)
    rows = terms.rows
    pixels, owners = layout.picture(result)
    n_panels = max(len(rows), 1)
    n_across = min(n_panels, _MAX_PANELS_ACROSS)
    n_down = math.ceil(n_panels / n_across)
    picture_height = _PANEL_PICTURE_WIDTH * min(_aspect(pixels), _MAX_PANEL_ASPECT)
    panel_height = picture_height + _PANEL_TITLE_HEIGHT
    width = max(_PANEL_WIDTH * n_across, _MIN_FIGURE_WIDTH)
    ax = canvas.axes_or_new(ax, width, _FIGURE_TITLE_HEIGHT + n_down * panel_height)
    ax.set_axis_off()
    for position, row in enumerate(rows):
        down, across = divmod(position, n_across)
        # These are shares of the axes. A panel leaves 2 % of its width free on each side.
        left = (across + 0.02) / n_across
        bottom = 1 - (down + 1) / n_down
        panel = ax.inset_axes((left, bottom, 0.96 / n_across, picture_height / panel_height / n_down))
        _draw_term(panel, row, pixels, owners)
        panel.set_title(_panel_title(result, row), fontsize=canvas.FONT_SIZE, pad=3)
    canvas.result_title(ax, result, canvas.omitted(n_left_out), *canvas.beside_terms(result), terms.note)
    return ax


def _aspect(pixels: np.ndarray) -> float:
    return pixels.shape[0] / pixels.shape[1]


def _draw_term(panel: Axes, row: Row, pixels: np.ndarray, owners: Integers) -> None:
    faded = pixels // 3 + 170  # Two thirds of the way to white.
    panel.imshow(np.where(np.isin(owners, row.members)[..., None], pixels, faded))
    for player in row.members:
        _outline(panel, owners == player, canvas.colour(row.effect), width=1.6, style=canvas.line_style(row))
    panel.set_axis_off()


def _panel_title(result: Result, row: Row) -> str:
    names = [formatting.printable(result.players[player]) for player in row.members]
    if all(name.startswith("region ") for name in names):
        names[1:] = [name.removeprefix("region ") for name in names[1:]]
    regions = f" {row.joiner} ".join(names)
    if len(regions) > _MAX_PANEL_TITLE and len(names) > 1:
        regions = f"{row.joiner} of {len(names)} regions"
    regions = canvas.literal(formatting.shortened(regions, _MAX_PANEL_TITLE))
    separator = "\n" if formatting.margin(row.half_width, result.effect_scale) else "   "
    return f"{formatting.with_interval(row, result.effect_scale)}{separator}{regions}"


def _outline(ax: Axes, region: Masks, colour: str, width: float, style: str = "-") -> None:
    lines = LineCollection(layout.outlines(region), color=colour, linewidth=width, linestyle=style)
    ax.add_collection(lines, autolim=False)


def heatmap(result: Result, ax: Axes | None, most: int = 60) -> Axes:
    """Each region coloured by its total."""
    ax = _draw_heat(ax, result, result.player_totals(), most, result.axis_labels.totals)
    widest = formatting.margin(float(result.total_half_widths().max()), result.effect_scale)
    canvas.result_title(ax, result, f"totals within {widest} (95 %)" if widest else "")
    return ax


def reference(relevance: Relevance, ax: Axes | None, most: int = 60) -> Axes:
    """Each region coloured by its joint effect with the outlined one."""
    values = np.full(len(relevance.players), np.nan)  # A region without a joint effect gets no colour.
    for members, effect in zip(relevance.listed.indices, relevance.listed.effects, strict=True):
        if len(members) == 2 and relevance.reference in members:
            partner = members[1] if members[0] == relevance.reference else members[0]
            values[partner] = reading_sign(relevance, 2) * effect
    _, owners = layout.picture(relevance)
    ax = _draw_heat(ax, relevance, values, most, "joint effect with the outlined region")
    _outline(ax, owners == relevance.reference, "black", width=2)
    canvas.result_title(ax, relevance, canvas.REVERSED_NOTE)
    return ax


def _draw_heat(ax: Axes | None, result: Result, values: Floats, most: int, label: str) -> Axes:
    """Colour each player's region by its value on a grey copy of the picture, and write in the `most` largest."""
    pixels, owners = layout.picture(result)
    names = layout.region_numbers(result)
    ax = canvas.axes_or_new(ax, width=6.4, height=1 + 5 * min(_aspect(pixels), _MAX_HEATMAP_ASPECT))
    scale = float(np.nan_to_num(np.abs(values)).max()) or 1.0
    ax.imshow(pixels.mean(axis=2), cmap="gray", vmin=-100, vmax=255)  # Black is lightened, so that colour shows on it.
    pixel_values = np.append(values, np.nan)[owners]  # Context has the owner −1, and so no colour.
    heat = ax.imshow(pixel_values, cmap=canvas.DIVERGING, vmin=-scale, vmax=scale, alpha=0.65, interpolation="nearest")
    areas = np.bincount(owners.ravel() + 1, minlength=len(values) + 1)[1:] / owners.size
    taken: list[Bbox] = []
    for player in np.argsort(-np.abs(values))[:most]:
        if abs(values[player]) > _MIN_SHARE_WRITTEN * scale:
            value = formatting.signed(values[player], scale)
            texts = [f"{names[player]}:\n{value}"] if areas[player] > _MIN_AREA_FOR_DIGITS else []
            _write_in(ax, owners == player, [*texts, value[0]], taken)
    ax.figure.colorbar(heat, cax=ax.inset_axes((1.03, 0, 0.04, 1)), label=label)
    ax.set_axis_off()
    return ax


def _write_in(ax: Axes, region: Masks, texts: list[str], taken: list[Bbox]) -> None:
    """Write the first of the texts that stays clear of the boxes that are `taken`, and add its own box to them."""
    place = layout.deepest_point(region)
    if place is None:
        return
    ax.apply_aspect()  # The picture's size on the page decides what collides.
    style: canvas.Style = {"ha": "center", "va": "center", "path_effects": [_HALO], "in_layout": False}
    for text in texts:
        label = ax.text(*place, canvas.literal(text), **style, **canvas.font([text], size=canvas.FONT_SIZE - 1))
        box = label.get_window_extent()
        if not box.count_overlaps(taken):
            taken.append(box)
            return
        label.remove()
