"""All AND, or all OR."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from interplay._utils.validation import (
    check_choice,
)
from interplay.core.game import Game
from interplay.core.subsets import and_effects, or_effects
from interplay.methods.base import Method, cost_of_tables, require_table
from interplay.methods.context import RunContext
from interplay.methods.pruning import explanation_of
from interplay.results.explanation import Explanation

LIMIT = 20
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Harsanyi(Method[Explanation]):
    """The exact decomposition into terms of one `kind`: Harsanyi dividends, or their OR counterparts."""

    kind: Literal["and", "or"] = "and"

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, ["and", "or"])

    def cost(self, game: Game, reruns: int, screened: int = 0) -> tuple[int, float]:
        return cost_of_tables(self, game, LIMIT, 1 + reruns)

    def run(self, game: Game, context: RunContext) -> Explanation:
        require_table(self, game, LIMIT)
        tables = context.table(game)[None]
        effects = np.zeros((2, *tables.shape))
        if self.kind == "and":
            effects[0] = and_effects(tables - tables[0, 0])
        else:
            effects[1] = or_effects(tables - tables[0, 0])
        return explanation_of(game, tables, effects, _ROUNDING)
