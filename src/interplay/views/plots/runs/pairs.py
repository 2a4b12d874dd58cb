"""Heat maps of a run's pairs: one pair over its two columns' values, and all the strongest pairs."""

from itertools import chain, combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from interplay.results.formatting import NOT_LISTED
from interplay.views import formatting
from interplay.views.plots import canvas
from interplay.views.plots.runs.columns import Column, label_x_ticks
from interplay.views.plots.runs.dependence import measured_effects
from interplay.views.plots.runs.strengths import seen_again_first
from interplay.views.plots.runs.subject import Subject
from interplay.views.runs import formatting as run_formatting
from interplay.views.shortening import short_labels

_MAX_GROUPS = 8
_MAX_PLAYERS = 12
_CELL_WIDTH = 0.68  # inches
_MIN_WIDTH = 5.2
_SLANTED_LABELS_HEIGHT = 1.1
_SIZES = LinearSegmentedColormap.from_list("sizes", ["white", "#9a86c9"])  # Neither warm nor cool: it has no sign.


def pair(subject: Subject, players: list[str], ax: Axes | None) -> Axes:
    """The pair's mean effect among the inputs with like values of both columns."""
    if len(players) != 2:
        raise ValueError(f"The pair plot takes two players, as in plot('pair', ['age', 'sex']), not {players}.")
    frame, note = measured_effects(subject.run.by_number(), players)
    effects = subject.sign(2) * frame.iloc[:, 0].to_numpy()
    across, down = (Column.of(frame.iloc[:, position]) for position in (1, 2))
    columns, column_labels = across.groups(_MAX_GROUPS)
    rows, row_labels = down.groups(_MAX_GROUPS)
    counts, sums = np.zeros((2, len(row_labels), len(column_labels)))
    np.add.at(counts, (rows, columns), 1)
    np.add.at(sums, (rows, columns), effects)
    means = sums / np.where(counts > 0, counts, np.nan)
    scale = float(np.nanmax(np.abs(means))) or 1.0

    ax, centres = _grid(ax, row_labels, column_labels)
    canvas.draw_cells(ax, means, centres, scale)
    ax.set_facecolor(canvas.NO_DATA)
    for (row, column), count in np.ndenumerate(counts):
        if count:
            text = f"{formatting.signed(float(means[row, column]), scale)}\nn = {count:,.0f}"
            canvas.write_in_cell(ax, column, float(centres[row]), text)
    empty = "\ngrey: no input" if not counts.all() else ""
    canvas.set_x_label(ax, f"{across.name}\n\nmean {subject.effect_label(2)}{empty}")
    ax.set_ylabel(canvas.literal(down.name), **canvas.font([down.name], size=canvas.FONT_SIZE + 1))
    subject.set_title(ax, f"The effect of {run_formatting.set_names([tuple(players)])[0]}", note)
    return ax


def matrix(subject: Subject, ax: Axes | None, most: int) -> Axes:
    """The strength of each pair of the players that have the strongest ones, and how often it is positive."""
    subject = subject.sampled()
    summary = seen_again_first(subject.run.summary(), subject)
    listed = summary.players[(summary.order == 2) & (summary.strength > 0)]
    if listed.empty:
        raise ValueError("No input lists a pair with an effect. Pairs are always measured by Shapley('SII').")
    players = list(dict.fromkeys(chain.from_iterable(listed)))
    shown = players[: max(min(most, _MAX_PLAYERS), 2)]
    places = list(combinations(range(len(shown)), 2))
    frames = subject.run.effects_of([(shown[first], shown[second]) for first, second in places])
    effects = subject.sign(2) * np.array([frame.iloc[:, 0] for frame in frames])
    sizes = np.nan_to_num(np.abs(effects)).mean(axis=1)

    names = short_labels(shown, 24)
    ax, centres = _grid(ax, names[1:], names[:-1])
    cells = np.full((len(shown) - 1,) * 2, np.nan)
    for (first, second), size, own in zip(places, sizes, effects, strict=True):
        cells[second - 1, first] = size
        canvas.write_in_cell(ax, first, float(centres[second - 1]), _cell_text(own, size, sizes.max()))
    canvas.draw_cells(ax, cells, centres, sizes.max(), unsigned=_SIZES)
    lines = [f"mean size of the {subject.effect_label(2)},", "and the share of those effects that is positive"]
    if np.isnan(effects).any():
        lines.append(f"≥ and ?: {NOT_LISTED} on some or on all inputs, which need not mean 0")
    canvas.set_x_label(ax, "\n".join(lines))
    n_left_out = len(players) - len(shown)
    more = f"{formatting.count(n_left_out, 'part')} with weaker pairs not shown" if n_left_out else ""
    subject.set_title(ax, "The pairs that act together most", more)
    return ax


def _cell_text(effects: np.ndarray, size: float, scale: float) -> str:
    is_unlisted = np.isnan(effects)
    n_positive, n_negative = (effects > 0).sum(), (effects < 0).sum()
    if not n_positive + n_negative:
        return "?" if is_unlisted.any() else "0"
    bound = "≥" if is_unlisted.any() else ""
    share = formatting.rounded_percent(n_positive / (n_positive + n_negative))
    return f"{bound}{formatting.signed(size, scale)[1:]}\n{share} +"


def _grid(ax: Axes | None, row_labels: list[str], column_labels: list[str]) -> tuple[Axes, np.ndarray]:
    width = max(_CELL_WIDTH * len(column_labels) + 0.8, _MIN_WIDTH)
    ax, centres = canvas.labelled_rows(ax, row_labels, width, _SLANTED_LABELS_HEIGHT + 0.5, min_lines=2)
    label_x_ticks(ax, np.arange(len(column_labels)) + 1, column_labels)
    ax.tick_params(axis="x", length=0)
    ax.spines["bottom"].set_visible(False)
    return ax, centres
