"""Candidates on a whole table: inner products have a closed form, and two transforms search all terms."""

from collections.abc import Iterator

import numpy as np

from interplay.core.subsets import (
    Floats,
    Integers,
    Masks,
    meeting_sums,
    orders,
    player_count,
    subset_sums,
    superset_sums,
    to_members,
)
from interplay.methods.concise.fitting.candidates import Pool, Term, largest


class TablePool(Pool):
    complete = True

    def __init__(self, scores: Floats) -> None:
        self._codes, self._is_or, self._sizes = (
            np.zeros(0, np.int64),
            np.zeros(0, np.int64),
            orders(player_count(scores)),
        )
        self._all_moments = np.stack([superset_sums(scores), meeting_sums(scores)]) / len(scores)
        super().__init__(player_count(scores), scores, scores[-1])

    def _products(self, new: list[Term]) -> tuple[Floats, Floats]:
        """An OR term is 1 − "all removed". Two conditions on players hold together at a rate of ½ each, or never."""
        codes = self._codes = np.append(self._codes, [sum(1 << player for player in term.members) for term in new])
        is_or = self._is_or = np.append(self._is_or, [term.is_or for term in new])
        own, rates, signs = slice(-len(new), None), 0.5 ** self._sizes[codes], 1 - 2 * is_or
        compatible = (is_or[own, None] == is_or) | (codes[own, None] & codes == 0)
        covariances = compatible / (1 << self._sizes[codes[own, None] | codes]) - np.outer(rates[own], rates)
        means = is_or + signs * rates
        return np.outer(signs[own], signs) * covariances + np.outer(means[own], means), self._all_moments[
            is_or[own], codes[own]
        ]

    def _steepest(
        self, chosen: Integers, effects: Floats, pull: float, limits: Floats, players: Masks, count: int
    ) -> Iterator[Term]:
        tables = np.zeros((2, self.size))
        tables[self._is_or[chosen], self._codes[chosen]] = effects
        residual = (self.scores - subset_sums(tables[0]) - meeting_sums(tables[1])) / self.size
        tables[0], tables[1] = superset_sums(residual), meeting_sums(residual)
        excess = np.abs(tables - pull) / limits[self._sizes]
        excess[:, 0] = excess[:, self._codes[: self.n]] = 0
        kinds, codes = np.array(list(largest(excess, count + len(chosen))), np.int64).reshape(-1, 2).T
        return map(Term, (kinds == 1).tolist(), to_members(codes, self.n))
