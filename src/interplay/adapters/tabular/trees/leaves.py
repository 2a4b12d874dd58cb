"""What a background comes to at every leaf. It is counted once, for all rows."""

from functools import cached_property
from math import factorial

import numpy as np

from interplay._utils.progress import batches
from interplay.adapters.tabular.trees import kernels
from interplay.adapters.tabular.trees.reading import Nodes, UnsuitedError
from interplay.core.subsets import Floats, Integers, Masks, orders, subset_sums

_MOST_SLOTS, _MOST_PATTERNS, _BLOCK = 16, 1 << 24, 1024
_SIZES = orders(_MOST_SLOTS)
_SHARES = np.array(
    [[b and factorial(b - 1) * factorial(f) / factorial(b + f) for f in range(17)] for b in range(17)], float
)


def _pair_share(kept: int, removed: int, j: int) -> float:
    rest = kept - (2 - j), removed - j
    return (-1) ** j * factorial(rest[0]) * factorial(rest[1]) / factorial(sum(rest) + 1) if min(rest) >= 0 else 0


_PAIR_SHARES = np.array([[[_pair_share(b, f, j) for j in range(3)] for f in range(17)] for b in range(17)], float)


class Leaves:
    """`owner` is the player of each feature. Methods take a value for each leaf, and the patterns that a row fails."""

    def __init__(self, nodes: Nodes, owner: Integers, n: int, background: Floats) -> None:
        total, inner = len(nodes.left), nodes.left >= 0
        order, depth, slot, stack = np.zeros((4, total), np.int64)
        player, players = owner[np.where(inner, nodes.feature, 0)], np.full((total, _MOST_SLOTS + 1), -1, np.int16)
        kernels.walk(nodes, player, order, depth, slot, players, stack)
        leaves = order[~inner[order]]
        slots = (players[leaves] >= 0).sum(1)
        if slots.max() > _MOST_SLOTS or (1 << slots).sum() > _MOST_PATTERNS:
            raise UnsuitedError("the trees are too deep")
        starts = np.append(0, (1 << slots).cumsum())
        self._paths = kernels.Paths(order, depth, slot, player, leaves, players[leaves].astype(np.int64), starts)
        self._nodes, self._n, self.rows, self.nodes = nodes, n, len(background), leaves
        self._counts = np.zeros(starts[-1], np.int32)
        for rows in batches(len(background), _BLOCK, "Counting the background"):
            kernels.count(nodes, self._paths, np.ascontiguousarray(background[rows].T), self._counts, self._stack())

    def _stack(self) -> np.ndarray:
        return np.zeros((self._paths.depth.max() + 1, _BLOCK), np.uint16)

    def fails(self, row: Floats) -> Integers:
        fails = np.zeros(len(self._nodes.left), np.int64)
        kernels.failures(self._nodes, self._paths, row, fails)
        return fails[self.nodes]

    def table(self, values: Floats, fails: Integers) -> Floats:
        found = np.zeros(1 << self._n)
        kernels.dividends(self._paths, self._counts, values, fails, found, np.empty((2, 1 << _MOST_SLOTS), np.int64))
        return subset_sums(found) / self.rows

    @cached_property
    def _within(self) -> np.ndarray:
        kernels.accumulate(self._paths, within := self._counts.copy())
        return within

    def scores(self, values: Floats, fails: Integers, masks: Masks) -> Floats:
        found = np.zeros(len(masks))
        for rows in batches(len(masks), _BLOCK, "Scoring masks"):
            kept = np.ascontiguousarray(masks[rows].T)
            kernels.scores(self._nodes, self._paths, self._within, values, fails, kept, found[rows], self._stack())
        return found / self.rows

    def shapley(self, values: Floats, fails: Integers) -> tuple[Floats, float]:
        """The Shapley values, and the score of the empty mask."""
        found = np.zeros(self._n + 1)
        kernels.shapley(self._paths, self._counts, values, fails, _SIZES, _SHARES, found)
        return found[:-1] / self.rows, float(found[-1] / self.rows)

    def pairs(self, values: Floats, fails: Integers) -> Floats:
        found = np.zeros((self._n, self._n))
        kernels.pairs(self._paths, self._counts, values, fails, _SIZES, _PAIR_SHARES, found)
        return (found + found.T) / self.rows
