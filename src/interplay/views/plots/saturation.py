"""The plot of an explanation's curve."""

import numpy as np
from matplotlib.axes import Axes

from interplay.core.subsets import Floats, Masks, end_masks
from interplay.results.curve import Curve
from interplay.results.explanation import Explanation
from interplay.views import formatting
from interplay.views.plots import canvas

_POINT_AREA = 10  # square points
_MARGIN = 0.12  # The room above and below the curve, as a share of its height.
_MAX_STRAIGHT_HEIGHT = 2.5  # The straight part is cut off where it would make the plot more than this times as tall.


def curve(explanation: Explanation, ax: Axes | None, most: int = 1000) -> Axes:
    """The score over the sum of the players' weights, with up to `most` of the model's own scores."""
    fitted = explanation.curve
    assert fitted is not None
    ax = canvas.axes_or_new(ax, width=6.4, height=5.2)
    masks = explanation.scored.masks(len(explanation.players))
    shown = np.random.default_rng(0).permutation(len(masks))[:most]
    sums, scores = _without_terms(explanation, fitted, masks[shown], np.array(explanation.scored.scores)[shown])
    if len(shown):
        ax.scatter(sums, scores, _POINT_AREA, canvas.GREY, alpha=0.5, linewidths=0, label="the model's scores")

    start = explanation.baseline + (explanation.first_step or 0)
    on_curve = start + np.array(fitted.scores)
    ax.plot(fitted.sums, on_curve, color=canvas.GREEN, linewidth=2, label="curve")
    ax.plot(fitted.sums, start + np.array(fitted.sums), "--", color="black", linewidth=0.9, label="straight part")
    total = sum(fitted.weights)
    bend = f"bend at the input: {formatting.with_interval(fitted.row(), explanation.effect_scale)}"
    heights = [start + total, start + total + fitted.effect]
    ax.plot([total, total], heights, ":", color=canvas.colour(fitted.effect), label=bend)

    ends = end_masks(len(explanation.players))
    is_input = ends.all(axis=1)
    own_scores = np.where(is_input, explanation.prediction, explanation.baseline)
    end_sums, end_scores = _without_terms(explanation, fitted, ends, own_scores)
    ax.plot(end_sums[~is_input], end_scores[~is_input], "o", color="black", markerfacecolor="white", label="all masked")
    ax.plot(end_sums[is_input], end_scores[is_input], "D", color="black", label="the input")

    _limit_height(ax, np.concatenate([scores, on_curve, end_scores]), start + total)
    score = formatting.printable(explanation.facts.score)
    has_terms = bool(explanation.listed.largest_interactions(1))
    ax.set_ylabel(canvas.literal(f"{score}, less the AND and OR terms" if has_terms else score))
    ax.set_xlabel("sum of the kept parts' weights")
    ax.spines[["top", "right"]].set_visible(False)
    canvas.legend_below(ax, n_columns=2)
    canvas.result_title(ax, explanation, fitted.row().title)
    return ax


def _without_terms(explanation: Explanation, fitted: Curve, masks: Masks, scores: Floats) -> tuple[Floats, Floats]:
    """Each mask's sum, and its score less what the terms add beside that sum."""
    sums = masks @ np.array(fitted.weights)
    small_effects = masks @ explanation.others.singles(len(explanation.players))
    return sums, scores - (explanation.listed.sums(masks) + small_effects - sums)


def _limit_height(ax: Axes, scores: Floats, straight_at_input: float) -> None:
    """Show all scores, and the whole bend unless it would flatten the curve."""
    with_bend = np.append(scores, straight_at_input)
    shown = with_bend if np.ptp(with_bend) <= _MAX_STRAIGHT_HEIGHT * np.ptp(scores) else scores
    margin = _MARGIN * (np.ptp(shown) or 1)
    ax.set_ylim(shown.min() - margin, shown.max() + margin)
