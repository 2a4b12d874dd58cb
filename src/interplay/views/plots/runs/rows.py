"""Rows of bars under headings."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from interplay.core.subsets import Floats
from interplay.results.rows import Row
from interplay.views.plots import canvas
from interplay.views.runs import formatting as run_formatting

BAR_HEIGHT = 1.2  # lines


def set_labels(sets: Sequence[tuple[str, ...]]) -> list[str]:
    return [
        canvas.row_label(Row("joint", tuple(range(len(names))), 0), names) for names in run_formatting.short_names(sets)
    ]


def under_headings(ax: Axes | None, groups: list[tuple[str, list[str]]], width: float) -> tuple[Axes, Floats]:
    """Axes with a row for each label, and a bold one for each heading that is not empty. It returns the former's y."""
    labels = []
    is_heading = []
    for heading, own in groups:
        headings = [heading] if heading else []
        labels += headings + own
        is_heading += [True] * len(headings) + [False] * len(own)
    ax, centres = canvas.labelled_rows(ax, labels, width, extra_height=0.7)
    for tick, is_bold in zip(ax.get_yticklabels(), is_heading, strict=True):
        if is_bold:
            tick.set_fontweight("bold")
    ax.axvline(0, color="black", linewidth=0.7)
    return ax, centres[~np.array(is_heading, bool)]


def write_beside(ax: Axes, texts: Sequence[str], ys: Floats) -> None:
    """A column of figures to the right of the axes."""
    for text, y in zip(texts, ys, strict=True):
        place: canvas.Style = {"xycoords": ax.get_yaxis_transform(), "textcoords": "offset points", "va": "center"}
        ax.annotate(text, (1, y), (6, 0), fontsize=canvas.FONT_SIZE, **place)
