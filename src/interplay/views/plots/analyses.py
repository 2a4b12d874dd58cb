"""Plots of the analyses. Each takes `most`, as all plots do, whether or not it has anything to leave out."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from interplay.results.analyses import Faithfulness, Stability
from interplay.results.comparison import Comparison
from interplay.views import formatting
from interplay.views.plots import canvas, waterfall

# The styles of a first and a second curve, which differ in more than colour.
_STYLES: list[canvas.Style] = [
    {"color": canvas.NEUTRAL, "marker": "o"},
    {"color": canvas.GREEN, "marker": "s", "linestyle": "--"},
]


def _figure_by_order(figure: str, stability: Stability, ax: Axes | None, most: int = 0) -> Axes:
    ax = canvas.curve_axes(ax, "parts in a term", figure)
    canvas.record_title(ax, stability, stability.explanation.method)
    for (protocol, figures), style in zip(stability.protocols.items(), _STYLES, strict=False):
        label = f"{protocol}\nOOD {formatting.rounded_percent(figures.ood_ratio)}"
        ax.plot(figures.by_order[figure], label=label, clip_on=False, **style)
    ax.set_ylim(0, None if figure == "variance" else canvas.SHARE_AXIS_TOP)
    canvas.legend_beside(ax)
    return ax


def _rank_tracks(stability: Stability, ax: Axes | None, most: int = 0) -> Axes:
    ax = canvas.curve_axes(ax, "perturbed input (0 is the original)", "rank of a term")
    canvas.record_title(ax, stability, stability.explanation.method)
    for (protocol, figures), style in zip(stability.protocols.items(), _STYLES, strict=False):
        for rank, track in figures.rank_tracks.items():
            ax.plot(np.array([rank, *track], float), label=protocol if rank == 1 else None, markersize=4, **style)
    ax.invert_yaxis()
    canvas.legend_beside(ax)
    return ax


def _changes_waterfall(comparison: Comparison, ax: Axes | None, most: int = 12) -> Axes:
    before, after = comparison.predictions
    rows = comparison.summary_rows(most)
    names = formatting.names(comparison)
    ax = waterfall.draw_steps(
        ax,
        rows,
        [canvas.row_label(row, names) for row in rows],
        start=waterfall.End("before", before),
        end=waterfall.End("after", after),
        scale=max(comparison.listed.largest_size, abs(comparison.residual_change)),
        score=comparison.facts.score,
    )
    canvas.record_title(ax, comparison, canvas.scale_and_direction(comparison.facts), _uncompared(comparison))
    return ax


def _uncompared(comparison: Comparison) -> str:
    n_terms = comparison.n_uncompared
    return f"{formatting.count(n_terms, 'term')} not compared, as the sides list different ones" if n_terms else ""


def _changes_by_order(comparison: Comparison, ax: Axes | None, most: int = 0) -> Axes:
    ax = canvas.curve_axes(ax, "parts in a term", "summed change")
    canvas.record_title(ax, comparison, canvas.scale_and_direction(comparison.facts), _uncompared(comparison))
    changes = comparison.by_order.change.dropna()
    ax.bar(changes.index, changes, color=[canvas.colour(change) for change in changes])
    ax.axhline(0, color="black", linewidth=0.7)
    return ax


def _insertion_and_deletion(curves: Faithfulness, ax: Axes | None, most: int = 0) -> Axes:
    score = canvas.literal(formatting.printable(curves.facts.score))
    ax = canvas.curve_axes(ax, "parts removed or added, best first", score)
    canvas.record_title(ax, curves)
    insertion_label = f"insertion\nmean {curves.insertion_area:.3g}"
    deletion_label = f"deletion\nmean {curves.deletion_area:.3g}"
    ax.plot(curves.counts, curves.insertion, label=insertion_label, markersize=3, **_STYLES[0])
    ax.plot(curves.counts, curves.deletion, label=deletion_label, markersize=3, **_STYLES[1])
    canvas.legend_beside(ax)
    return ax


STABILITY_PLOTS: dict[str, Callable[..., Axes]] = {
    "similarity": partial(_figure_by_order, "similarity"),
    "consistency": partial(_figure_by_order, "consistency"),
    "variance": partial(_figure_by_order, "variance"),
    "ranks": _rank_tracks,
}
COMPARISON_PLOTS: dict[str, Callable[..., Axes]] = {"waterfall": _changes_waterfall, "orders": _changes_by_order}
FAITHFULNESS_PLOTS: dict[str, Callable[..., Axes]] = {"curves": _insertion_and_deletion}
