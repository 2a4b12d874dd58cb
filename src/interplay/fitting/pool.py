"""The candidate terms of a fit, with their inner products over the scored masks."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from interplay.subsets import Floats, Integers, Masks, meeting_sums, orders, superset_sums

_MOST_PARENTS = 160


class Term(NamedTuple):
    is_or: bool
    members: tuple[int, ...]


class Pool:
    """Terms that might enter a fit of `scores`, which are 0 on the empty mask and `total` on the full one.

    Every term is off on the empty mask and on for the full one, so a fit passes through both when its effects
    sum to `total`. `complete` says that `masks` is the whole table in order.
    """

    def __init__(self, masks: Masks, scores: Floats, total: float, complete: bool) -> None:
        self.size, self.n = masks.shape
        self.scores, self.total, self.complete = scores, total, complete
        self.terms: list[Term] = []
        self.orders: Integers = np.zeros(0, np.int64)
        self.moments: Floats = np.zeros(0)  # mean of term × score
        self._kept, self._places = np.ascontiguousarray(masks.T), dict[Term, int]()
        self._on, self._gram = np.zeros((0, self.size), np.float32), np.zeros((0, 0))
        self.add(Term(False, (player,)) for player in range(self.n))

    @property
    def gram(self) -> Floats:
        """Mean of term × term."""
        return self._gram[: len(self.terms), : len(self.terms)]

    def add(self, terms: Iterable[Term]) -> int:
        new = [term for term in dict.fromkeys(terms) if term not in self._places]
        if not new:
            return 0
        old, count = len(self.terms), len(self.terms) + len(new)
        if count > len(self._on):
            on, gram = np.empty((2 * count + 64, self.size), np.float32), np.empty((2 * count + 64,) * 2)
            on[:old], gram[:old, :old] = self._on[:old], self.gram
            self._on, self._gram = on, gram
        self._on[old:count] = switches = np.array([self._switch(term) for term in new])
        self._gram[old:count, :count] = self._on[old:count] @ self._on[:count].T  # counts, so exact
        self._gram[old:count, :count] /= self.size
        self._gram[:count, old:count] = self._gram[old:count, :count].T
        self.moments = np.append(self.moments, np.einsum("tm,m->t", switches, self.scores) / self.size)
        self.orders = np.append(self.orders, [len(term.members) for term in new])
        self._places.update(zip(new, range(old, count), strict=True))
        self.terms += new
        return len(new)

    def _switch(self, term: Term) -> Masks:
        return (np.logical_or if term.is_or else np.logical_and).reduce(self._kept[list(term.members)])

    def misfit(self, chosen: Integers, effects: Floats) -> float:
        """The mean squared residual."""
        explained = effects @ (2 * self.moments[chosen] - self.gram[np.ix_(chosen, chosen)] @ effects)
        return max(float(self.scores @ self.scores / self.size - explained), 0.0)

    def grow(self, chosen: Integers, effects: Floats, pull: float, limits: Floats, players: Masks, count: int) -> int:
        """Add up to `count` terms over `players` whose slope passes the limit for their order; returns how many.

        A term's slope is its mean product with the residual, less the `pull` of the sum constraint.
        """
        spread = np.zeros(len(self.terms), np.float32)
        spread[chosen] = effects
        residual = (self.scores - spread @ self._on[: len(spread)]) / self.size
        if self.complete:
            slopes = np.stack([superset_sums(residual), meeting_sums(residual)])
            excess = np.abs(slopes - pull) / limits[orders(self.n)]
            excess[:, 0] = excess[:, 1 << np.arange(self.n)] = 0
            best = _largest(excess, count + len(chosen))
            found = (Term(kind == 1, tuple(i for i in range(self.n) if code >> i & 1)) for kind, code in best)
        else:
            parents = self._parents(chosen[np.argsort(-np.abs(effects))], players)
            excess = np.abs(self._child_slopes(parents, residual) - pull) * players
            for row, parent in zip(excess, parents, strict=True):
                row /= limits[min(len(parent.members) + 1, self.n)]
                row[list(parent.members)] = 0
            best = _largest(excess, 3 * (count + len(chosen)))  # a child may have several parents
            found = (Term(parents[p].is_or, tuple(sorted((*parents[p].members, player)))) for p, player in best)
        return self.add([term for term in dict.fromkeys(found) if term not in self._places][:count])

    def _parents(self, ranked: Integers, players: Masks) -> list[Term]:
        """Sets that one more player turns into a neighbour of a chosen term: larger, or with a member swapped."""
        parents = [Term(kind, (player,)) for player in np.flatnonzero(players).tolist() for kind in (False, True)]
        for is_or, members in (self.terms[index] for index in ranked[self.orders[ranked] > 1][:_MOST_PARENTS]):
            parents += [Term(False, members), Term(True, members)]
            if len(members) > 2:
                parents += [Term(is_or, members[:i] + members[i + 1 :]) for i in range(len(members))]
        return list(dict.fromkeys(parents))

    def _child_slopes(self, parents: list[Term], residual: Floats) -> Floats:
        """The mean product of the residual with each parent joined by each player."""
        weighted = self._on[: self.n] * residual.astype(np.float32)
        alone, slopes = weighted.sum(1, dtype=float), np.empty((len(parents), self.n))
        for start in range(0, len(parents), 256):
            block = parents[start : start + 256]
            on = np.array([self._switch(parent) for parent in block], np.float32)
            both, is_or = on @ weighted.T, np.array([[parent.is_or] for parent in block])
            either = (on @ residual.astype(np.float32))[:, None] + alone - both
            slopes[start : start + 256] = np.where(is_or, either, both)
        return slopes


def _largest(excess: Floats, count: int) -> list[tuple[int, int]]:
    """The places of up to `count` entries above 1, largest first."""
    flat = excess.ravel()
    above = np.flatnonzero(flat > 1.001)
    if len(above) > count:
        above = above[np.argpartition(-flat[above], count)[:count]]
    return [divmod(place, excess.shape[1]) for place in above[np.argsort(-flat[above])].tolist()]
