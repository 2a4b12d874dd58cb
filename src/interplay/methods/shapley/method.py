"""The `Shapley` method. It takes the values from a game that knows them, from the whole table, or from a sample."""

from dataclasses import dataclass
from itertools import combinations
from typing import cast, final

import numpy as np

from interplay._utils.validation import check_choice, check_int
from interplay.core.game import Game
from interplay.core.protocols import SupportsShapley
from interplay.core.subsets import Floats, Members, to_members
from interplay.methods.base import Method, cost_of_tables, require_table
from interplay.methods.context import RunContext
from interplay.methods.sampling import allocation
from interplay.methods.sampling.design import PairStreams, spread_pairs
from interplay.methods.sampling.sample import score_sample
from interplay.methods.shapley import indices
from interplay.methods.shapley.values import shapley_values_of
from interplay.results.estimates import Attribution, Estimates

# The most players whose whole table is scored. This many already make a million masks.
_MAX_TABLE_PLAYERS = 20
# The most players for which a game is asked for its own matrix of pair interactions, which has n² entries.
_MAX_PAIR_PLAYERS = 1000

# The smallest budget is this many masks for each player, and a few more. The regression needs more pairs of masks
# than it has slopes, or it could not estimate its errors.
_MIN_MASKS_PER_PLAYER = 3
_MIN_EXTRA_MASKS = 8
# Without a budget, the sample is what the game can afford up to this many masks, but at least so many for each player.
_MAX_DEFAULT_MASKS = 8192
_DEFAULT_MASKS_PER_PLAYER = 6
# No budget buys a larger sample than this, because the regression holds its features for all masks in memory.
_MAX_SAMPLED_MASKS = 1 << 17

# A 95 % interval reaches this many standard errors to each side.
_Z_95 = 1.96


@final
@dataclass(frozen=True)
class Shapley(Method[Attribution]):
    """Shapley or Banzhaf values, or one of their interaction indices.

    `explain` returns an `Attribution`, whose `terms` hold one value for each set of up to `order` players. The values
    are exact where all 2**n masks can be scored, for up to 20 players, and where the game knows them, as that of a
    tree ensemble can. Otherwise Shapley values are sampled, and come with standard errors and 95 % intervals. The
    other indices are never sampled.

    Args:
        index: One of
            "SV", the Shapley value (Shapley 1953);
            "BV", the Banzhaf value (Banzhaf 1964);
            "SII", the Shapley interaction index (Grabisch and Roubens 1999);
            "k-SII", that index aggregated so that it adds up (Bordt and von Luxburg 2023);
            "STII", the Shapley-Taylor index (Sundararajan, Dhamdhere and Agarwal 2020);
            "FSII" and "FBII", the faithful Shapley and Banzhaf indices (Tsai, Yeh and Ravikumar 2023).
        order: The size of the largest sets. It is 1 for "SV" and "BV", and by default 2 for the others.
        budget: The most masks to score. By default the whole table is scored if that is cheap, and otherwise a sample
            whose size suits the game.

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
        check_choice("index", self.index, indices.WEIGHTS)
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
            return cost_of_tables(self, game, _MAX_TABLE_PLAYERS, 1)
        return n_masks, n_masks * game.n_samples

    def run(self, game: Game, context: RunContext) -> Attribution:
        known = self._known_values(game)
        if known is not None:
            return self._from_known_values(game, *known)
        n_masks = self._sample_size(game, context.n_screening_masks)
        if n_masks is None:
            return self._from_table(game, context)
        return self._from_sample(game, context, n_masks)

    def _known_values(self, game: Game) -> tuple[Floats, float] | None:
        """The game's own Shapley values and baseline, if it has them and this index can be built on them."""
        if self.index not in ("SV", "SII", "k-SII") or self.order not in (1, 2):
            return None
        if self.order == 2 and len(game.players) > _MAX_PAIR_PLAYERS:
            return None
        return game.shapley_values() if isinstance(game, SupportsShapley) else None

    def _sample_size(self, game: Game, n_screening_masks: int) -> int | None:
        """How many masks to sample, or None for the whole table. It refuses a game or a budget that allows neither."""
        n = len(game.players)
        budget = None if self.budget is None else self.budget - n_screening_masks
        if self.index != "SV":
            require_table(self, game, _MAX_TABLE_PLAYERS)
            if budget is not None and budget < 2**n:
                raise ValueError(
                    f"{self.index} needs all {2**n:,} masks, and the budget is {self.budget:,}. Only SV is sampled."
                )
            return None

        if budget is None:
            if n <= _MAX_TABLE_PLAYERS and allocation.table_is_cheap(game, 1):
                return None
            affordable = int(min(game.default_budget / game.n_samples, _MAX_DEFAULT_MASKS))
            budget = max(affordable, _DEFAULT_MASKS_PER_PLAYER * n)
        else:
            if n <= _MAX_TABLE_PLAYERS and 2**n <= budget:
                return None
            min_masks = min(_MIN_MASKS_PER_PLAYER * n + _MIN_EXTRA_MASKS, 2**n)
            if budget < min_masks:
                raise ValueError(
                    f"A budget of {self.budget:,} masks is too small for {n} players. "
                    f"Allow at least {min_masks + n_screening_masks:,}."
                )
        n_pairs = min(budget, _MAX_SAMPLED_MASKS) // 2
        return 2 * n_pairs

    def _from_known_values(self, game: Game, values: Floats, baseline: float) -> Attribution:
        n = len(game.players)
        prediction = baseline + values.sum()
        sets: list[Members] = [(player,) for player in range(n)]
        if self.order == 2:
            pairs = cast(SupportsShapley, game).pair_interactions()
            # k-SII adds up to the prediction, so each member gives up half of a pair's index. SII does not.
            share_given_up = 0.5 if self.index == "k-SII" else 0.0
            singles = values - share_given_up * pairs.sum(axis=1)
            sets += combinations(range(n), 2)
            values = np.append(singles, pairs[np.triu_indices(n, 1)])
        return self._attribution(game, Estimates.ranked(sets, values), prediction, baseline)

    def _from_table(self, game: Game, context: RunContext) -> Attribution:
        n = len(game.players)
        table = context.table(game)
        codes, values = indices.exact_index(table, self.index, order=min(self.order or 1, n))
        estimates = Estimates.ranked(to_members(codes, n), values)
        return self._attribution(game, estimates, prediction=table[-1], baseline=table[0])

    def _from_sample(self, game: Game, context: RunContext, n_masks: int) -> Attribution:
        n = len(game.players)
        masks = PairStreams(n, context.rng).take(0, spread_pairs(n, n_masks // 2, middle_share=0))
        sample = score_sample(game, context, masks)
        found = shapley_values_of(sample, np.zeros(n, bool), context.rng)
        assert found is not None
        assert found.half_widths is not None
        values, errors = found.values, found.half_widths / _Z_95
        estimates = Estimates.ranked(
            [(player,) for player in range(n)],
            values,
            low=values - _Z_95 * errors,
            high=values + _Z_95 * errors,
            errors=errors,
        )
        return self._attribution(game, estimates, sample.prediction, sample.baseline)

    def _attribution(self, game: Game, estimates: Estimates, prediction: float, baseline: float) -> Attribution:
        return Attribution(
            players=game.players,
            facts=game.facts,
            prediction=float(prediction),
            baseline=float(baseline),
            index=self.index,
            listed=estimates,
        )
