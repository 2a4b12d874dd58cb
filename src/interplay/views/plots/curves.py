"""Plots of all terms at once."""

import numpy as np
from matplotlib.axes import Axes

from interplay.core.subsets import Floats
from interplay.results.explanation import Explanation
from interplay.results.result import Result
from interplay.results.terms import Effects, Terms
from interplay.views.plots import canvas

_MAX_RANKS_DRAWN = 500
_MAX_RANKS_WITH_MARKERS = 50
_MAX_RANKS_ON_LINEAR_AXIS = 200
_MAX_TERMS_WITH_MARKERS = 30


def orders(result: Result, ax: Axes | None, most: int = 0) -> Axes:
    """The effects summed by order: positive ones above the axis, and negative ones below."""
    ax = canvas.curve_axes(ax, "players in a term", "sum of effects")
    canvas.result_title(ax, result)
    listed = result.listed
    effects = np.array(listed.effects)
    all_orders = np.arange(1, listed.orders.max(initial=1) + 1)

    # Only the positive bars are named in the legend.
    sides = [(np.maximum(effects, 0), canvas.PLUS, "AND", "OR"), (np.minimum(effects, 0), canvas.MINUS, None, None)]
    for of_one_sign, colour, and_label, or_label in sides:
        and_sums, or_sums = _sums_by_kind_and_order(listed, of_one_sign, len(all_orders))
        ax.bar(all_orders, and_sums, color=colour, label=and_label)
        ax.bar(all_orders, or_sums, bottom=and_sums, color=colour, label=or_label, **canvas.OR_HATCHING)
    ax.axhline(0, color="black", linewidth=0.7)
    ax.use_sticky_edges = False
    if listed.is_or.any():
        canvas.legend_beside(ax)
    return ax


def _sums_by_kind_and_order(listed: Effects, values: Floats, n_orders: int) -> np.ndarray:
    """Add up one value for each term into a row for AND and a row for OR, with a column for each order."""
    cells = np.ravel_multi_index((listed.is_or, listed.orders - 1), (2, n_orders))
    return np.bincount(cells, values, 2 * n_orders).reshape(2, n_orders)


def ranked(result: Result, ax: Axes | None, most: int = 0) -> Axes:
    """The sizes of the effects against their ranks."""
    ax = canvas.curve_axes(ax, "rank", "size of effect")
    canvas.result_title(ax, result)
    effects = result.listed.effects
    spread_out = np.geomspace(1, max(len(effects), 1), _MAX_RANKS_DRAWN).round().astype(int)
    ranks = np.unique(spread_out)[: len(effects)]
    sizes = [abs(effects[rank - 1]) for rank in ranks]
    style = "o-" if len(effects) <= _MAX_RANKS_WITH_MARKERS else "-"
    ax.plot(ranks, sizes, style, color=canvas.PLUS, markersize=4)
    if result.salience_threshold is not None:
        ax.axhline(result.salience_threshold, color=canvas.GREY, linestyle=":", label="salient above")
        ax.legend(frameon=False, loc="upper right")
    ax.set_ylim(bottom=0)
    if len(effects) > _MAX_RANKS_ON_LINEAR_AXIS:
        ax.set_xscale("log")
    return ax


def fidelity(explanation: Explanation, ax: Axes | None, most: int = 100) -> Axes:
    """The fidelity against the number of terms used, which are not refitted."""
    n_terms = min(len(explanation.listed), most)
    ax = canvas.curve_axes(ax, "largest terms used", "fidelity (R², shown from 0)")
    canvas.result_title(ax, explanation, canvas.omitted(len(explanation.listed) - n_terms))
    r_squared = _r_squared_by_term_count(explanation, n_terms)
    style = "o-" if n_terms <= _MAX_TERMS_WITH_MARKERS else "-"
    ax.plot(np.maximum(r_squared, 0), style, color=canvas.PLUS, markersize=4, clip_on=False)
    if explanation.fidelity is not None:
        ax.axhline(max(explanation.fidelity, 0), color=canvas.GREY, linestyle=":", label="all terms")
        canvas.legend_beside(ax)
    ax.set_ylim(0, canvas.SHARE_AXIS_TOP)
    return ax


def _r_squared_by_term_count(explanation: Explanation, n_terms: int) -> Floats:
    """R² of the baseline, the other players and 0 to `n_terms` terms, on the uniform masks that the result holds."""
    scored = explanation.scored
    masks = scored.masks(len(explanation.players))[: scored.uniform]
    scores = np.array(scored.scores[: scored.uniform])
    others = explanation.others
    contributions = [explanation.baseline + masks[:, others.members] @ np.array(others.effects)]
    terms = explanation.listed
    for position in range(n_terms):
        one_term = Terms((terms.indices[position],), (terms.effects[position],), (terms.kinds[position],))
        contributions.append(one_term.sums(masks))
    implied = np.cumsum(contributions, axis=0)
    squared_errors = ((implied - scores) ** 2).mean(axis=1)
    return 1 - squared_errors / (scores.var() or 1)
