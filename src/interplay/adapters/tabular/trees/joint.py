"""Oblivious trees with splits on several players at once, as CatBoost's combinations of categories are.

The rows that reach such a leaf cannot be told player by player, so there are no patterns. But a tree has few players,
and the background falls into *cells*, whose rows none of its splits can tell apart under any mask. So each tree's game
is computed whole: every mask of its own players, on every cell.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from interplay._utils.numba import kernel
from interplay._utils.progress import batches
from interplay.adapters.tabular.trees.nodes import (
    Element,
    Forest,
    Indices,
    UnsupportedTreesError,
    starts_of,
)
from interplay.adapters.tabular.trees.paths import as_index, as_int, count_bits
from interplay.core.subsets import Floats, Integers, Masks

# The number of a cell has 16 bits, and all trees' cells together have at most this many of those numbers.
_MAX_CELLS = 1 << 16
_MAX_CELL_NUMBERS = 1 << 28
# A tree's table has 2**players entries, and a row's outcomes of all splits take at most this many bytes.
_MAX_PLAYERS = 16
_MAX_OUTCOMES = 1 << 28
_TREES_AT_ONCE = 64
_ROWS_AT_ONCE = 128


class _Outcomes(NamedTuple):
    """What the splits make of a key. Here and below, a field of starts says where each one's entries are."""

    exception_starts: Integers
    exceptions: Integers
    usual: Indices


class _Splits(NamedTuple):
    """The splits with their players and the background."""

    player_starts: Integers
    players: Indices
    term_starts: Integers
    terms: Integers  # (the split's own cells, its players): what the player adds to the key
    outcome_starts: Integers  # of (masks of its players, its cells)


class _Trees(NamedTuple):
    """Likewise for each tree."""

    player_starts: Integers
    players: Indices
    split_starts: Integers
    splits: Indices
    size_starts: Integers
    sizes: Floats  # the number of background rows in each cell
    cell_starts: Integers
    cells: NDArray[np.uint16]  # (splits, the tree's cells): the split's own cell
    table_starts: Integers
    first_leaf: Integers


def max_background_rows(forest: Forest) -> int:
    return min(_MAX_CELLS, _MAX_CELL_NUMBERS // sum(len(tree.splits) for tree in forest.joint_trees))


class JointForest:
    """The joint trees of a forest in flat arrays, and the keys of their splits."""

    def __init__(self, forest: Forest) -> None:
        self.splits = forest.joint_splits
        self.trees = forest.joint_trees
        elements = [element for split in self.splits for element in split.elements]
        self.features, tests, operands, missing_is_above = map(np.array, zip(*elements, strict=True))
        factors = np.concatenate([split.factors for split in self.splits])
        self._fields = [
            field[:, None] for field in (tests == "value", tests == "equal", operands, missing_is_above, factors)
        ]
        self.element_starts = starts_of([len(split.elements) for split in self.splits])
        self.outcomes = _Outcomes(
            *_ranges([split.exceptions for split in self.splits], np.int64),
            np.array([split.usual for split in self.splits], np.int32),
        )
        self.split_starts, self.splits_of_trees = _ranges([np.array(tree.splits) for tree in self.trees], np.int32)
        self.first_leaf = np.array([tree.first_leaf for tree in self.trees])

    def terms(self, columns: Floats, elements: slice = slice(None)) -> Integers:
        """What each of some elements adds to its split's key, for each row in `columns` (features, rows)."""
        is_value, is_equal, operands, missing_is_above, factors = (field[elements] for field in self._fields)
        values = columns[self.features[elements]]
        is_above = (values > operands) | (np.isnan(values) & missing_is_above)
        return factors * np.where(is_value, values, np.where(is_equal, values == operands, is_above)).astype(np.int64)

    def predict(self, values: Floats, rows: Floats, out: Floats) -> None:
        """Add to `out` (rows, outputs) the `values` of the leaf that each row reaches in each tree."""
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            block = slice(start, start + _ROWS_AT_ONCE)
            keys = np.add.reduceat(self.terms(rows[block].T), self.element_starts[:-1])
            trees = self.split_starts, self.splits_of_trees, self.first_leaf
            _predict(self.outcomes, trees, np.ascontiguousarray(keys), values, out[block])


def _ranges(parts: Sequence[np.ndarray], dtype: type) -> tuple[Integers, np.ndarray]:
    return starts_of([part.size for part in parts]), np.concatenate([part.ravel() for part in parts]).astype(dtype)


def _cells(keys: Integers) -> tuple[Integers, Integers]:
    """The cell of each row, and one row of each cell."""
    cell_of_row, distinct = pd.factorize(keys)
    row_of_cell = np.empty(len(distinct), np.int64)
    row_of_cell[cell_of_row] = np.arange(len(keys))
    return cell_of_row, row_of_cell


def _tree_cells(cell_of_row: list[NDArray[np.uint16]]) -> tuple[Integers, NDArray[np.uint16]]:
    """From each row's cell of each split: the size of each of the tree's cells, and its cell of each split."""
    keys = np.zeros(len(cell_of_row[0]), np.int64)
    for cells in cell_of_row:
        if keys.max() >= np.iinfo(np.int64).max // _MAX_CELLS:
            keys = _cells(keys)[0]
        keys = keys * (int(cells.max()) + 1) + cells
    own_cell_of_row, row_of_cell = _cells(keys)
    return np.bincount(own_cell_of_row), np.array([cells[row_of_cell] for cells in cell_of_row])


class JointTrees:
    """`Trees` for the joint trees of a forest. `background` is (features, rows).

    Attributes:
        players_of_trees: The players of each tree.
    """

    def __init__(self, forest: JointForest, player_of_feature: Integers, background: Floats) -> None:
        self._forest = forest
        self._any_row = background[:, 0].copy()
        players, terms, cell_of_row, places = [], [], [], []
        # Counters with other priors or borders have the same elements, and so the same cells.
        known: dict[tuple[Element, ...], tuple[NDArray[np.uint16], Integers]] = {}
        for split, start, stop in zip(forest.splits, forest.element_starts, forest.element_starts[1:], strict=False):
            if split.elements not in known:
                row_terms = forest.terms(background, slice(start, stop))
                cells, row_of_cell = _cells(row_terms.sum(0))
                known[split.elements] = cells.astype(np.uint16), row_terms[:, row_of_cell].T
            own, place = np.unique(player_of_feature[forest.features[start:stop]], return_inverse=True)
            players.append(own)
            places.append(place)
            cell_of_row.append(known[split.elements][0])
            terms.append(known[split.elements][1] @ (place[:, None] == np.arange(len(own))))
        self.players_of_trees = [np.unique(np.concatenate([players[i] for i in tree.splits])) for tree in forest.trees]
        n_outcomes = [len(each) << each.shape[1] for each in terms]
        if max(map(len, self.players_of_trees)) > _MAX_PLAYERS or sum(n_outcomes) > _MAX_OUTCOMES:
            raise UnsupportedTreesError("the trees combine too many columns")
        self._splits = _Splits(*_ranges(players, np.int32), *_ranges(terms, np.int64), starts_of(n_outcomes))
        self._term_of_element = np.concatenate([*map(np.add, places, self._splits.player_starts)])

        sizes, split_cells = zip(
            *(_tree_cells([cell_of_row[i] for i in tree.splits]) for tree in forest.trees), strict=True
        )
        self._trees = _Trees(
            *_ranges(self.players_of_trees, np.int32),
            forest.split_starts,
            forest.splits_of_trees,
            *_ranges(sizes, float),
            *_ranges(split_cells, np.uint16),
            starts_of([1 << len(own) for own in self.players_of_trees]),
            forest.first_leaf,
        )
        n_lines = [sum(1 << len(players[i]) for i in tree.splits) + 1 for tree in forest.trees]
        self._scratch_size = max(lines * len(own) for lines, own in zip(n_lines, sizes, strict=True))

    def _tables(self, row: Floats, values: Floats) -> Floats:
        """For each target, the scores of the masks of each tree's own players, one tree after another."""
        row_terms = np.zeros(len(self._splits.players), np.int64)
        np.add.at(row_terms, self._term_of_element, self._forest.terms(row[:, None])[:, 0])
        outcomes = np.empty(self._splits.outcome_starts[-1], np.uint8)
        _decide(self._splits, self._forest.outcomes, row_terms, outcomes)

        tables = np.empty((values.shape[1], self._trees.table_starts[-1]))
        scratch = np.empty(self._scratch_size, np.uint16)
        for batch in batches(len(self.players_of_trees), _TREES_AT_ONCE, "Scoring trees"):
            _fill_tables(self._splits, self._trees, batch.start, batch.stop, outcomes, values, scratch, tables)
        return tables

    def _dividends(self, row: Floats, values: Floats) -> Floats:
        tables = self._tables(row, values)
        _to_dividends(self._trees, tables)
        return tables

    def add_baselines(self, values: Floats, out: Floats) -> None:
        out += self._tables(self._any_row, values)[:, self._trees.table_starts[:-1]].sum(1)

    def add_values(self, rows: Floats, values: Floats, pair_columns: Indices, out: Floats) -> None:
        for row, sums in zip(rows, out, strict=True):
            _share_dividends(self._trees, self._dividends(row, values), pair_columns, sums)

    def add_dividends(self, row: Floats, values: Floats, out: Floats) -> None:
        _place_dividends(self._trees, self._dividends(row, values[:, None])[0], out)

    def add_scores(self, row: Floats, values: Floats, masks: Masks, out: Floats) -> None:
        _look_up(self._trees, self._tables(row, values[:, None])[0], masks, out)


@kernel
def _decide(splits: _Splits, rules: _Outcomes, row_terms: Integers, outcomes: NDArray[np.uint8]) -> None:
    """Whether each split goes right, for each mask of its players on each of its cells."""
    for split in range(len(rules.usual)):
        kept_terms = row_terms[splits.player_starts[split] : splits.player_starts[split + 1]]
        place = splits.outcome_starts[split]
        for mask in range(1 << len(kept_terms)):
            previous_key = 0
            outcome = -1
            for first in range(splits.term_starts[split], splits.term_starts[split + 1], len(kept_terms)):
                key = 0
                for player in range(len(kept_terms)):
                    key += kept_terms[player] if mask >> player & 1 else splits.terms[as_index(first + player)]
                if outcome < 0 or key != previous_key:
                    outcome = _goes_right(rules, split, key)
                    previous_key = key
                outcomes[as_index(place)] = outcome
                place += 1


@kernel
def _goes_right(rules: _Outcomes, split: int, key: int) -> int:
    """A binary search among the exceptions, whose steps have no branch."""
    low = rules.exception_starts[split]
    size = rules.exception_starts[split + 1] - low
    while size > 1:
        half = size >> 1
        low += half * (rules.exceptions[as_index(low + half)] <= key)
        size -= half
    return as_int(rules.usual[split] ^ (size > 0 and rules.exceptions[low] == key))


@kernel
def _predict(
    rules: _Outcomes, trees: tuple[Integers, Indices, Integers], keys: Integers, values: Floats, out: Floats
) -> None:
    """`keys` is (splits, rows)."""
    split_starts, splits, first_leaf = trees
    for tree in range(len(first_leaf)):
        for row in range(len(out)):
            leaf = first_leaf[tree]
            for level in range(split_starts[tree + 1] - split_starts[tree]):
                split = as_int(splits[split_starts[tree] + level])
                leaf += _goes_right(rules, split, keys[split, row]) << level
            for output in range(values.shape[1]):
                out[row, output] += values[leaf, output]


@kernel
def _fill_tables(
    splits: _Splits,
    trees: _Trees,
    start: int,
    stop: int,
    outcomes: NDArray[np.uint8],
    values: Floats,
    scratch: NDArray[np.uint16],
    out: Floats,
) -> None:
    """`scratch` gets a line for each cell's leaf, and then one for each mask of each split, with the split's bit."""
    for tree in range(start, stop):
        sizes = trees.sizes[trees.size_starts[tree] : trees.size_starts[tree + 1]]
        players = trees.players[trees.player_starts[tree] : trees.player_starts[tree + 1]]
        own_splits = trees.splits[trees.split_starts[tree] : trees.split_starts[tree + 1]]
        n_cells = len(sizes)
        line = 1
        for level in range(len(own_splits)):
            split = own_splits[level]
            cells = trees.cells[trees.cell_starts[tree] + level * n_cells :]
            n_players = splits.player_starts[split + 1] - splits.player_starts[split]
            n_split_cells = (splits.outcome_starts[split + 1] - splits.outcome_starts[split]) >> n_players
            for mask in range(1 << n_players):
                goes_right = outcomes[splits.outcome_starts[split] + mask * n_split_cells :]
                bits = scratch[line * n_cells :]
                for cell in range(n_cells):
                    bits[cell] = goes_right[cells[cell]] << level
                line += 1

        leaf_values = values[trees.first_leaf[tree] :]
        for mask in range(1 << len(players)):
            for cell in range(n_cells):
                scratch[cell] = 0
            line = 1
            for split in own_splits:
                # The players of the tree and of the split are both sorted.
                first = splits.player_starts[split]
                n_players = splits.player_starts[split + 1] - first
                split_mask = 0
                slot = 0
                for own in range(n_players):
                    while players[slot] != splits.players[first + own]:
                        slot += 1
                    split_mask |= (mask >> slot & 1) << own
                bits = scratch[(line + split_mask) * n_cells :]
                for cell in range(n_cells):
                    scratch[cell] |= bits[cell]
                line += 1 << n_players
            for target in range(len(out)):
                # Two sums do not wait for each other.
                even = 0.0
                odd = sizes[-1] * leaf_values[scratch[n_cells - 1], target] * (n_cells & 1)
                for pair in range(n_cells >> 1):
                    even += sizes[as_index(2 * pair)] * leaf_values[scratch[as_index(2 * pair)], target]
                    odd += sizes[as_index(2 * pair + 1)] * leaf_values[scratch[as_index(2 * pair + 1)], target]
                out[target, trees.table_starts[tree] + mask] = even + odd


@kernel
def _to_dividends(trees: _Trees, tables: Floats) -> None:
    """The Möbius transform of each table, in place."""
    for target in range(len(tables)):
        for tree in range(len(trees.first_leaf)):
            table = tables[target, trees.table_starts[tree] : trees.table_starts[tree + 1]]
            for slot in range(trees.player_starts[tree + 1] - trees.player_starts[tree]):
                for mask in range(len(table)):
                    if mask >> slot & 1:
                        table[mask] -= table[mask ^ 1 << slot]


@kernel
def _share_dividends(trees: _Trees, dividends: Floats, pair_columns: Indices, out: Floats) -> None:
    """A set of s players gives 1 / s of its dividend to each of them, and 1 / (s − 1) to each pair."""
    for target in range(len(dividends)):
        for tree in range(len(trees.first_leaf)):
            players = trees.players[trees.player_starts[tree] :]
            for mask in range(1, trees.table_starts[tree + 1] - trees.table_starts[tree]):
                dividend = dividends[target, trees.table_starts[tree] + mask]
                size = count_bits(mask)
                remaining = mask
                while remaining:
                    player = players[trailing_zeros(remaining)]
                    remaining &= remaining - 1
                    out[target, player] += dividend / size
                    partners = remaining if len(pair_columns) else 0
                    while partners:
                        out[target, pair_columns[player, players[trailing_zeros(partners)]]] += dividend / (size - 1)
                        partners &= partners - 1


@kernel
def _place_dividends(trees: _Trees, dividends: Floats, out: Floats) -> None:
    for tree in range(len(trees.first_leaf)):
        players = trees.players[trees.player_starts[tree] : trees.player_starts[tree + 1]]
        for mask in range(1 << len(players)):
            player_set = 0
            for slot in range(len(players)):
                player_set |= (mask >> slot & 1) << players[slot]
            out[player_set] += dividends[trees.table_starts[tree] + mask]


@kernel
def _look_up(trees: _Trees, tables: Floats, masks: Masks, out: Floats) -> None:
    for tree in range(len(trees.first_leaf)):
        players = trees.players[trees.player_starts[tree] : trees.player_starts[tree + 1]]
        for mask in range(len(masks)):
            own_mask = 0
            for slot in range(len(players)):
                own_mask |= masks[mask, players[slot]] << slot
            out[mask] += tables[trees.table_starts[tree] + own_mask]
