"""The candidate terms of a fit, with their inner products over the scored masks.

There are too many terms to regress on all of them. A fit starts from the single players and adds the terms that would
improve it most, which optimisation calls a working set, or column generation. Least squares over the candidates needs
only their Gram matrix, so its cost does not depend on the number of masks.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.concise.terms import Term

# On uniformly random masks, an AND term of higher order is on, and an OR term off, under 1 % of the time.
MAX_COMMON_ORDER = 6
# A term enters a fit when |slope| / L1 penalty exceeds this. The margin above 1 keeps out terms that gain nothing.
ENTRY_RATIO = 1.001
# Arrays with a row for each candidate grow by at least this many rows, so that they are seldom copied.
MIN_SPARE_ROWS = 256


class Candidates(ABC):
    """The terms that may enter a fit of `scores`, which are 0 on the empty mask and `total` on the full one.

    Every term is off on the empty mask and on for the full one, so a fit passes through both when its effects sum to
    `total`. A fit refers to terms by their index in `terms`.

    Attributes:
        is_table: Whether the scores are those of all masks, and so have no sampling noise.
        terms: The candidates so far. The single players come first, so term i is player i.
        orders: The number of players in each term.
        moments: For each term, the mean over the masks of term × score.
    """

    is_table: bool

    def __init__(self, n_players: int, scores: Floats, total: float) -> None:
        self.n_players = n_players
        self.n_masks = len(scores)
        self.scores = scores
        self.total = total
        self.terms: list[Term] = []
        self.orders: Integers = np.zeros(0, np.int64)
        self.moments: Floats = np.zeros(0)
        self._known: set[Term] = set()
        self._gram_buffer = np.zeros((0, 0))
        self._mean_square = float(np.mean(scores**2))
        self._add([Term(False, (player,)) for player in range(n_players)])

    @property
    def gram(self) -> Floats:
        """For each two terms, the mean over the masks of their product."""
        return self._gram_buffer[: len(self.terms), : len(self.terms)]

    def misfit(self, chosen: Integers, effects: Floats, gram_effects: Floats | None = None) -> float:
        """The mean squared residual of a fit: mean(score²) − effects · (2·moments − gram @ effects).

        A caller that already has `gram @ effects`, over the chosen terms, passes it as `gram_effects`.
        """
        if gram_effects is None:
            gram_effects = (effects @ self.gram[chosen])[chosen]
        explained = effects @ (2 * self.moments[chosen] - gram_effects)
        return max(self._mean_square - float(explained), 0.0)

    def grow(
        self, chosen: Integers, effects: Floats, multiplier: float, l1: Floats, may_interact: Masks, max_new: int
    ) -> int:
        """Add the terms that would most improve a lasso fit, and return how many there were.

        A term's slope is its mean product with the residual, less the Lagrange multiplier. The term improves the fit
        if the size of its slope exceeds its L1 penalty.

        Args:
            chosen: The terms of the fit.
            effects: Their effects.
            multiplier: The fit's Lagrange multiplier for the constraint that the effects sum to `total`.
            l1: The L1 penalty of each order.
            may_interact: The players worth searching for interactions. Terms of others may still be added.
            max_new: The most terms to add.
        """
        new: dict[Term, None] = {}  # A set that keeps its order.
        for term in self._search(chosen, effects, multiplier, l1, may_interact, max_new):
            if term not in self._known:
                new[term] = None
                if len(new) == max_new:
                    break
        if new:
            self._add(list(new))
        return len(new)

    def _add(self, new: list[Term]) -> None:
        n_old = len(self.terms)
        n_terms = n_old + len(new)
        if n_terms > len(self._gram_buffer):
            old_gram = self.gram
            capacity = n_terms + max(n_terms // 2, MIN_SPARE_ROWS)
            self._gram_buffer = np.empty((capacity, capacity))
            self._gram_buffer[:n_old, :n_old] = old_gram
        products, moments = self._register(new)
        self._gram_buffer[n_old:n_terms, :n_terms] = products
        self._gram_buffer[:n_terms, n_old:n_terms] = products.T
        self.moments = np.append(self.moments, moments)
        self.orders = np.append(self.orders, [len(term.members) for term in new])
        self._known.update(new)
        self.terms += new

    @abstractmethod
    def _register(self, new: list[Term]) -> tuple[Floats, Floats]:
        """Record new terms. Return their rows of the Gram matrix, with their own columns last, and their moments."""

    @abstractmethod
    def _search(
        self, chosen: Integers, effects: Floats, multiplier: float, l1: Floats, may_interact: Masks, max_new: int
    ) -> Iterator[Term]:
        """The terms that would improve the fit, best first. Known ones may be among them. See `grow`."""


def best_entries(ratios: Floats, count: int) -> list[tuple[int, int]]:
    """The row and column of up to `count` entries above `ENTRY_RATIO`, largest first."""
    flat = ratios.ravel()
    above = np.flatnonzero(flat > ENTRY_RATIO)
    if len(above) > count:
        above = above[np.argpartition(-flat[above], count)[:count]]
    ranked = above[np.argsort(-flat[above])]
    return [divmod(index, ratios.shape[1]) for index in ranked.tolist()]
