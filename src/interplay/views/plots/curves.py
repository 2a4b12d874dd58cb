"""Plots of all terms at once."""

import math

import numpy as np
from matplotlib.axes import Axes

from interplay.core.subsets import Floats
from interplay.results.explanation import Explanation
from interplay.results.result import Result
from interplay.results.terms import Effects
from interplay.views.plots import canvas
from interplay.views.story.entries import reading_sign

_MAX_RANKS_DRAWN = 500
_MAX_RANKS_WITH_MARKERS = 50
_MAX_RANKS_ON_LINEAR_AXIS = 200
_MAX_TERMS_WITH_MARKERS = 30
_MAX_ORDER_TICKS = 6
_ROWS_WITHOUT_ORDER = {"curve": "curve", "residual": "rest"}  # by their kind


def orders(result: Result, ax: Axes | None, most: int = 0) -> Axes:
    """The effects summed by order: positive ones above the axis, and negative ones below.

    The small single effects count under order 1. The curve and the remainder have no order, and get a bar each.
    """
    ax = canvas.curve_axes(ax, "parts in a term", "sum of effects")
    ax.use_sticky_edges = False
    listed = result.listed
    signs = np.where(listed.orders % 2 == 0, reading_sign(result, 2), 1)
    effects = signs * listed.values
    canvas.result_title(ax, result, result.why_no_terms, canvas.REVERSED_NOTE if (signs < 0).any() else "")
    small_effects = np.array(result.others.effects if isinstance(result, Explanation) else ())
    all_orders = np.arange(1, listed.orders.max(initial=1) + 1)

    # Only the positive bars are named in the legend.
    sides = [(np.maximum, canvas.PLUS, "AND", "OR"), (np.minimum, canvas.MINUS, None, None)]
    for of_one_sign, colour, and_label, or_label in sides:
        and_sums, or_sums = _sums_by_kind_and_order(listed, of_one_sign(effects, 0), len(all_orders))
        and_sums[0] += of_one_sign(small_effects, 0).sum()
        ax.bar(all_orders, and_sums, color=colour, label=and_label)
        ax.bar(all_orders, or_sums, bottom=and_sums, color=colour, label=or_label, **canvas.OR_HATCHING)
    _draw_rows_without_order(ax, result, len(all_orders))
    ax.axhline(0, color="black", linewidth=0.7)
    if listed.is_or.any():
        canvas.legend_beside(ax)
    return ax


def _draw_rows_without_order(ax: Axes, result: Result, n_orders: int) -> None:
    """They stand to the right of the orders, a tick apart."""
    rows = [row for row in result.extra_rows() if row.kind in _ROWS_WITHOUT_ORDER]
    if not rows:
        return
    step = math.ceil(n_orders / _MAX_ORDER_TICKS)
    labels = {order: str(order) for order in range(1, n_orders + 1, step)}
    for position, row in enumerate(rows, start=1):
        x = n_orders + position * step
        ax.bar(x, row.effect, **canvas.bar_style(row))
        labels[x] = _ROWS_WITHOUT_ORDER[row.kind]
    ax.set_xticks(list(labels), list(labels.values()))


def _sums_by_kind_and_order(listed: Effects, values: Floats, n_orders: int) -> np.ndarray:
    """Add up one value for each term into a row for AND and a row for OR, with a column for each order."""
    cells = np.ravel_multi_index((listed.is_or, listed.orders - 1), (2, n_orders))
    return np.bincount(cells, values, 2 * n_orders).astype(float).reshape(2, n_orders)


def ranked(result: Result, ax: Axes | None, most: int = 0) -> Axes:
    """The sizes of the effects against their ranks."""
    ax = canvas.curve_axes(ax, "rank", "size of effect")
    canvas.result_title(ax, result, *canvas.beside_terms(result))
    effects = result.listed.effects
    spread_out = np.geomspace(1, max(len(effects), 1), _MAX_RANKS_DRAWN).round().astype(int)
    ranks = np.unique(spread_out)[: len(effects)]
    sizes = [abs(effects[rank - 1]) for rank in ranks]
    style = "o-" if len(effects) <= _MAX_RANKS_WITH_MARKERS else "-"
    ax.plot(ranks, sizes, style, color=canvas.NEUTRAL, markersize=4)
    if len(effects) <= _MAX_RANKS_WITH_MARKERS:
        half_widths = np.array([result.listed.row(rank - 1).half_width for rank in ranks])
        ax.vlines(ranks, sizes - half_widths, sizes + half_widths, color="black", linewidth=1)
    if result.salience_threshold is not None:
        ax.axhline(result.salience_threshold, color=canvas.GREY, linestyle=":", label="salient above")
        ax.legend(frameon=False, loc="upper right")
    ax.set_ylim(bottom=0)
    if len(effects) > _MAX_RANKS_ON_LINEAR_AXIS:
        ax.set_xscale("log")
    return ax


def fidelity(explanation: Explanation, ax: Axes | None, most: int = 100) -> Axes:
    """The fidelity against the number of terms used, which are not refitted.

    A curve bends the sum of all single effects, so it starts from those, and only the interactions are counted.
    """
    terms = explanation.listed
    has_curve = explanation.curve is not None
    counted = np.flatnonzero(terms.orders > 1).tolist() if has_curve else list(range(len(terms)))
    n_terms = min(len(counted), most)
    x_label = "largest interactions added to the single effects and the curve" if has_curve else "largest terms used"
    ax = canvas.curve_axes(ax, x_label, "fidelity (R², shown from 0)")
    canvas.result_title(ax, explanation, canvas.omitted(len(counted) - n_terms))
    r_squared = _r_squared_by_term_count(explanation, counted, n_terms)
    style = "o-" if n_terms <= _MAX_TERMS_WITH_MARKERS else "-"
    ax.plot(np.maximum(r_squared, 0), style, color=canvas.NEUTRAL, markersize=4, clip_on=False)
    if explanation.fidelity is not None:
        ax.axhline(max(explanation.fidelity, 0), color=canvas.GREY, linestyle=":", label="all terms")
        canvas.legend_beside(ax)
    ax.set_ylim(0, canvas.SHARE_AXIS_TOP)
    return ax


def _r_squared_by_term_count(explanation: Explanation, counted: list[int], n_terms: int) -> Floats:
    """R² with 0 to `n_terms` of the `counted` terms and all other rows, on the uniform masks that the result holds."""
    scored = explanation.scored
    masks = scored.masks(len(explanation.players))[: scored.uniform]
    scores = np.array(scored.scores[: scored.uniform])
    terms = explanation.listed
    contributions = [explanation.predict(masks) - terms.take(counted).sums(masks)]
    contributions += [terms.take([position]).sums(masks) for position in counted[:n_terms]]
    implied = np.cumsum(contributions, axis=0)
    squared_errors = ((implied - scores) ** 2).mean(axis=1)
    # Where noise was fitted, the fidelity is lower than these same scores suggest.
    all_terms = 1 - np.mean((explanation.predict(masks) - scores) ** 2) / (scores.var() or 1)
    optimism = all_terms - explanation.fidelity if explanation.score_noise and explanation.fidelity is not None else 0
    return 1 - squared_errors / (scores.var() or 1) - optimism
