"""Shapley and Banzhaf values, and their interaction indices."""

from dataclasses import dataclass
from itertools import combinations
from typing import cast

import numpy as np

from interplay._utils.validation import (
    check_choice,
    check_int,
)
from interplay.core.game import Game
from interplay.core.protocols import SupportsShapley
from interplay.core.subsets import Floats, Members, to_members
from interplay.methods import sampling
from interplay.methods.base import Method, cost_of_tables, require_table
from interplay.methods.context import RunContext
from interplay.methods.shapley import indices, regression
from interplay.results.estimates import Attribution, Estimates

LIMIT = 20
_MOST_MASKS, _Z = 1 << 17, 1.96


@dataclass(frozen=True)
class Shapley(Method[Attribution]):
    """An `index` ("SV", "BV", "SII", "k-SII", "STII", "FSII" or "FBII") of all sets up to `order` players.

    The order is 1 for the two values, and by default 2 for the others. Shapley values are sampled, with
    standard errors, where the whole table exceeds the `budget` of masks or, without one, costs too much.
    """

    index: str = "SV"
    order: int | None = None
    budget: int | None = None

    def __post_init__(self) -> None:
        check_choice("index", self.index, indices.WEIGHTS)
        single = self.index in ("SV", "BV")
        order = check_int("order", (1 if single else 2) if self.order is None else self.order, 1)
        if single and order > 1:
            raise ValueError(f"{self.index} has order 1 only. For interactions use an index such as 'k-SII' or 'FSII'.")
        object.__setattr__(self, "order", order)
        if self.budget is not None:
            check_int("budget", self.budget, 1)

    def _sampled(self, game: Game, spent: int = 0) -> int | None:
        """How many masks to sample, or None for the whole table."""
        n, budget = len(game.players), self.budget and self.budget - spent
        if self.index != "SV":
            require_table(self, game, LIMIT)
            if budget is not None and budget < 2**n:
                raise ValueError(
                    f"{self.index} needs all {2**n:,} masks, and the budget is {self.budget:,}. Only SV is sampled."
                )
            return None
        if n <= LIMIT and (sampling.table_is_cheap(game, 1) if budget is None else 2**n <= budget):
            return None
        if budget is not None and budget < (least := min(3 * n + 8, 2**n)):
            raise ValueError(
                f"A budget of {self.budget:,} masks is too small for {n} players. Allow at least {least + spent:,}."
            )
        return min(budget or max(int(min(game.default_budget / game.n_samples, 8192)), 6 * n), _MOST_MASKS) // 2 * 2

    def _direct(self, game: Game) -> tuple[Floats, float] | None:
        offered = (
            self.index in ("SV", "SII", "k-SII")
            and self.order in (1, 2)
            and (self.order == 1 or len(game.players) <= 1000)
        )
        return game.shapley_values() if offered and isinstance(game, SupportsShapley) else None

    def cost(self, game: Game, reruns: int, screened: int = 0) -> tuple[int, float]:
        if self._direct(game) is not None:
            return 0, 0
        masks = self._sampled(game, screened)
        return cost_of_tables(self, game, LIMIT, 1) if masks is None else (masks, masks * game.n_samples)

    def run(self, game: Game, context: RunContext) -> Attribution:
        n = len(game.players)
        if (direct := self._direct(game)) is not None:
            values, empty = direct
            sets: list[Members] = [(i,) for i in range(n)]
            full = empty + values.sum()
            if self.order == 2:
                pairs = cast(SupportsShapley, game).pair_interactions()
                sets += combinations(range(n), 2)
                values = np.append(values - (self.index == "k-SII") * pairs.sum(1) / 2, pairs[np.triu_indices(n, 1)])
            listed = Estimates.ranked(sets, values)
        elif (masks := self._sampled(game, context.n_screening_masks)) is None:
            table = context.table(game)
            codes, values = indices.exact(table, self.index, min(self.order or 1, n))
            listed, full, empty = Estimates.ranked(to_members(codes, n), values), table[-1], table[0]
        else:
            design = regression.design(n, masks // 2, context.rng)
            scores = context.score(game, np.concatenate([design.masks, ~design.masks])).reshape(2, -1)
            values, errors = regression.estimate(design, (scores[0] - scores[1]) / 2, context.rng)
            bounds = {"low": values - _Z * errors, "high": values + _Z * errors, "errors": errors}
            listed, (full, empty) = Estimates.ranked([(i,) for i in range(n)], values, **bounds), scores[:, 0]
        return Attribution(
            players=game.players,
            facts=game.facts,
            prediction=float(full),
            baseline=float(empty),
            index=self.index,
            listed=listed,
        )
