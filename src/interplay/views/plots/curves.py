"""Plots of all terms at once."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from interplay.results.explanation import Explanation
from interplay.results.terms import Terms
from interplay.views.plots import canvas

_MOST_POINTS = 500


def plain_axes(ax: Any, result: Any, x: str, y: str, detail: str = "") -> Any:
    ax = canvas.axes(ax, 6, 3.8)
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    canvas.title(ax, result, detail)
    return ax


def orders(result: Any, ax: Any, most: int = 0) -> Any:
    """Positive effects add up above the axis, and negative ones below."""
    ax, listed = plain_axes(ax, result, "players in a term", "sum of effects"), result.listed
    effects, is_or = np.array(listed.effects), getattr(listed, "is_or", np.zeros(len(listed), bool))
    sizes = np.arange(1, listed.orders.max(initial=1) + 1)
    for sign in 1, -1:
        first, second = (
            np.bincount(listed.orders, effects * (sign * effects > 0) * kind, len(sizes) + 1)[1:]
            for kind in (~is_or, is_or)
        )
        ax.bar(sizes, first, color=canvas.colour(sign), label="AND" if sign > 0 else None)
        ax.bar(
            sizes,
            second,
            bottom=first,
            color=canvas.colour(sign),
            hatch="////",
            edgecolor="white",
            linewidth=0,
            label="OR" if sign > 0 else None,
        )
    ax.axhline(0, color="black", linewidth=0.7)
    ax.use_sticky_edges = False
    if is_or.any():
        ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def ranked(result: Any, ax: Any, most: int = 0) -> Any:
    ax, effects = plain_axes(ax, result, "rank", "size of effect"), result.listed.effects
    ranks = np.unique(np.geomspace(1, max(len(effects), 1), _MOST_POINTS).round().astype(int))[: len(effects)]
    ax.plot(
        ranks,
        [abs(effects[rank - 1]) for rank in ranks],
        "o-" if len(effects) <= 50 else "-",
        color=canvas.PLUS,
        markersize=4,
    )
    if isinstance(result, Explanation) and effects:
        ax.axhline(result.facts.salience * abs(effects[0]), color=canvas.GREY, linestyle=":", label="salient above")
        ax.legend(frameon=False, loc="upper right")
    ax.set_ylim(bottom=0)
    if len(effects) > 200:
        ax.set_xscale("log")
    return ax


def fidelity(result: Explanation, ax: Any, most: int = 100) -> Any:
    """R² of the baseline, the other players and the largest terms, on the masks that the result holds."""
    terms, scored, count = result.listed, result.scored, min(len(result.listed), most)
    ax = plain_axes(ax, result, "largest terms used", "fidelity (R², shown from 0)", canvas.omitted(len(terms) - count))
    masks, scores = scored.masks(len(result.players))[: scored.uniform], np.array(scored.scores[: scored.uniform])
    parts = [
        Terms(terms.indices[i : i + 1], terms.effects[i : i + 1], terms.kinds[i : i + 1]).sums(masks)
        for i in range(count)
    ]
    start = result.baseline + masks[:, result.others.members] @ np.array(result.others.effects)
    misfits = ((np.cumsum([start, *parts], 0) - scores) ** 2).mean(1)
    ax.plot(
        np.maximum(1 - misfits / (scores.var() or 1), 0),
        "o-" if count <= 30 else "-",
        color=canvas.PLUS,
        markersize=4,
        clip_on=False,
    )
    ax.axhline(max(result.fidelity, 0), color=canvas.GREY, linestyle=":", label="all terms")
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    ax.set_ylim(0, 1.03)
    return ax
