"""Plots of the analyses."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from interplay.results.analyses import Comparison, Faithfulness, Stability
from interplay.views import formatting, rows
from interplay.views.plots import bars, canvas
from interplay.views.plots.curves import plain_axes

_STYLES: list[dict[str, Any]] = [
    {"color": canvas.PLUS, "marker": "o"},
    {"color": canvas.MINUS, "marker": "s", "linestyle": "--"},
]
_BESIDE: dict[str, Any] = {"frameon": False, "loc": "upper left", "bbox_to_anchor": (1, 1)}


def _by_order(figure: str, stability: Stability, ax: Any, most: int = 0) -> Any:
    ax = plain_axes(ax, stability, "players in a term", figure, stability.explanation.method)
    for (name, figures), style in zip(stability.protocols.items(), _STYLES, strict=False):
        ax.plot(figures.by_order[figure], label=f"{name}\nOOD {100 * figures.ood_ratio:.0f} %", clip_on=False, **style)
    ax.set_ylim(0, None if figure == "variance" else 1.03)
    ax.legend(**_BESIDE)
    return ax


def _ranks(stability: Stability, ax: Any, most: int = 0) -> Any:
    ax = plain_axes(
        ax, stability, "perturbed input (0 is the original)", "rank of a term", stability.explanation.method
    )
    for (name, figures), style in zip(stability.protocols.items(), _STYLES, strict=False):
        for rank, track in figures.rank_tracks.items():
            ax.plot(np.array([rank, *track], float), label=name if rank == 1 else None, markersize=4, **style)
    ax.invert_yaxis()
    ax.legend(**_BESIDE)
    return ax


def _changes(comparison: Comparison, ax: Any, most: int = 12) -> Any:
    ends = dict(zip(("before", "after"), comparison.predictions, strict=True))
    return bars.steps(comparison, ax, rows.change_rows(comparison, most), formatting.names(comparison), ends)


def _changes_by_order(comparison: Comparison, ax: Any, most: int = 0) -> Any:
    ax, changes = plain_axes(ax, comparison, "players in a term", "summed change"), comparison.by_order.change
    ax.bar(changes.index, changes, color=list(map(canvas.colour, changes)))
    ax.axhline(0, color="black", linewidth=0.7)
    return ax


def _curves(curves: Faithfulness, ax: Any, most: int = 0) -> Any:
    ax = plain_axes(
        ax, curves, "players removed or added, best first", canvas.literal(formatting.printable(curves.facts.score))
    )
    for name, style in zip(("insertion", "deletion"), _STYLES, strict=True):
        ax.plot(
            curves.counts,
            getattr(curves, name),
            label=f"{name}\nmean {getattr(curves, name + '_area'):.3g}",
            markersize=3,
            **style,
        )
    ax.legend(**_BESIDE)
    return ax


PLOTS: dict[type, dict[str, Callable[..., Any]]] = {
    Stability: {
        **{name: partial(_by_order, name) for name in ("similarity", "consistency", "variance")},
        "ranks": _ranks,
    },
    Comparison: {"waterfall": _changes, "orders": _changes_by_order},
    Faithfulness: {"curves": _curves},
}
