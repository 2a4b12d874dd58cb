"""The `Shapley` method. It takes the values from a game that knows them, from the whole table, or from a sample."""

from dataclasses import dataclass
from itertools import combinations
from typing import cast, final

import numpy as np

from interplay._utils.validation import check_choice, check_int
from interplay.core.game import Game
from interplay.core.protocols import SupportsShapley
from interplay.core.subsets import Floats, Members, to_keys
from interplay.methods.base import Method, check_spread, cost_of_tables
from interplay.methods.context import RunContext
from interplay.methods.sampling import allocation, missed
from interplay.methods.sampling.intervals import Z_95, baseline_half_width
from interplay.methods.sampling.sample import Sample
from interplay.methods.shapley import scoring
from interplay.methods.shapley.indices import WEIGHTS, Index
from interplay.methods.shapley.values import Listing, index_of_sample, index_of_table
from interplay.results.estimates import Attribution, Estimates
from interplay.results.evidence import Scored

# The most players whose whole table is scored. This many already make a million masks.
_MAX_TABLE_PLAYERS = 20
# The most players for which a game is asked for its own matrix of pair interactions, which has n² entries.
_MAX_PAIR_PLAYERS = 1000
# No affordable sample tells the larger sets apart.
_MAX_SAMPLED_ORDER = 3

# Without a budget, the sample is what the game can afford up to this many masks, but at least so many for each player.
_MAX_DEFAULT_MASKS = 8192
_DEFAULT_MASKS_PER_PLAYER = 6
# No budget buys a larger sample than this, because the regression holds its features for all masks in memory.
_MAX_SAMPLED_MASKS = 1 << 17


@final
@dataclass(frozen=True)
class Shapley(Method[Attribution]):
    """Shapley or Banzhaf values, or one of their interaction indices.

    `explain` returns an `Attribution`, whose `terms` hold one value for each set of up to `order` players. The values
    come from all 2**n masks, for up to 20 players, or from the game itself, as that of a tree ensemble knows them.
    Otherwise they are sampled, for any number of players and up to order 3; only "STII" is never sampled. They have
    95 % intervals unless they are exact: those cover the choice of masks, the choice of background rows, and noise
    between calls. Where a sample has more than 8,192 sets of a size, only those that matter are listed.

    Args:
        index: One of
            "SV", the Shapley value (Shapley 1953);
            "BV", the Banzhaf value (Banzhaf 1964);
            "SII", the Shapley interaction index (Grabisch and Roubens 1999);
            "k-SII", that index aggregated so that it adds up (Bordt and von Luxburg 2023);
            "STII", the Shapley-Taylor index (Sundararajan, Dhamdhere and Agarwal 2020);
            "FSII" and "FBII", the faithful Shapley and Banzhaf indices (Tsai, Yeh and Ravikumar 2023).
        order: The size of the largest sets. It is 1 for "SV" and "BV", and by default 2 for the others.
        budget: The most masks to score. By default "SV" scores the whole table if that is cheap, and another index if
            there are up to 20 players. Otherwise the sample's size suits the game.

    Example:
        >>> import interplay as ip
        >>> game = ip.Game(lambda masks: 4.0 * (masks[:, 0] & masks[:, 1]) + masks[:, 2], players=3)
        >>> ip.explain(game, ip.Shapley()).totals.round(2).tolist()
        [2.0, 2.0, 1.0]
        >>> terms = ip.explain(game, ip.Shapley("k-SII")).terms.head(2)
        >>> terms.indices.tolist(), terms.effect.round(2).tolist()
        ([(0, 1), (2,)], [4.0, 1.0])
    """

    index: str = "SV"
    order: int | None = None
    budget: int | None = None

    def __post_init__(self) -> None:
        check_choice("index", self.index, WEIGHTS)
        has_interactions = self.index not in ("SV", "BV")
        default_order = 2 if has_interactions else 1
        order = default_order if self.order is None else check_int("order", self.order, minimum=1)
        if order > 1 and not has_interactions:
            raise ValueError(f"{self.index} has order 1 only. For interactions use an index such as 'k-SII' or 'FSII'.")
        object.__setattr__(self, "order", order)
        if self.budget is not None:
            check_int("budget", self.budget, minimum=1)

    def cost(self, game: Game, n_reruns: int, n_screening_masks: int = 0) -> tuple[int, float]:
        if self._known_values(game) is not None:
            return 0, 0
        n_masks = self._sample_size(game, n_screening_masks)
        if n_masks is None:
            n_masks, n_rows = cost_of_tables(self, game, _MAX_TABLE_PLAYERS, 1)
            n_repeats = allocation.table_repeats(game, self.budget, 1, n_screening_masks)
            return n_masks + n_repeats, n_rows + n_repeats + missed.max_rows(game)
        return n_masks, n_masks * game.n_samples + missed.max_rows(game)

    def run(self, game: Game, context: RunContext) -> Attribution:
        known = self._known_values(game)
        if known is not None:
            return self._from_known_values(game, *known)
        n_masks = self._sample_size(game, context.n_screening_masks)
        index = self._index(game)
        if n_masks is None:
            n_repeats = allocation.table_repeats(game, self.budget, 1, context.n_screening_masks)
            table, whole, is_dummy = scoring.checked_table(game, context, n_repeats)
            listing = index_of_table(table, whole, is_dummy, index)
            removals = ~np.eye(len(game.players), dtype=bool)
            scored = Scored.from_masks(removals, table[to_keys(removals)], uniform=0)
            return self._attribution(game, listing, table[-1], table[0], scored, whole)
        sample, is_dummy = scoring.checked_sample(game, context, n_masks, index)
        check_spread(sample.scores)
        listing = index_of_sample(sample, is_dummy, index)
        scored = Scored.from_masks(*sample.removals(), uniform=0)
        return self._attribution(game, listing, sample.prediction, sample.baseline, scored, sample)

    def _index(self, game: Game) -> Index:
        return Index(self.index, min(self.order or 1, len(game.players)))

    def _known_values(self, game: Game) -> tuple[Floats, float] | None:
        """The game's own Shapley values and baseline, if it has them and this index can be built on them."""
        can_ask = self.builds_on_known_values(len(game.players))
        return game.shapley_values() if can_ask and isinstance(game, SupportsShapley) else None

    def builds_on_known_values(self, n_players: int) -> bool:
        """Say whether a model's own Shapley values and pair interactions give this index.

        Args:
            n_players: The size of the game.

        Returns:
            True if no mask need be scored for such a model.
        """
        if self.index not in ("SV", "SII", "k-SII"):
            return False
        return self.order == 1 or (self.order == 2 and n_players <= _MAX_PAIR_PLAYERS)

    def _sample_size(self, game: Game, n_screening_masks: int) -> int | None:
        """How many masks to sample, or None for the whole table. It refuses a game or a budget that allows neither."""
        n = len(game.players)
        budget = None if self.budget is None else self.budget - n_screening_masks
        if self.index == "STII" or self._index(game).order > _MAX_SAMPLED_ORDER:
            self._require_table(game, budget)
            return None
        if budget is None:
            if n <= _MAX_TABLE_PLAYERS and (self.index != "SV" or allocation.table_is_cheap(game, 1)):
                return None
            affordable = int(min(game.default_budget / game.n_samples, _MAX_DEFAULT_MASKS))
            return max(affordable, _DEFAULT_MASKS_PER_PLAYER * n, scoring.min_masks(n))
        if n <= _MAX_TABLE_PLAYERS and 2**n <= budget:
            return None
        min_masks = min(scoring.min_masks(n), 2**n)
        if budget < min_masks:
            raise ValueError(
                f"A budget of {self.budget:,} masks is too small for {n} players. "
                f"Allow at least {min_masks + n_screening_masks:,}."
            )
        return min(budget, _MAX_SAMPLED_MASKS)

    def _require_table(self, game: Game, budget: int | None) -> None:
        n = len(game.players)
        if n > _MAX_TABLE_PLAYERS or (budget is not None and budget < 2**n):
            what = "STII" if self.index == "STII" else f"An order above {_MAX_SAMPLED_ORDER}"
            limit = f"the limit is {_MAX_TABLE_PLAYERS}" if n > _MAX_TABLE_PLAYERS else f"the budget is {self.budget:,}"
            raise ValueError(
                f"{what} needs all 2^{n} masks of {n} players, and {limit}. Keep the most relevant with focus=, "
                f"or use 'k-SII' or 'FSII' up to order {_MAX_SAMPLED_ORDER}, which can be sampled."
            )

    def _from_known_values(self, game: Game, values: Floats, baseline: float) -> Attribution:
        pairs = cast(SupportsShapley, game).pair_interactions() if self.order == 2 else None
        listing = known_listing(self.index, values, pairs)
        return self._attribution(game, listing, baseline + values.sum(), baseline, Scored(), None)

    def _attribution(
        self, game: Game, listing: Listing, prediction: float, baseline: float, scored: Scored, sample: Sample | None
    ) -> Attribution:
        sets, values, half_widths, totals = listing
        bounds = {}
        if half_widths is not None:
            bounds = {"low": values - half_widths, "high": values + half_widths, "errors": half_widths / Z_95}
        return Attribution(
            players=game.players,
            facts=game.facts,
            prediction=float(prediction),
            baseline=float(baseline),
            index=self.index,
            listed=Estimates.ranked(sets, values, **bounds),
            n_unlisted=self._index(game).count_sets(len(game.players)) - len(sets),
            whole_totals=None if totals is None else tuple(totals.tolist()),
            scored=scored,
            baseline_half_width=baseline_half_width(sample),
        )


def known_listing(index: str, values: Floats, pairs: Floats | None) -> Listing:
    """The index, from the Shapley values and, for order 2, the symmetric matrix of Shapley interaction indices."""
    n = len(values)
    sets: list[Members] = [(player,) for player in range(n)]
    if pairs is None:
        return Listing(sets, values, None)
    # k-SII adds up to the prediction, so each member gives up half of a pair's index. SII does not.
    share_given_up = 0.5 if index == "k-SII" else 0.0
    singles = values - share_given_up * pairs.sum(axis=1)
    sets += combinations(range(n), 2)
    return Listing(sets, np.append(singles, pairs[np.triu_indices(n, 1)]), None)
