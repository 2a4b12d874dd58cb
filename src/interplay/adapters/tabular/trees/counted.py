"""Trees whose background is counted once: how many of its rows fail each pattern at each leaf.

Only the patterns that occur are kept. A row's *shares* of a leaf (the values of its slots, and of their pairs, if the
leaf were worth 1) depend only on the pattern that it fails there. They come from crossing that pattern with the
background's, and are tabulated for the leaves where that is cheap. `paths` explains the method and its words.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from interplay._utils.progress import batches
from interplay.adapters.tabular.trees import counted_kernels as kernels
from interplay.adapters.tabular.trees.counted_kernels import MAX_SLOTS, Counts, CrossScratch, Patterns, Tables
from interplay.adapters.tabular.trees.nodes import Indices, Nodes, starts_of
from interplay.adapters.tabular.trees.paths import Paths, cube_weights
from interplay.core.subsets import Floats, Integers, Masks

# The kernels hold a pattern for each row at each depth.
MAX_DEPTH = 64
# The patterns that are kept, or counted for one tree, take at most 96 MiB.
MAX_PATTERNS = 3 << 22
# Tables of shares take at most 128 MiB, and cross at most this many pairs of patterns, which takes about a second.
_MAX_SHARES = 1 << 24
_MAX_CROSSINGS = 1 << 29
# They are made once this many rows have been explained, so that a single explanation does not pay for them.
_ROWS_BEFORE_TABLES = 8
# The counts of subsets take at most 64 MiB, and are made for leaves with up to this many slots.
_MAX_SUBSETS = 1 << 24
_MAX_SUBSET_SLOTS = 14
# How many masks go through the trees in one call of a kernel.
_MASKS_AT_ONCE = 2048

_WEIGHTS = cube_weights(MAX_SLOTS)


def _cross_scratch(n_rows: int) -> CrossScratch:
    slots, sizes, found = np.empty((3, n_rows + kernels.MAX_SLOTS), np.uint32)
    gains, of_failed_slot = np.empty((2, n_rows))
    passes = np.empty((n_rows // 64 + 1, kernels.MAX_SLOTS + 1), np.int64)
    return CrossScratch(passes, slots, sizes, found, gains, of_failed_slot)


def count_tree(nodes: Nodes, paths: Paths, tree: slice, background: Floats) -> Counts | None:
    """Count the background (features, rows) at the nodes in the range `tree`. None if there are too many patterns."""
    n_rows = background.shape[1]
    order = paths.order[tree]
    leaves = order[nodes.left[order] < 0]
    n_slots = paths.n_slots[leaves]
    depth = paths.depth[tree].max()
    if n_slots.max() > MAX_SLOTS or depth > MAX_DEPTH:
        return None
    room = min(int(np.minimum(2.0**n_slots, n_rows).sum()), MAX_PATTERNS)
    players = np.zeros((len(leaves), n_slots.max()), np.int32)
    starts = np.zeros(len(leaves) + 1, np.int64)
    counts = Counts(order, leaves, n_slots, players, starts, np.empty(room, np.uint32), np.empty(room, np.int32))
    stack = np.empty((depth + 1, n_rows), np.uint32)
    lookup, distinct = _empty_lookup(n_rows)
    if not kernels.count(
        nodes, paths, background, counts, stack, lookup, distinct, np.empty((2, n_rows + kernels.MAX_SLOTS), np.int32)
    ):
        return None
    return counts._replace(patterns=counts.patterns[: starts[-1]].copy(), n_rows=counts.n_rows[: starts[-1]].copy())


def _join(trees: Sequence[Counts]) -> Counts:
    def joined(field: str) -> np.ndarray:
        return np.concatenate([getattr(tree, field) for tree in trees])

    starts = starts_of(np.concatenate([np.diff(tree.starts) for tree in trees]))
    players = np.zeros((len(starts) - 1, max(tree.players.shape[1] for tree in trees)), np.int32)
    for tree, first in zip(trees, starts_of([len(tree.leaves) for tree in trees]), strict=False):
        players[first : first + len(tree.leaves), : tree.players.shape[1]] = tree.players
    return Counts(
        joined("order"), joined("leaves"), joined("n_slots"), players, starts, joined("patterns"), joined("n_rows")
    )


def _empty_lookup(n_rows: int) -> tuple[Indices, Patterns]:
    """A hash table with room to spare for the patterns of some rows, and a list for the distinct ones."""
    return np.full(2 << n_rows.bit_length(), -1, np.int32), np.empty(n_rows, np.uint32)


def _cheapest(costs: np.ndarray, budget: int) -> Masks:
    """As many items as the budget pays for."""
    order = np.argsort(costs, kind="stable")
    is_chosen = np.zeros(len(costs), bool)
    is_chosen[order] = costs[order].cumsum() <= budget
    return is_chosen


class CountedTrees:
    """`Trees` from their counts. With `is_kept` they serve many calls, so tables pay off."""

    def __init__(self, nodes: Nodes, paths: Paths, trees: Sequence[Counts], is_kept: bool = True) -> None:
        self._nodes = nodes
        self._paths = paths
        self._counts = _join(trees)
        self._is_kept = is_kept
        order = self._counts.order
        self._inner_nodes = order[nodes.left[order] >= 0]
        self._depth = int(paths.depth[order].max())
        self._most_entries = int(np.diff(self._counts.starts).max())
        self._n_rows_explained = 0
        no_ranges = np.zeros(len(self._counts.starts), np.int64)
        self._no_tables = Tables(no_ranges, np.zeros(0, np.int32), no_ranges, np.zeros(0))

    @cached_property
    def _tables(self) -> Tables:
        counts = self._counts
        n_entries = np.diff(counts.starts)
        n_shares = n_entries * counts.n_slots
        has_table = _cheapest(n_entries**2, _MAX_CROSSINGS) & _cheapest(n_shares, _MAX_SHARES)
        lookup_bits = np.minimum(np.ceil(np.log2(2 * n_entries)).astype(np.int64), counts.n_slots)
        lookup_starts = starts_of(np.where(has_table, 1 << lookup_bits, 0))
        share_starts = starts_of(np.where(has_table, n_shares, 0))
        lookup = np.full(lookup_starts[-1], -1, np.int32)
        tables = Tables(lookup_starts, lookup, share_starts, np.zeros(share_starts[-1]))
        kernels.tabulate(counts, tables, self._entry_scratch(), _WEIGHTS)
        return tables

    @cached_property
    def _subset_counts(self) -> tuple[Integers, Indices]:
        """For each pattern of the smaller leaves, the number of background rows that fail no slot outside it."""
        sizes = 1 << self._counts.n_slots.astype(np.int64)
        has_table = _cheapest(sizes, _MAX_SUBSETS) & (self._counts.n_slots <= _MAX_SUBSET_SLOTS)
        starts = starts_of(np.where(has_table, sizes, 0))
        subset_counts = np.zeros(starts[-1], np.int32)
        kernels.sum_over_subsets(self._counts, starts, subset_counts)
        return starts, subset_counts

    @cached_property
    def _player_sets(self) -> Patterns:
        """Each entry's pattern, with a bit for each player and not for each slot."""
        player_sets = np.empty_like(self._counts.patterns)
        kernels.translate_patterns(self._counts, player_sets)
        return player_sets

    def _entry_scratch(self) -> Integers:
        return np.empty(self._most_entries + 1, np.int64)

    def _failed_patterns(self, row: Floats) -> Patterns:
        """The pattern that a row fails on the way to each node."""
        by_node = np.zeros(len(self._nodes.left), np.uint32)
        kernels.fail_one_row(self._nodes, self._paths, self._inner_nodes, row, by_node)
        return by_node

    def add_baselines(self, values: Floats, out: Floats) -> None:
        counts = self._counts
        reaching = np.flatnonzero(counts.patterns == 0)
        leaves = counts.leaves[np.searchsorted(counts.starts, reaching, side="right") - 1]
        out += counts.n_rows[reaching] @ values[leaves]

    def add_values(self, rows: Floats, values: Floats, pair_columns: Indices, out: Floats) -> None:
        self._n_rows_explained += len(rows)
        has_tables = self._is_kept and not len(pair_columns) and self._n_rows_explained > _ROWS_BEFORE_TABLES
        tables = self._tables if has_tables else self._no_tables
        n_slots = self._counts.players.shape[1]
        n_shares = n_slots * (n_slots + 1) // 2 if len(pair_columns) else n_slots
        shares = np.empty(n_shares + n_slots)
        entries = self._entry_scratch()
        if len(rows) == 1 and not len(pair_columns):
            fails = self._failed_patterns(rows[0])
            starts = np.empty(len(self._counts.leaves), np.int64)
            kernels.add_one_rows_values(
                self._counts, tables, fails, values, out[0], (starts, shares, entries), _WEIGHTS
            )
            return
        by_column = np.zeros((*out.shape[1:], len(rows)))
        stack = np.empty((self._depth + 1, len(rows)), np.uint32)
        scratch = (
            stack,
            *_empty_lookup(len(rows)),
            np.empty((n_shares + 1, len(rows))),
            shares,
            entries,
            _cross_scratch(len(rows)),
        )
        columns = np.ascontiguousarray(rows.T)
        kernels.add_values(
            self._nodes, self._paths, self._counts, tables, columns, values, pair_columns, by_column, scratch, _WEIGHTS
        )
        out += by_column.transpose(2, 0, 1)

    def add_dividends(self, row: Floats, values: Floats, out: Floats) -> None:
        fails = self._failed_patterns(row)
        amounts = np.empty(self._most_entries)
        kernels.add_dividends(self._counts, self._player_sets, fails, values, out, self._entry_scratch(), amounts)

    def add_scores(self, row: Floats, values: Floats, masks: Masks, out: Floats) -> None:
        fails = self._failed_patterns(row)
        for batch in batches(len(masks), _MASKS_AT_ONCE, "Scoring masks"):
            kept = np.ascontiguousarray(masks[batch].T)
            stack = np.zeros((self._depth + 1, kept.shape[1]), np.uint32)
            scratch = stack, np.empty((3, kept.shape[1]), np.uint32), self._entry_scratch()
            kernels.add_scores(
                self._nodes, self._paths, self._counts, self._subset_counts, fails, values, kept, out[batch], scratch
            )
