"""Plots with a row for each term or player."""

import re

import numpy as np
from matplotlib.axes import Axes

from interplay.results.formatting import NOT_LISTED
from interplay.results.result import Result
from interplay.results.rows import Row
from interplay.views import formatting
from interplay.views.plots import canvas
from interplay.views.plots.terms import DrawnTerms
from interplay.views.story.entries import reading_sign

_POINTS_PER_LINK = 30
_PAIRS_LABEL_WIDTH = 70  # characters
_PAIRS_MIN_WIDTH = 4.6  # inches
_PAIRS_LEGEND_HEIGHT = 0.5  # inches
_NO_VALUE = "?"


def bars(result: Result, ax: Axes | None, most: int = 15) -> Axes:
    """Estimates with their intervals, or an AND-OR explanation's totals with theirs."""
    rows, n_left_out = result.bar_rows(most)
    terms = DrawnTerms(result, rows)
    rows = terms.rows
    scale = result.effect_scale
    effects = [row.effect for row in rows]
    ax, centres = canvas.labelled_rows(ax, terms.labels(formatting.labels(result)))
    ax.barh(centres, effects, height=canvas.BAR_HEIGHT, color=[canvas.colour(effect) for effect in effects])
    for row, y in zip(rows, centres, strict=True):
        canvas.draw_interval(ax, row, y, scale)
        canvas.value_beside(ax, formatting.signed(row.effect, scale), max(0, row.effect, *row.interval), y)
    ax.axvline(0, color="black", linewidth=0.7)
    bounds = [bound for row in rows for bound in row.interval]
    canvas.leave_room_for_values(ax, [0, *effects, *bounds])
    canvas.set_x_label(ax, _as_drawn(result.axis_labels.bars))
    canvas.result_title(ax, result, canvas.omitted(n_left_out, result.axis_labels.bar_noun), terms.note)
    return ax


def _as_drawn(label: str) -> str:
    """A label without its remark on the sign of synergy. The title says what the signs favour, in every method."""
    return re.sub(r" \([^()]*synergy\)", "", label)


def graph(result: Result, ax: Axes | None, most: int = 10) -> Axes:
    """Players at x = 0, and at x = 1 a node for each term that is linked to its players."""
    rows, n_left_out = result.listed.largest(most)
    labels = formatting.labels(result)
    scale = result.effect_scale or 1.0
    players = sorted({player for row in rows for player in row.members})
    empty_rows = [""] * max(len(rows) - len(players), 0)
    row_labels = [canvas.wrapped(labels[player]) for player in players] + empty_rows
    ax, centres = canvas.labelled_rows(ax, row_labels)
    y_of_player = dict(zip(players, centres, strict=False))

    # With the terms in the order of their players, fewer links cross.
    rows.sort(key=lambda row: float(np.mean([y_of_player[player] for player in row.members])))
    terms = DrawnTerms(result, rows)
    height = ax.get_ylim()[0]
    for position, (row, relation) in enumerate(zip(terms.rows, terms.relations, strict=True)):
        y = (position + 0.5) * height / len(rows)
        _draw_node(ax, row, y, [y_of_player[player] for player in row.members], scale, relation)

    ax.plot(np.zeros(len(players)), list(y_of_player.values()), "o", color="black", markersize=4)
    ax.set(xlim=(-0.03, 1.7), xticks=[])
    ax.spines["bottom"].set_visible(False)
    canvas.result_title(ax, result, canvas.omitted(n_left_out), *canvas.beside_terms(result), terms.note)
    return ax


def _draw_node(ax: Axes, row: Row, y: float, player_ys: list[float], scale: float, relation: str) -> None:
    """Draw a term's node, with an S-shaped link to each of its players."""
    strength = abs(row.effect) / scale
    colour = canvas.colour(row.effect)
    xs = np.linspace(0, 1, _POINTS_PER_LINK)
    for player_y in player_ys:
        ys = player_y + (y - player_y) * (1 - np.cos(np.pi * xs)) / 2
        ax.plot(xs, ys, canvas.line_style(row), color=colour, linewidth=0.6 + 3 * strength, alpha=0.75)
    ax.plot(1, y, canvas.marker(row), color=colour, markersize=4 + 7 * strength)
    canvas.value_beside(ax, f"  {formatting.with_interval(row, scale)} {relation or row.joiner}", 1, y)


def pairs(result: Result, ax: Axes | None, most: int = 10) -> Axes:
    """A matrix with the totals on the diagonal, and the effects of pairs below it. A pair without one is marked."""
    totals = result.player_totals()
    players = _players_of_pairs(result, np.argsort(-np.abs(totals), kind="stable").tolist(), most)
    matrix = reading_sign(result, 2) * result.pair_matrix(players)
    np.fill_diagonal(matrix, totals[players])
    matrix[np.triu_indices(len(players), 1)] = np.nan
    scale = float(np.nanmax(np.abs(matrix))) or 1.0

    labels = formatting.labels(result)
    numbers = [f"[{position + 1}]" for position in range(len(players))]
    row_labels = [
        canvas.wrapped(f"{labels[player]}  {number}", _PAIRS_LABEL_WIDTH)
        for player, number in zip(players, numbers, strict=True)
    ]
    cell_width = canvas.CHARACTER_WIDTH * (len(formatting.signed(scale, scale)) + 1)
    width = max(1 + cell_width * len(players), _PAIRS_MIN_WIDTH)
    ax, centres = canvas.labelled_rows(ax, row_labels, width, extra_height=_PAIRS_LEGEND_HEIGHT)
    canvas.draw_cells(ax, matrix, centres, scale)
    for (row, column), value in np.ndenumerate(matrix):
        if not np.isnan(value):
            canvas.write_in_cell(ax, column, float(centres[row]), formatting.signed(value, scale) if value else "0")
        elif column < row:
            canvas.write_in_cell(ax, column, float(centres[row]), _NO_VALUE, canvas.GREY)
    ax.set_xticks(range(1, len(players) + 1), numbers, fontsize=canvas.FONT_SIZE)
    legend = [f"diagonal: totals; below it:\n{_as_drawn(result.axis_labels.pairs)}"]
    if np.isnan(matrix[np.tril_indices(len(players))]).any():
        legend.append(f"{_NO_VALUE} {NOT_LISTED}, which need not mean 0")
    ax.set_xlabel(canvas.literal("\n".join(legend)))
    canvas.result_title(
        ax,
        result,
        canvas.omitted(len(totals) - len(players), "part"),
        canvas.REVERSED_NOTE if reading_sign(result, 2) < 0 else "",
    )
    return ax


def _players_of_pairs(result: Result, by_total: list[int], limit: int) -> list[int]:
    """The players of the largest interactions and then those with the largest totals, in their own order."""
    largest_sets = result.listed.indices[: 2 * limit]
    interacting = [player for members in largest_sets if len(members) > 1 for player in members]
    candidates = list(dict.fromkeys(interacting + by_total))
    return sorted(candidates[:limit])
