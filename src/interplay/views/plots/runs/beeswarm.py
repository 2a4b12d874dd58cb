"""Every input's total for each of the strongest players."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from interplay.core.subsets import Floats
from interplay.views import formatting
from interplay.views.plots import canvas
from interplay.views.plots.runs import points
from interplay.views.plots.runs.columns import Column
from interplay.views.plots.runs.strengths import seen_again_first
from interplay.views.plots.runs.subject import Subject
from interplay.views.shortening import short_labels

_N_BINS = 120
_HALF_HEIGHT = 1.1  # lines
_MAX_LEVELS = 4
_WIDTH = 8.6  # inches, with the keys
_KEY_WIDTH = 36  # characters. A longer key takes two lines.


def beeswarm(subject: Subject, ax: Axes | None, most: int) -> Axes:
    """A row for each player and a point for each input, coloured by its value. Each row has its own key."""
    subject = subject.sampled()
    summary = seen_again_first(subject.run.summary(), subject)
    players = summary.players[summary.order == 1].tolist()
    frames = [_measured(frame, subject) for frame in subject.run.effects_of(players[:most])]
    names = short_labels([name for (name,) in players[:most]])
    ax, centres = canvas.labelled_rows(ax, names, _WIDTH, extra_height=0.3, min_lines=2)
    ax.hlines(centres, 0, 1, "#e6e6e6", linewidth=0.6, zorder=0, transform=ax.get_yaxis_transform())
    ax.axvline(0, color=canvas.GREY, linewidth=0.7, zorder=0)
    span = np.ptp(np.concatenate([[0], *(frame.iloc[:, 0] for frame in frames)])) or 1.0
    for frame, centre in zip(frames, centres, strict=True):
        totals = frame.iloc[:, 0].to_numpy()
        ys = centre + _HALF_HEIGHT * _spread(totals, span / _N_BINS)
        if frame.shape[1] == 1 or subject.example.facts.picture:  # A region's value is only its place.
            points.draw_plain(ax, totals, ys, totals)
            continue
        key = points.draw(ax, totals, ys, Column.of(frame.iloc[:, 1]), _MAX_LEVELS, np.abs(totals))
        is_long = sum(len(str(entry.get_label())) for entry in key) > _KEY_WIDTH
        canvas.key_of_row(ax, key, centre, n_columns=-(-len(key) // 2) if is_long else len(key))
    canvas.set_x_label(ax, subject.effect_label(1))
    what = "Each word's effect on the texts that have it" if subject.is_of_texts else "Each part's effect on each input"
    n_left_out = len(players) - len(names)
    subject.set_title(ax, what, f"{formatting.count(n_left_out, 'weaker part')} not shown" if n_left_out else "")
    return ax


def _measured(frame: pd.DataFrame, subject: Subject) -> pd.DataFrame:
    totals = frame.iloc[:, 0].to_numpy()
    is_absent = subject.is_of_texts & (totals == 0)
    return frame[~np.isnan(totals) & ~is_absent]


def _spread(totals: Floats, bin_width: float) -> Floats:
    """Offsets from −1 to 1. The points of a bin lie evenly, over a height that grows with the root of their count."""
    _, bins, counts = np.unique(np.round(totals / bin_width), return_inverse=True, return_counts=True)
    order = np.lexsort((np.random.default_rng(0).random(len(totals)), bins))
    places = np.empty(len(totals))
    places[order] = np.arange(len(totals)) - np.repeat(counts.cumsum() - counts, counts)
    sizes = counts[bins]
    return (2 * places + 1 - sizes) / sizes * np.sqrt(sizes / counts.max(initial=1))
