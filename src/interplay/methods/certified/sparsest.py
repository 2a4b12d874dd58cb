"""The `Sparsest` method: of all exact splits of one table into AND and OR terms, that with the least L1 norm."""

from dataclasses import dataclass
from typing import final

from interplay.core.game import Game
from interplay.methods.background_error import cost_with_background_error
from interplay.methods.base import cost_of_tables, require_table
from interplay.methods.certified.base import Certified, GameTables
from interplay.methods.context import RunContext

# Each further player doubles the table, and more than doubles the solver's time.
_MAX_PLAYERS = 18


@final
@dataclass(frozen=True)
class Sparsest(Certified):
    """The exact decomposition into AND and OR terms that minimises Σ |I_and| + |I_or|.

    It scores all 2**n masks, for up to 18 players. `explain` returns an `Explanation` whose terms reproduce every
    score to within its `tolerance`, and whose `certificate` bounds their distance from the optimum.

    This is Eq. 4 of "Extracting Robust On-Manifold Interactions Encoded by Neural Networks", which calls its terms the
    traditional interactions and credits them to Li and Zhang (2023).

    Args:
        gap: The solver stops once its objective is proved to be within this share of the optimum.
        iterations: The most iterations that it may take. If they run out, it gives a `ConvergenceWarning`.

    Example:
        >>> import interplay as ip
        >>> game = ip.Game(lambda masks: 3.0 * masks[:, :2].all(axis=1) + 2.0 * masks[:, 2:].any(axis=1), players=4)
        >>> result = ip.explain(game, ip.Sparsest())
        >>> terms = result.terms.head(2)
        >>> terms.indices.tolist(), terms.kind.tolist(), terms.effect.round(1).tolist()
        ([(0, 1), (2, 3)], ['and', 'or'], [3.0, 2.0])
        >>> result.certificate.converged
        True
    """

    def cost(self, game: Game, n_reruns: int, n_screening_masks: int = 0) -> tuple[int, float]:
        return cost_with_background_error(game, cost_of_tables(self, game, _MAX_PLAYERS, 1 + n_reruns))

    def tables(self, game: Game, context: RunContext) -> GameTables:
        require_table(self, game, _MAX_PLAYERS)
        return GameTables(context.table(game)[None])
