"""Exact scores and Shapley values of a tree ensemble, with the algorithm that suits each tree.

- `counted`: trees of up to a few thousand leaves, at which the background is counted once.
- `walked`: any other tree, however deep. For many rows at once it is counted after all, and the counts are dropped.
- `joint`: CatBoost's trees with combinations of categories.
"""

from functools import cached_property, partial

import numpy as np

from interplay._utils.progress import batches, progress
from interplay._utils.threads import map_in_threads, thread_limit
from interplay.adapters.tabular.trees.counted import MAX_PATTERNS, CountedTrees, Counts, count_tree
from interplay.adapters.tabular.trees.joint import JointForest, JointTrees
from interplay.adapters.tabular.trees.nodes import Indices, Nodes
from interplay.adapters.tabular.trees.paths import NO_PAIRS, Trees, mark_pairs, trace_paths
from interplay.adapters.tabular.trees.walked import WalkedTrees
from interplay.core.subsets import Floats, Integers, Masks, subset_sums

# The counts of a tree with more nodes are not kept: one row walks it sooner than it reads them.
_MAX_COUNTED_NODES = 1 << 12
# From this many rows, both to explain and in the background, counting a large tree anew is quicker than walking it.
_ROWS_WORTH_COUNTING = 24
# A block of rows is one thread's task. It has at most this many rows, and this many results.
_MAX_BLOCK_ROWS = 4096
_MAX_BLOCK_RESULTS = 1 << 22
# Fewer rows than this are not divided among threads.
_MIN_BLOCK_ROWS = 32
# Threads take longer to start than a small background takes to count.
_ROWS_WORTH_THREADS = 2048
_TREES_AT_ONCE = 16


class Leaves:
    """The leaves of an ensemble, with a background of features.

    The methods take `values`, what each node adds to the score or to each of some targets, and rows of features. Their
    results are means over the background.
    """

    def __init__(
        self, nodes: Nodes, joint: JointForest | None, player_of_feature: Integers, n_players: int, background: Floats
    ) -> None:
        self.player_of_feature = player_of_feature
        self.n_background_rows = len(background)
        self._n_players = n_players
        self._nodes = nodes
        self._paths = trace_paths(nodes, player_of_feature, n_players)
        self._background = np.ascontiguousarray(background.T)
        self._tree_starts = np.append(nodes.roots, len(nodes.left))

        counted = self._count_small_trees()
        self._large_trees = [tree for tree in range(len(nodes.roots)) if tree not in counted]
        self._kept: list[Trees] = [CountedTrees(self._nodes, self._paths, list(counted.values()))] if counted else []
        self._joint = None if joint is None else JointTrees(joint, player_of_feature, self._background)
        if self._joint is not None:
            self._kept.append(self._joint)
        self._parts = [*self._kept, self._walked(self._large_trees)] if self._large_trees else self._kept

    @property
    def n_walked_trees(self) -> int:
        return len(self._large_trees)

    def _count(self, tree: int) -> Counts | None:
        return count_tree(self._nodes, self._paths, slice(*self._tree_starts[tree : tree + 2]), self._background)

    def _walked(self, trees: list[int]) -> Trees:
        return WalkedTrees(self._nodes, self._paths, self._nodes.roots[trees], self._background)

    def _count_small_trees(self) -> dict[int, Counts]:
        small = np.flatnonzero(np.diff(self._tree_starts) <= _MAX_COUNTED_NODES).tolist()
        mapping = map_in_threads if self.n_background_rows >= _ROWS_WORTH_THREADS else map
        counted = {}
        n_patterns = 0
        for batch in batches(len(small), _TREES_AT_ONCE, "Counting the background"):
            trees = small[batch] if n_patterns < MAX_PATTERNS else []
            for tree, counts in zip(trees, mapping(self._count, trees), strict=True):
                if counts is not None and n_patterns < MAX_PATTERNS:
                    counted[tree] = counts
                    n_patterns += len(counts.patterns)
        return counted

    @cached_property
    def pair_players(self) -> Integers:
        """The pairs of players that share a path, in rising order. No other pair interacts."""
        is_pair = np.zeros((self._n_players, self._n_players), bool)
        mark_pairs(self._nodes, self._paths, np.zeros(self._n_players, np.int32), is_pair)
        for players in () if self._joint is None else self._joint.players_of_trees:
            is_pair[np.ix_(players, players)] = True
        return np.argwhere(np.triu(is_pair | is_pair.T, 1))

    def baselines(self, values: Floats) -> Floats:
        """The score of the empty mask, for each target."""
        sums = np.zeros(values.shape[1])
        for part in self._parts:
            part.add_baselines(values, sums)
        return sums / self.n_background_rows

    def table(self, row: Floats, values: Floats) -> Floats:
        """The scores of all 2**n masks."""
        dividends = np.zeros(1 << self._n_players)
        for part in self._parts:
            part.add_dividends(row, values, dividends)
        return subset_sums(dividends) / self.n_background_rows

    def scores(self, row: Floats, values: Floats, masks: Masks) -> Floats:
        """The score of each of the given masks."""
        sums = np.zeros(len(masks))
        for part in self._parts if len(masks) else ():
            part.add_scores(row, values, np.ascontiguousarray(masks), sums)
        return sums / self.n_background_rows

    def values(self, rows: Floats, values: Floats, pairs: Integers | None = None) -> Floats:
        """In shape (rows, targets, columns), the Shapley values and then the interaction indices of `pairs`.

        Those must include all `pair_players`.
        """
        pair_columns = NO_PAIRS
        n_columns = self._n_players
        if pairs is not None:
            pair_columns = np.zeros((self._n_players, self._n_players), np.int32)
            pair_columns[pairs[:, 0], pairs[:, 1]] = n_columns + np.arange(len(pairs))
            pair_columns = pair_columns + pair_columns.T
            n_columns += len(pairs)
        sums = np.zeros((len(rows), values.shape[1], n_columns))
        add = partial(self._add_values, rows, values, pair_columns, sums)
        if len(rows) == 1:
            add(slice(None))
        elif len(rows):
            blocks = _blocks(len(rows), sums[0].size)
            with progress("Explaining rows") as update:
                for n_done, _ in enumerate(map_in_threads(add, blocks), 1):
                    update(n_done / len(blocks))
        sums /= self.n_background_rows
        return sums

    def _add_values(self, rows: Floats, values: Floats, pair_columns: Indices, sums: Floats, block: slice) -> None:
        arguments = rows[block], values, pair_columns, sums[block]
        is_many = min(len(rows[block]), self.n_background_rows) >= _ROWS_WORTH_COUNTING
        for part in self._kept if is_many else self._parts:
            part.add_values(*arguments)
        for tree in self._large_trees if is_many else ():
            counts = self._count(tree)
            if counts is None:
                self._walked([tree]).add_values(*arguments)
            else:
                CountedTrees(self._nodes, self._paths, [counts], is_kept=False).add_values(*arguments)


def _blocks(n_rows: int, results_per_row: int) -> list[slice]:
    """Blocks of about equal size, and as many for each thread."""
    most_rows = min(max(_MAX_BLOCK_RESULTS // max(results_per_row, 1), _MIN_BLOCK_ROWS), _MAX_BLOCK_ROWS)
    n_threads = max(min(thread_limit(), n_rows // _MIN_BLOCK_ROWS), 1)
    n_blocks = n_threads * -(-n_rows // (most_rows * n_threads))
    return [slice(block * n_rows // n_blocks, (block + 1) * n_rows // n_blocks) for block in range(n_blocks)]
