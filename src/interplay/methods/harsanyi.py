"""The exact decomposition of a game into AND terms alone, or OR terms alone. It takes one Möbius transform."""

from dataclasses import dataclass
from typing import Literal, final

import numpy as np

from interplay._utils.validation import check_choice
from interplay.core.game import Game
from interplay.core.subsets import and_effects, or_effects
from interplay.methods.background_error import cost_with_background_error, with_background_error
from interplay.methods.base import Method, cost_of_tables, require_table
from interplay.methods.context import RunContext
from interplay.methods.pruning import pruned_explanation
from interplay.results.explanation import Explanation

# The whole table is scored, and this many players already make a million masks.
_MAX_PLAYERS = 20
# Terms are dropped as rounding errors while no implied score moves by more than this share of the scores' range.
_RELATIVE_TOLERANCE = 1e-9


@final
@dataclass(frozen=True)
class Harsanyi(Method[Explanation]):
    """The exact decomposition into terms of one kind: Harsanyi dividends, or their OR counterparts.

    It scores all 2**n masks, for up to 20 players. `explain` returns an `Explanation` whose terms reproduce every
    score. They are unique, but seldom few: one OR of k players takes 2**k − 1 AND terms.

    The dividends are from Harsanyi (1959), "A Bargaining Model for the Cooperative n-Person Game". The two kinds are
    Eq. 1 and Eq. 2 of "Extracting Robust On-Manifold Interactions Encoded by Neural Networks".

    Args:
        kind: "and" for terms that count when all their players are kept, or "or" for terms that count when any is.

    Example:
        >>> import interplay as ip
        >>> game = ip.Game(lambda masks: 3.0 * (masks[:, 0] | masks[:, 1]), players=2)
        >>> ip.explain(game, ip.Harsanyi()).terms.effect.round(2).tolist()
        [3.0, 3.0, -3.0]
        >>> ip.explain(game, ip.Harsanyi("or")).terms.effect.round(2).tolist()
        [3.0]
    """

    kind: Literal["and", "or"] = "and"

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, ["and", "or"])

    def cost(self, game: Game, n_reruns: int, n_screening_masks: int = 0) -> tuple[int, float]:
        return cost_with_background_error(game, cost_of_tables(self, game, _MAX_PLAYERS, 1 + n_reruns))

    def run(self, game: Game, context: RunContext) -> Explanation:
        return with_background_error(self.rerun_terms(game, context), game, context)

    def rerun_terms(self, game: Game, context: RunContext) -> Explanation:
        require_table(self, game, _MAX_PLAYERS)
        tables = context.table(game)[None]
        baseline = tables[0, 0]
        effects = np.zeros((2, *tables.shape))  # (AND and OR, 1 table, 2**n)
        if self.kind == "and":
            effects[0] = and_effects(tables - baseline)
        else:
            effects[1] = or_effects(tables - baseline)
        return pruned_explanation(game, tables, effects, _RELATIVE_TOLERANCE)
