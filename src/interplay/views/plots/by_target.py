"""The heat map of several targets."""

import numpy as np
from matplotlib.axes import Axes

from interplay.results.by_target import Explanations
from interplay.results.result import Result
from interplay.views.plots import canvas
from interplay.views.story import Signs
from interplay.views.story.overview import Overview

_MAX_TARGETS = 10
_MIN_COLUMN_CHARACTERS = 11
_MIN_WIDTH = 4.8  # inches, which the title needs


def heatmap(results: Explanations[Result], ax: Axes | None, most: int = 15) -> Axes:
    """Each player's total for each target, with the target's prediction under its name."""
    overview = Overview(results, _MAX_TARGETS, most)
    columns = overview.columns
    totals = np.column_stack([column.totals[overview.players] for column in columns])
    predictions = [column.signed(column.result.prediction) for column in columns]
    numbers = [*predictions, *(column.signed(column.scale) for column in columns)]
    n_characters = max(_MIN_COLUMN_CHARACTERS, *map(len, numbers))
    headings = [
        f"{canvas.wrapped(column.label, n_characters)}\n{prediction}"
        for column, prediction in zip(columns, predictions, strict=True)
    ]

    labels = [canvas.wrapped(overview.player_labels[player]) for player in overview.players]
    width = max(canvas.CHARACTER_WIDTH * (n_characters + 1) * len(columns) + 0.5, _MIN_WIDTH)
    details = [
        _direction(results),
        *overview.omissions(),
        *canvas.wrapped(overview.fidelity_warning(), canvas.TITLE_WIDTH).splitlines(),
    ]
    n_extra_lines = max(heading.count("\n") for heading in headings)
    ax, row_centres = canvas.labelled_rows(ax, labels, width, extra_height=canvas.LINE_HEIGHT * n_extra_lines)
    canvas.draw_cells(ax, totals, row_centres, overview.largest_total)
    for (row, position), total in np.ndenumerate(totals):
        canvas.write_in_cell(ax, position, float(row_centres[row]), columns[position].signed(total))

    ax.set_xticks(range(1, len(columns) + 1), [canvas.literal(text) for text in headings], **canvas.font(headings))
    ax.tick_params(axis="x", length=0)
    ax.spines["bottom"].set_visible(False)
    ax.set_xlabel("target, and its prediction")
    title = "\n".join([canvas.wrapped(f"Totals: {overview.title}", canvas.TITLE_WIDTH), *details])
    canvas.set_title(ax, title)
    return ax


def _direction(results: Explanations[Result]) -> str:
    facts = [result.facts for result in results.values()]
    if len(set(map(Signs.of, facts))) == 1:
        return canvas.wrapped(canvas.direction(facts[0]), canvas.TITLE_WIDTH)
    return "+ raises the score of the column's target, − lowers it"
