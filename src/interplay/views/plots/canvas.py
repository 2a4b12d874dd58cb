"""What all plots share: the palette, new figures, titles, and users' words as plain text."""

import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Any, TypedDict, cast
from weakref import WeakSet

import numpy as np
import regex
from matplotlib import font_manager, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len

from interplay.core.facts import Facts
from interplay.core.subsets import Floats
from interplay.results.result import Record, Result
from interplay.results.rows import Row
from interplay.views import formatting
from interplay.views.story import Signs, Story
from interplay.views.story.signs import OWN_SCORE_NOTE, is_own_score

Style = dict[str, Any]  # Keyword arguments for one of Matplotlib's artists.

# Okabe and Ito's vermilion and blue, which stay apart under every common colour blindness. Warm is positive, as in
# shap. They are for signs alone, and what has no sign is neutral.
PLUS = "#d55e00"
MINUS = "#0072b2"
NEUTRAL = "#444444"
GREEN = "#009e73"
GREY = "#777777"
NO_DATA = "#e6e6e6"
DIVERGING = LinearSegmentedColormap.from_list("interplay", [MINUS, "white", PLUS])
OR_HATCHING: Style = {"hatch": "////", "edgecolor": "white", "linewidth": 0}
CURVE_HATCHING: Style = {"hatch": "....", "edgecolor": "white", "linewidth": 0}

SLANTED: Style = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
REVERSED_NOTE = "PredDiff's pairs are drawn with their signs turned"

BAR_HEIGHT = 1.1  # lines
FONT_SIZE = 9  # points
LINE_HEIGHT = 0.17  # inches
CHARACTER_WIDTH = 0.085  # inches, with room for wide letters
TITLE_WIDTH = 56  # characters
SHARE_AXIS_TOP = 1.03  # An axis that ends at 1 leaves room for a marker there.

_LABEL_WIDTH = 64  # characters
_ROW_GAP = 0.7  # lines
_MIN_ROWS_HEIGHT = 3  # lines
_TITLE_AND_AXIS_HEIGHT = 1.6  # inches
_TITLE_LINE_HEIGHT = 0.18  # inches
_PLANNED_TITLE_LINES = 2  # A new figure has room for so many, and grows for more.
_CELL_COLOUR_RANGE = 1.5  # Times the largest value, so that black text is legible on the darkest cell.

_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}][\p{Bidi_Class=R}\p{Bidi_Class=AL}\p{M} ]*(?<! )")
_LEFT_TO_RIGHT_MARK = "\u200e"

# The axes whose figures were made for the plot that is being drawn. The size of a user's figure never changes.
_own_axes: WeakSet[Axes] = WeakSet()


class Font(TypedDict):
    """Keyword arguments for Matplotlib's texts."""

    fontfamily: list[str]
    fontsize: float
    usetex: bool


def colour(value: float) -> str:
    return PLUS if value >= 0 else MINUS


def bar_style(row: Row) -> Style:
    """Terms and the curve have the colour of their sign, and all other rows are grey."""
    hatching = {"or": OR_HATCHING, "curve": CURVE_HATCHING}.get(row.kind, {})
    has_colour = row.is_term or row.kind == "curve"
    return {"color": colour(row.effect) if has_colour else GREY, **hatching}


def line_style(row: Row) -> str:
    return "--" if row.kind == "or" else "-"


def marker(row: Row) -> str:
    return "o" if row.kind == "or" else "s"


def literal(text: str) -> str:
    """Keep Matplotlib from reading dollars as mathematics, and a right-to-left name from reordering its line."""
    text = _RIGHT_TO_LEFT.sub(rf"{_LEFT_TO_RIGHT_MARK}\g<0>{_LEFT_TO_RIGHT_MARK}", text)
    return text.replace("$", r"\$")


def font(texts: Sequence[str], family: str | None = None, size: float = FONT_SIZE) -> Font:
    """Text properties with the installed fonts that these texts' other scripts need."""
    fallbacks = {_family_with(character) for character in set("".join(texts)) if not character.isascii()}
    families = [family] if family else rcParams["font.family"]
    return Font(fontfamily=families + sorted(filter(None, fallbacks)), fontsize=size, usetex=False)


@cache
def _family_with(character: str) -> str | None:
    """The first installed font that has this character. Matplotlib's own font is tried before the others."""
    installed = sorted(font_manager.fontManager.ttflist, key=lambda entry: (entry.name != "DejaVu Sans", entry.name))
    for entry in installed:
        if "Last Resort" in entry.name:  # It has only a placeholder for each character.
            continue
        try:
            if font_manager.get_font(entry.fname).get_char_index(ord(character)):
                return str(entry.name)
        except (OSError, RuntimeError):  # FreeType cannot scale every font.
            continue
    return None


def wrapped(text: str, width: int = _LABEL_WIDTH) -> str:
    """Break text into lines of about `width` cells. A wide character, such as a Chinese one, takes two."""
    n_characters = width * len(text) // max(cell_len(text), 1)
    lines = textwrap.wrap(text.replace(" %", "\u00a0%"), max(n_characters, 1))  # A percent sign stays with its number.
    return "\n".join(lines).replace("\u00a0%", " %") or text


def row_label(row: Row, names: list[str]) -> str:
    """A row's label on one line if it fits, and else with a line for each long name."""
    text = row.label(names)
    if cell_len(text) <= _LABEL_WIDTH:
        return text
    if max(cell_len(names[player]) for player in row.members) < _LABEL_WIDTH // 4:
        return wrapped(text)
    return f"\n{row.joiner} ".join(wrapped(names[player]) for player in row.members)


def axes_or_new(ax: Axes | None, width: float, height: float) -> Axes:
    """The axes given, or those of a new figure of this size in inches."""
    if ax is not None:
        _own_axes.discard(ax)
        return ax
    from matplotlib import pyplot

    _, new_ax = pyplot.subplots(figsize=(width, height), layout="constrained")
    _own_axes.add(new_ax)
    return new_ax


def curve_axes(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    """Axes for figures against whole numbers."""
    ax = axes_or_new(ax, width=6, height=3.8)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return ax


def labelled_rows(
    ax: Axes | None, labels: list[str], width: float = 5.0, extra_height: float = 0.0, min_lines: int = 1
) -> tuple[Axes, Floats]:
    """Axes with a row for each label, from the top, and the rows' centres. The unit of y is a line of text.

    A new figure has `width` inches beside the labels.
    """
    heights = np.array([max(label.count("\n") + 1, min_lines) + _ROW_GAP for label in labels])
    centres = heights.cumsum() - heights / 2
    widest = max((cell_len(line) for label in labels for line in label.splitlines()), default=0)
    height = _TITLE_AND_AXIS_HEIGHT + LINE_HEIGHT * max(heights.sum(), _MIN_ROWS_HEIGHT) + extra_height
    ax = axes_or_new(ax, width + CHARACTER_WIDTH * widest, height)
    ax.set_yticks(centres, [literal(label) for label in labels], **font(labels))
    ax.set_ylim(max(heights.sum(), 1), 0)
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
    return ax, centres


def draw_cells(ax: Axes, matrix: Floats, row_centres: Floats, scale: float, unsigned: Colormap | None = None) -> None:
    """Colour a matrix on axes from `labelled_rows`. Its columns are centred on 1, 2, 3 and so on."""
    row_edges = [0.0]
    for centre in row_centres:
        row_edges.append(2 * centre - row_edges[-1])
    column_edges = np.arange(matrix.shape[1] + 1) + 0.5
    limit = _CELL_COLOUR_RANGE * scale
    colours, low, high = (DIVERGING, -limit, limit) if unsigned is None else (unsigned, 0, scale)
    ax.pcolormesh(column_edges, row_edges, matrix, cmap=colours, vmin=low, vmax=high, edgecolors="white")


def write_in_cell(ax: Axes, column: int, row_centre: float, text: str, colour: str = "black") -> None:
    ax.text(column + 1, row_centre, text, ha="center", va="center", fontsize=FONT_SIZE - 1, color=colour)


def value_beside(ax: Axes, text: str, x: float, y: float) -> None:
    """Write just to the right of a point."""
    ax.annotate(text, (x, y), (4, 0), textcoords="offset points", va="center", fontsize=FONT_SIZE)


def leave_room_for_values(ax: Axes, values: Sequence[float]) -> None:
    """Extend the x axis by a quarter to the right, where the values are written."""
    low = min(values)
    span = (max(values) - low) or 1
    ax.set_xlim(low - 0.04 * span, low + 1.25 * span)


def set_x_label(ax: Axes, text: str) -> None:
    ax.set_xlabel(literal(text), **font([text], size=FONT_SIZE + 1))


def key_beside(ax: Axes, entries: Sequence[Artist], title: str, left: float = 1.0) -> None:
    """A legend whose labels may hold users' words. It begins at `left`, a share of the axes' width."""
    key = ax.legend(handles=entries, loc="upper left", bbox_to_anchor=(left, 1), frameon=False, alignment="left")
    key.set_title(literal(title))
    _set_fonts(key, FONT_SIZE)


def key_of_row(ax: Axes, entries: Sequence[Artist], y: float, n_columns: int) -> None:
    """One of several small legends, to the right of its row."""
    labels = [str(entry.get_label()) for entry in entries]
    tight: Style = {"handletextpad": 0.1, "columnspacing": 0.5, "labelspacing": 0.1, "borderpad": 0, "frameon": False}
    key = Legend(ax, entries, labels, loc="center left", ncols=n_columns, fontsize=FONT_SIZE - 1, **tight)
    key.set_bbox_to_anchor((1, y), ax.get_yaxis_transform())
    _set_fonts(key, FONT_SIZE - 1)
    ax.add_artist(key).set_clip_on(False)


def _set_fonts(key: Legend, size: float) -> None:
    for text in *key.get_texts(), key.get_title():
        text.set(**font([text.get_text()], size=size))


def legend_beside(ax: Axes) -> None:
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def legend_below(ax: Axes, n_columns: int, handles: Sequence[Artist] | None = None) -> None:
    ax.legend(
        handles=handles,
        ncols=n_columns,
        frameon=False,
        fontsize=FONT_SIZE,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=3.6,  # This puts it below the label of the axis.
    )


def draw_interval(ax: Axes, row: Row, y: float, scale: float, start: float = 0.0) -> list[float]:
    """Draw the interval of a bar that begins at `start`, if it has width. Return the ends of what was drawn."""
    if not formatting.margin(row.half_width, scale):
        return []
    bounds = [start + bound for bound in row.interval]
    ax.plot(bounds, [y, y], "|-", color="black", linewidth=1, markersize=5)
    return bounds


def direction(facts: Facts) -> str:
    """What each sign favours."""
    signs = Signs.of(facts)
    note = f"; {OWN_SCORE_NOTE}" if is_own_score(facts) else ""
    return f"+ {signs.plus}, − {signs.minus}{note}"


def scale_and_direction(facts: Facts) -> str:
    return f"{formatting.printable(facts.score)}: {direction(facts)}"


def result_title(ax: Axes, result: Result, *details: str) -> None:
    """Say what is predicted and explained, on which scale, and what the signs favour. A low fidelity comes last."""
    lines = Story.of(result).heading, scale_and_direction(result.facts), *details, result.fidelity_warning
    set_title_lines(ax, *lines)


def record_title(ax: Axes, record: Record, *details: str) -> None:
    """Name the target, with each detail on a line below. A low fidelity comes last."""
    set_title_lines(ax, formatting.target(record), *details, record.fidelity_warning)


def set_title_lines(ax: Axes, *lines: str) -> None:
    set_title(ax, "\n".join(_evenly_wrapped(line) for line in lines if line))


def _evenly_wrapped(text: str) -> str:
    """As few lines as the width allows, and no word alone on the last."""
    n_breaks = wrapped(text, TITLE_WIDTH).count("\n")
    widths = range(TITLE_WIDTH * 2 // 3, TITLE_WIDTH + 1)
    return next(lines for width in widths if (lines := wrapped(text, width)).count("\n") <= n_breaks)


def beside_terms(result: Result) -> list[str]:
    """The details of a title for a plot that draws terms alone: why there is none, and the rows that are no terms."""
    rows = [f"{row.title} {formatting.with_interval(row, result.effect_scale)}" for row in result.extra_rows()]
    if rows:
        rows[0] = f"not drawn: {rows[0]}"
    lines = [f"{row}," for row in rows[:-1]] + rows[-1:]
    return [result.why_no_terms, *lines] if result.why_no_terms else lines


def set_title(ax: Axes, text: str) -> None:
    ax.set_title(literal(text), **font([text], size=FONT_SIZE + 1))
    if ax in _own_axes:
        figure = cast(Figure, ax.figure)
        n_more_lines = max(text.count("\n") + 1 - _PLANNED_TITLE_LINES, 0)
        figure.set_figheight(figure.get_figheight() + _TITLE_LINE_HEIGHT * n_more_lines)


def omitted(n_left_out: int, noun: str = "term") -> str:
    """The detail of a title that says what is not shown, if anything."""
    return f"{formatting.count(n_left_out, 'smaller ' + noun)} not shown" if n_left_out else ""
