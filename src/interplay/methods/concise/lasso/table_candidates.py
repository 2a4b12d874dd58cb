"""Candidate terms when the scores of all 2**n masks are known.

Over all masks, the inner product of two terms has a closed form. The inner products of any table with all terms are
two fast zeta transforms (Yates, 1937), so the search for new terms misses none.
"""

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
from interplay.methods.concise.lasso.candidates import Candidates, best_entries
from interplay.methods.concise.terms import Term

_AND = 0
_OR = 1


class TableCandidates(Candidates):
    """Candidates for a whole table of scores.

    A term is located by its kind (`_AND` or `_OR`) and its code, the table index of its members. So an array of shape
    (2, 2**n) holds one number for every possible term.
    """

    is_table = True

    def __init__(self, scores: Floats) -> None:
        n_players = player_count(scores)
        self._kinds = np.zeros(0, np.int64)
        self._codes = np.zeros(0, np.int64)
        self._order_of_code = orders(n_players)
        self._all_moments = np.stack([superset_sums(scores), meeting_sums(scores)]) / len(scores)
        super().__init__(n_players, scores, total=scores[-1])

    def _register(self, new: list[Term]) -> tuple[Floats, Floats]:
        self._kinds = np.append(self._kinds, [term.is_or for term in new])
        self._codes = np.append(self._codes, [sum(1 << player for player in term.members) for term in new])
        rows = slice(-len(new), None)
        return self._gram_rows(rows), self._all_moments[self._kinds[rows], self._codes[rows]]

    def _gram_rows(self, rows: slice) -> Floats:
        """Rows of the Gram matrix, as mean(s·t) = cov(s, t) + mean(s)·mean(t).

        An AND term is the event "all members are kept", and an OR term is 1 − "all members are removed". An event
        that fixes k players has probability 2**−k.
        """
        codes = self._codes
        is_or = self._kinds == _OR
        probabilities = 0.5 ** self._order_of_code[codes]
        means = np.where(is_or, 1 - probabilities, probabilities)
        signs = np.where(is_or, -1, 1)

        # Two events cannot both hold if one keeps a player that the other removes.
        compatible = (is_or[rows, None] == is_or) | ((codes[rows, None] & codes) == 0)
        covariances = np.where(compatible, 1 / (1 << self._order_of_code[codes[rows, None] | codes]), 0.0)
        covariances -= np.outer(probabilities[rows], probabilities)
        return np.outer(signs[rows], signs) * covariances + np.outer(means[rows], means)

    def _search(
        self, chosen: Integers, effects: Floats, multiplier: float, l1: Floats, may_interact: Masks, max_new: int
    ) -> Iterator[Term]:
        ratios = np.abs(self._residual_moments(chosen, effects) - multiplier) / l1[self._order_of_code]
        ratios[:, 0] = 0  # The empty set is no term.
        ratios[:, self._codes[: self.n_players]] = 0  # Single players are candidates already.
        best = best_entries(ratios, max_new + len(chosen))
        kinds, codes = np.array(best, np.int64).reshape(-1, 2).T
        return map(Term, (kinds == _OR).tolist(), to_members(codes, self.n_players))

    def _residual_moments(self, chosen: Integers, effects: Floats) -> Floats:
        """The mean product of a fit's residual with every possible term."""
        all_effects = np.zeros((2, self.n_masks))
        all_effects[self._kinds[chosen], self._codes[chosen]] = effects
        residual = (self.scores - subset_sums(all_effects[_AND]) - meeting_sums(all_effects[_OR])) / self.n_masks
        moments = all_effects  # The effects are no longer needed, so their memory is reused.
        moments[_AND] = superset_sums(residual)
        moments[_OR] = meeting_sums(residual)
        return moments
