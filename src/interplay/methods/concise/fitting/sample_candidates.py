"""Candidates on sampled masks: the search goes from the chosen terms to their neighbours."""

from collections.abc import Iterator, Sequence

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks, Members
from interplay.methods.concise.fitting.candidates import Pool, Term, largest

_MOST_PARENTS, _MOST_PAIRED, _VALUES_A_BLOCK = 160, 512, 1 << 19
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], 1).astype(np.float32)
_Parent = tuple[bool, Members]  # a `Term`, as a plain tuple that is quicker to make


class SamplePool(Pool):
    """Masks are columns, padded to whole bytes with the empty mask, on which every term is off."""

    complete = False

    def __init__(self, masks: Masks, scores: Floats, total: float) -> None:
        kept = np.packbits(masks, 0).T
        self._literals, self._on = np.stack([kept, ~kept]), np.zeros((0, 8 * kept.shape[1]), np.float32)
        self._scores = np.pad(scores, (0, -len(scores) % 8))
        super().__init__(masks.shape[1], scores, total)
        alone = np.abs(self.moments - scores.mean() * self.gram.diagonal())
        self._by_strength = np.argsort(-alone, kind="stable")

    def _switches(self, is_or: Masks, members: Integers, out: np.ndarray | None = None) -> np.ndarray:
        """Where each term is on. An OR term is "not all removed"."""
        kinds = is_or.astype(np.uint8)[:, None]
        packed = np.bitwise_and.reduce(self._literals[kinds, members], 1) ^ 255 * kinds
        return _BITS.take(packed, 0, None if out is None else out.reshape(len(out), -1, 8), "clip").reshape(
            len(packed), -1
        )

    def _products(self, new: list[Term]) -> tuple[Floats, Floats]:
        old, count = len(self.terms), len(self.terms) + len(new)
        if count > len(self._on):
            held, self._on = self._on, np.empty((2 * count + 256, len(self._scores)), np.float32)
            self._on[:old] = held[:old]
        switches = self._switches(*_as_arrays(new), self._on[old:count])
        counts = switches @ self._on[:count].T  # whole numbers, so exact in single precision
        return counts.astype(float) / self.size, np.einsum("tm,m->t", switches, self._scores) / self.size

    def _steepest(
        self, chosen: Integers, effects: Floats, pull: float, limits: Floats, players: Masks, count: int
    ) -> Iterator[Term]:
        spread = np.zeros(len(self.terms), np.float32)
        spread[chosen] = effects
        residual = ((self._scores - spread @ self._on[: len(spread)]) / self.size).astype(np.float32)
        parents = self._parents(chosen[np.argsort(-np.abs(effects))], players)
        is_or, members = _as_arrays(parents)
        orders = np.array([len(parent[1]) for parent in parents], int)
        excess = np.abs(self._child_slopes(is_or, members, orders, residual) - pull) * players
        excess /= limits[np.minimum(orders + 1, self.n), None]
        np.put_along_axis(excess, members, 0, 1)
        best = largest(excess, 3 * (count + len(chosen)))  # a child may have several parents
        return (Term(parents[p][0], tuple(sorted((*parents[p][1], player)))) for p, player in best)

    def _parents(self, ranked: Integers, players: Masks) -> list[_Parent]:
        """Sets that one more player turns into a neighbour of a chosen term: larger, or with a member swapped."""
        # The pairs of many players are too many to search. Those of the players with most effect alone are not.
        strongest = self._by_strength[players[self._by_strength]][:_MOST_PAIRED]
        sets = [(player,) for player in sorted(strongest.tolist())]
        joint = [self.terms[index] for index in ranked[self.orders[ranked] > 1][:_MOST_PARENTS].tolist()]
        parents = [(kind, members) for members in sets + [term.members for term in joint] for kind in (False, True)]
        parents += [(is_or, m[:i] + m[i + 1 :]) for is_or, m in joint if len(m) > 2 for i in range(len(m))]
        return list(dict.fromkeys(parents))

    def _child_slopes(self, is_or: Masks, members: Integers, orders: Integers, residual: np.ndarray) -> Floats:
        """The mean product of the residual with each parent joined by each player."""
        weighted = np.empty((self.n + 1, len(residual)), np.float32)
        np.multiply(self._on[: self.n], residual, out=weighted[:-1])
        weighted[-1] = residual
        # A single player's OR parent follows its AND parent, and is on for the same masks.
        own = ~is_or | (orders > 1)
        distinct, block = np.flatnonzero(own), max(_VALUES_A_BLOCK // len(residual), 256)
        both = np.empty((len(distinct), self.n + 1))
        for start in range(0, len(distinct), block):
            rows = distinct[start : start + block]
            both[start : start + block] = self._switches(is_or[rows], members[rows]) @ weighted.T
        both = both[own.cumsum() - 1]
        return np.where(is_or[:, None], both[:, -1:] + self._on[: self.n] @ residual - both[:, :-1], both[:, :-1])


def _as_arrays(terms: Sequence[_Parent]) -> tuple[Masks, Integers]:
    """The kinds, and a row of members for each term, filled up by repeating its first."""
    width = max((len(members) for _, members in terms), default=1)
    rows = [members + members[:1] * (width - len(members)) for _, members in terms]
    return np.array([is_or for is_or, _ in terms], bool), np.array(rows, np.int64).reshape(-1, width)
