"""Candidates on sampled masks: the search goes from the chosen terms to their neighbours."""

from collections.abc import Iterator

import numpy as np

from interplay.fitting.pool import Pool, Term, largest
from interplay.subsets import Floats, Integers, Masks

_MOST_PARENTS, _BLOCK = 160, 256


class SamplePool(Pool):
    complete = False

    def __init__(self, masks: Masks, scores: Floats, total: float) -> None:
        self._kept, self._on = np.ascontiguousarray(masks.T), np.zeros((0, len(masks)), np.float32)
        super().__init__(masks.shape[1], scores, total)

    def _switch(self, term: Term) -> Masks:
        return (np.logical_or if term.is_or else np.logical_and).reduce(self._kept[list(term.members)])

    def _products(self, new: list[Term]) -> tuple[Floats, Floats]:
        old, count = len(self.terms), len(self.terms) + len(new)
        if count > len(self._on):
            held, self._on = self._on, np.empty((2 * count + 64, self.size), np.float32)
            self._on[:old] = held[:old]
        self._on[old:count] = switches = np.array([self._switch(term) for term in new])
        counts = self._on[old:count] @ self._on[:count].T  # whole numbers, so exact in single precision
        return counts.astype(float) / self.size, np.einsum("tm,m->t", switches, self.scores) / self.size

    def _steepest(
        self, chosen: Integers, effects: Floats, pull: float, limits: Floats, players: Masks, count: int
    ) -> Iterator[Term]:
        spread = np.zeros(len(self.terms), np.float32)
        spread[chosen] = effects
        residual = ((self.scores - spread @ self._on[: len(spread)]) / self.size).astype(np.float32)
        parents = self._parents(chosen[np.argsort(-np.abs(effects))], players)
        excess = np.abs(self._child_slopes(parents, residual) - pull) * players
        for row, parent in zip(excess, parents, strict=True):
            row /= limits[min(len(parent.members) + 1, self.n)]
            row[list(parent.members)] = 0
        best = largest(excess, 3 * (count + len(chosen)))  # a child may have several parents
        return (Term(parents[p].is_or, tuple(sorted((*parents[p].members, player)))) for p, player in best)

    def _parents(self, ranked: Integers, players: Masks) -> list[Term]:
        """Sets that one more player turns into a neighbour of a chosen term: larger, or with a member swapped."""
        sets = [(player,) for player in np.flatnonzero(players).tolist()]
        joint = [self.terms[index] for index in ranked[self.orders[ranked] > 1][:_MOST_PARENTS]]
        parents = [Term(kind, members) for members in sets + [term.members for term in joint] for kind in (False, True)]
        parents += [Term(is_or, m[:i] + m[i + 1 :]) for is_or, m in joint if len(m) > 2 for i in range(len(m))]
        return list(dict.fromkeys(parents))

    def _child_slopes(self, parents: list[Term], residual: np.ndarray) -> Floats:
        """The mean product of the residual with each parent joined by each player."""
        singles = self._on[: self.n]
        # A set's AND parent and its OR parent are on for the same masks when it is a single player.
        shapes = {term: Term(term.is_or and len(term.members) > 1, term.members) for term in parents}
        distinct = {shape: place for place, shape in enumerate(dict.fromkeys(shapes.values()))}
        both, own, listed = np.empty((len(distinct), self.n)), np.empty((len(distinct), 1)), list(distinct)
        for start in range(0, len(listed), _BLOCK):
            weighted = np.array([self._switch(term) for term in listed[start : start + _BLOCK]]) * residual
            both[start : start + _BLOCK], own[start : start + _BLOCK, 0] = weighted @ singles.T, weighted.sum(1)
        places, is_or = [distinct[shapes[term]] for term in parents], np.array([term.is_or for term in parents], bool)
        return np.where(is_or[:, None], own[places] + singles @ residual - both[places], both[places])
