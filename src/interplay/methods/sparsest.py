"""The split into AND and OR with the least total size."""

from dataclasses import dataclass

from interplay.game import Game
from interplay.methods.certified import Certified
from interplay.methods.method import Ledger
from interplay.subsets import Floats

LIMIT = 18


@dataclass(frozen=True)
class Sparsest(Certified):
    """The exact decomposition that minimises Σ |I_and| + |I_or|, to within a certified relative `gap`."""

    def cost(self, game: Game, reruns: int, screened: int = 0) -> tuple[int, float]:
        return self.tables_cost(game, LIMIT, 1 + reruns)

    def tables(self, game: Game, ledger: Ledger) -> tuple[Floats, tuple[str, ...]]:
        self.require_table(game, LIMIT)
        return ledger.table(game)[None], ()
