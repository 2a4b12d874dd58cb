"""The margins of an exact decomposition whose scores are means over a part of the background."""

from typing import cast

from msgspec.structs import replace

from interplay.core.game import Game
from interplay.core.protocols import SupportsSamples
from interplay.core.subsets import has_influence
from interplay.methods.context import RunContext
from interplay.methods.sampling import missed
from interplay.methods.sampling.intervals import baseline_half_width
from interplay.methods.sampling.sample import score_table
from interplay.methods.shapley.indices import SHAPLEY_VALUE
from interplay.methods.shapley.values import index_of_table
from interplay.results.explanation import Explanation


def with_background_error(explanation: Explanation, game: Game, context: RunContext) -> Explanation:
    """Give the totals and the baseline their 95 % intervals, unless the scores left no row to chance."""
    if not _has_unsampled_rows(game):
        return explanation
    table, whole = score_table(game, context)
    half_widths = index_of_table(table, whole, ~has_influence(table), SHAPLEY_VALUE).half_widths
    assert half_widths is not None
    return replace(
        explanation, shapley_half_widths=tuple(half_widths.tolist()), baseline_half_width=baseline_half_width(whole)
    )


def cost_with_background_error(game: Game, cost: tuple[int, float]) -> tuple[int, float]:
    """The masks and rows of `cost`, with the rows that probe the background's rare values."""
    n_masks, n_rows = cost
    return n_masks, n_rows + (missed.max_rows(game) if _has_unsampled_rows(game) else 0)


def _has_unsampled_rows(game: Game) -> bool:
    return game.n_samples > 1 and cast(SupportsSamples, game).unsampled_share > 0
