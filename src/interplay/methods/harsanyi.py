"""All AND, or all OR."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from interplay import checks
from interplay.game import Game
from interplay.methods.method import Ledger, Method
from interplay.methods.tidying import explanation_of
from interplay.results.explanation import Explanation
from interplay.subsets import and_effects, or_effects

LIMIT = 20
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Harsanyi(Method[Explanation]):
    """The exact decomposition into terms of one `kind`: Harsanyi dividends, or their OR counterparts."""

    kind: Literal["and", "or"] = "and"

    def __post_init__(self) -> None:
        checks.one_of("kind", self.kind, ["and", "or"])

    def cost(self, game: Game, reruns: int, screened: int = 0) -> tuple[int, float]:
        return self.tables_cost(game, LIMIT, 1 + reruns)

    def run(self, game: Game, ledger: Ledger) -> Explanation:
        self.require_table(game, LIMIT)
        tables = ledger.table(game)[None]
        effects = np.zeros((2, *tables.shape))
        if self.kind == "and":
            effects[0] = and_effects(tables - tables[0, 0])
        else:
            effects[1] = or_effects(tables - tables[0, 0])
        return explanation_of(game, tables, effects, _ROUNDING)
