"""The split into AND and OR with the least total size."""

from dataclasses import dataclass

from interplay.core.game import Game
from interplay.core.subsets import Floats
from interplay.methods.base import cost_of_tables, require_table
from interplay.methods.certified.base import Certified
from interplay.methods.context import RunContext

LIMIT = 18


@dataclass(frozen=True)
class Sparsest(Certified):
    """The exact decomposition that minimises Σ |I_and| + |I_or|, to within a certified relative `gap`."""

    def cost(self, game: Game, reruns: int, screened: int = 0) -> tuple[int, float]:
        return cost_of_tables(self, game, LIMIT, 1 + reruns)

    def tables(self, game: Game, context: RunContext) -> tuple[Floats, tuple[str, ...]]:
        require_table(self, game, LIMIT)
        return context.table(game)[None], ()
