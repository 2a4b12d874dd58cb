"""Exact scores and Shapley values of a tree ensemble, from counts of the background at each leaf.

The background is counted once, and the counts serve every explained row. `kernels` explains the method, and the words
*slot*, *pattern* and *fail*.
"""

from functools import cached_property
from math import factorial

import numpy as np

from interplay._utils.progress import batches
from interplay.adapters.tabular.trees import kernels
from interplay.adapters.tabular.trees.reading import Nodes, UnsupportedTreesError
from interplay.core.subsets import Floats, Integers, Masks, orders, subset_sums

# The most players that one path may test, because the kernels hold a pattern in 16 bits.
_MAX_SLOTS = 16
# The most patterns over all leaves, which keeps their counts within 64 MiB.
_MAX_PATTERNS = 1 << 24
# How many background rows, or masks, go through the trees in one call of a kernel.
_BATCH_SIZE = 1024


def _shapley_weight(n_kept: int, n_removed: int) -> float:
    """The Shapley value of a player of B in the game "B kept and F removed", from |B| and |F|."""
    if n_kept == 0:
        return 0.0
    return factorial(n_kept - 1) * factorial(n_removed) / factorial(n_kept + n_removed)


def _pair_weight(n_kept: int, n_removed: int, n_pair_removed: int) -> float:
    """The Shapley interaction index, in that game, of a pair in B ∪ F with `n_pair_removed` of its players in F."""
    other_kept = n_kept - (2 - n_pair_removed)
    other_removed = n_removed - n_pair_removed
    if other_kept < 0 or other_removed < 0:
        return 0.0
    sign = (-1) ** n_pair_removed
    return sign * factorial(other_kept) * factorial(other_removed) / factorial(other_kept + other_removed + 1)


_POPCOUNT = orders(_MAX_SLOTS)
_PATTERN_SIZES = range(_MAX_SLOTS + 1)
_SHAPLEY_WEIGHTS = np.array([[_shapley_weight(b, f) for f in _PATTERN_SIZES] for b in _PATTERN_SIZES])
_PAIR_WEIGHTS = np.array([[[_pair_weight(b, f, k) for k in range(3)] for f in _PATTERN_SIZES] for b in _PATTERN_SIZES])


def _trace_paths(nodes: Nodes, owner: Integers) -> kernels.Paths:
    """The paths to all leaves. Raises `UnsupportedTreesError` if they have too many patterns to count."""
    n_nodes = len(nodes.left)
    is_inner = nodes.left >= 0
    player = owner[np.where(is_inner, nodes.feature, 0)]
    order, depth, slot, stack = np.zeros((4, n_nodes), np.int64)
    # The spare slot shows when a path has too many players.
    players_above = np.full((n_nodes, _MAX_SLOTS + 1), -1, np.int16)
    kernels.trace_paths(nodes, player, order, depth, slot, players_above, stack)

    leaves = order[~is_inner[order]]
    n_slots = (players_above[leaves] >= 0).sum(axis=1)
    if n_slots.max() > _MAX_SLOTS or (1 << n_slots).sum() > _MAX_PATTERNS:
        raise UnsupportedTreesError("the trees are too deep")
    starts = np.append(0, (1 << n_slots).cumsum())
    return kernels.Paths(order, depth, slot, player, leaves, players_above[leaves].astype(np.int64), starts)


class Leaves:
    """The leaves of an ensemble, with the background counted at each.

    `owner` gives the player of each feature, `n` is the number of players, and `background` is (rows, features). The
    methods take two arrays with an entry for each leaf: `values`, what it adds to the score, and `fails`, the result
    of `fails` for the explained row. Their results are means over the background.

    Attributes:
        leaf_nodes: The node of each leaf.
        n_background_rows: The number of background rows.
    """

    def __init__(self, nodes: Nodes, owner: Integers, n: int, background: Floats) -> None:
        self._trees = nodes
        self._n_players = n
        self._paths = _trace_paths(nodes, owner)
        self.leaf_nodes = self._paths.leaves
        self.n_background_rows = len(background)
        self._counts = np.zeros(self._paths.starts[-1], np.int32)
        for batch in batches(len(background), _BATCH_SIZE, "Counting the background"):
            kernels.count_patterns(
                nodes, self._paths, np.ascontiguousarray(background[batch].T), self._counts, self._stack()
            )

    def _stack(self) -> kernels.Patterns:
        """Scratch space for a batch of patterns at each depth."""
        return np.zeros((self._paths.depth.max() + 1, _BATCH_SIZE), np.uint16)

    @cached_property
    def _subset_counts(self) -> kernels.Counts:
        """For each pattern, the number of background rows that fail no slot outside it."""
        counts = self._counts.copy()
        kernels.sum_over_subsets(self._paths, counts)
        return counts

    def failed_patterns(self, row: Floats) -> Integers:
        """The pattern that a row of features fails at each leaf."""
        by_node = np.zeros(len(self._trees.left), np.int64)
        kernels.failed_patterns(self._trees, self._paths, row, by_node)
        return by_node[self.leaf_nodes]

    def table(self, values: Floats, fails: Integers) -> Floats:
        """The scores of all 2**n masks."""
        dividends = np.zeros(1 << self._n_players)
        codes, signs = np.empty((2, 1 << _MAX_SLOTS), np.int64)
        kernels.dividends(self._paths, self._counts, values, fails, dividends, codes, signs)
        del codes, signs  # Freeing the scratch arrays now lowers the peak memory.
        return subset_sums(dividends) / self.n_background_rows

    def scores(self, values: Floats, fails: Integers, masks: Masks) -> Floats:
        """The score of each of the given masks."""
        totals = np.zeros(len(masks))
        for batch in batches(len(masks), _BATCH_SIZE, "Scoring masks"):
            kept = np.ascontiguousarray(masks[batch].T)
            kernels.scores(
                self._trees, self._paths, self._subset_counts, values, fails, kept, totals[batch], self._stack()
            )
        return totals / self.n_background_rows

    def shapley(self, values: Floats, fails: Integers) -> tuple[Floats, float]:
        """The Shapley values, and the score of the empty mask."""
        totals = np.zeros(self._n_players + 1)
        kernels.shapley(self._paths, self._counts, values, fails, _POPCOUNT, _SHAPLEY_WEIGHTS, totals)
        return totals[:-1] / self.n_background_rows, float(totals[-1] / self.n_background_rows)

    def pairs(self, values: Floats, fails: Integers) -> Floats:
        """The Shapley interaction index of every pair of players, as a symmetric matrix."""
        totals = np.zeros((self._n_players, self._n_players))
        kernels.pairs(self._paths, self._counts, values, fails, _POPCOUNT, _PAIR_WEIGHTS, totals)
        return (totals + totals.T) / self.n_background_rows
