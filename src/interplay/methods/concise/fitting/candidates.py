"""The candidate terms of a fit, with their inner products over the scored masks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks


class Term(NamedTuple):
    is_or: bool
    members: tuple[int, ...]


Effects = dict[Term, float]


class Pool(ABC):
    """Terms that might enter a fit of `scores`, which are 0 on the empty mask and `total` on the full one.

    Every term is off on the empty mask and on for the full one, so a fit passes through both when its effects
    sum to `total`. The single players come first.
    """

    complete: bool  # whether the scores are the whole table

    def __init__(self, n: int, scores: Floats, total: float) -> None:
        self.n, self.size, self.scores, self.total = n, len(scores), scores, total
        self.terms: list[Term] = []
        self.orders: Integers = np.zeros(0, np.int64)
        self.moments: Floats = np.zeros(0)  # mean of term × score
        self._known, self._gram, self._energy = set[Term](), np.zeros((0, 0)), float(np.mean(scores**2))
        self._add([Term(False, (player,)) for player in range(n)])

    @abstractmethod
    def _products(self, new: list[Term]) -> tuple[Floats, Floats]:
        """Take in new terms. Returns their mean products with all terms, these included, and with the scores."""

    @abstractmethod
    def _steepest(
        self, chosen: Integers, effects: Floats, pull: float, limits: Floats, players: Masks, count: int
    ) -> Iterator[Term]:
        """Terms whose slope passes its limit, the furthest first: enough for `count` new ones."""

    @property
    def gram(self) -> Floats:
        """Mean of term × term."""
        return self._gram[: len(self.terms), : len(self.terms)]

    def _add(self, new: list[Term]) -> None:
        old, count = len(self.terms), len(self.terms) + len(new)
        if count > len(self._gram):
            held, self._gram = self.gram, np.empty((count + max(count // 2, 256),) * 2)
            self._gram[:old, :old] = held
        products, moments = self._products(new)
        self._gram[old:count, :count], self._gram[:count, old:count] = products, products.T
        self.moments, self.orders = (
            np.append(self.moments, moments),
            np.append(self.orders, [len(term.members) for term in new]),
        )
        self._known.update(new)
        self.terms += new

    def misfit(self, chosen: Integers, effects: Floats, implied: Floats | None = None) -> float:
        """The mean squared residual. `implied` is the fit's mean product with each chosen term, where it is known."""
        implied = (effects @ self.gram[chosen])[chosen] if implied is None else implied
        explained = effects @ (2 * self.moments[chosen] - implied)
        return max(self._energy - float(explained), 0.0)

    def grow(self, chosen: Integers, effects: Floats, pull: float, limits: Floats, players: Masks, count: int) -> int:
        """Add up to `count` terms over `players` whose slope passes the limit for their order; returns how many.

        A term's slope is its mean product with the residual, less the `pull` of the sum constraint.
        """
        new: dict[Term, None] = {}
        for term in self._steepest(chosen, effects, pull, limits, players, count):
            if term not in self._known:
                new[term] = None
                if len(new) == count:
                    break
        if new:
            self._add(list(new))
        return len(new)


def largest(excess: Floats, count: int) -> Iterable[tuple[int, int]]:
    """The places of up to `count` entries above 1, largest first."""
    flat = excess.ravel()
    above = np.flatnonzero(flat > 1.001)
    if len(above) > count:
        above = above[np.argpartition(-flat[above], count)[:count]]
    return [divmod(place, excess.shape[1]) for place in above[np.argsort(-flat[above])].tolist()]
