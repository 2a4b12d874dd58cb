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
    JointSplit,
    UnsupportedTreesError,
    starts_of,
)
from interplay.adapters.tabular.trees.paths import count_bits
from interplay.core.subsets import Floats, Integers, Masks

# The number of a cell has 16 bits, and all trees' cells together have at most this many of those numbers.
_MAX_CELLS = 1 << 16
_MAX_CELL_NUMBERS = 1 << 28
# A tree's table has 2**players entries, and a row's outcomes of all splits take at most this many bytes.
_MAX_PLAYERS = 16
_MAX_OUTCOMES = 1 << 28
_TREES_AT_ONCE = 64


class _Splits(NamedTuple):
    """Each pair of fields holds where the entries of each split start, and the entries."""

    player_starts: Integers
    players: Indices
    term_starts: Integers
    terms: Integers  # (the split's own cells, its players): what the player adds to the key
    exception_starts: Integers
    exceptions: Integers
    outcome_starts: Integers  # of (masks of its players, its cells)
    usual: Indices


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


def _element_values(element: Element, values: Floats) -> Integers:
    if element.test == "value":
        return values.astype(np.int64)
    if element.test == "equal":
        return (values == element.operand).astype(np.int64)
    return (~(values <= element.operand) if element.missing_is_above else values > element.operand).astype(np.int64)


def _keys(split: JointSplit, columns: Floats) -> Integers:
    """The key of each row in `columns` (features, rows)."""
    return split.factors @ np.array([_element_values(each, columns[each.feature]) for each in split.elements])


def predict_joint(forest: Forest, rows: Floats) -> Floats:
    """What the joint trees add to the outputs. This is the plain way, to check against the model."""
    outcomes = [np.isin(_keys(split, rows.T), split.exceptions) ^ split.usual for split in forest.joint_splits]
    sums = np.zeros((len(rows), forest.values.shape[1]))
    for tree in forest.joint_trees:
        sums += forest.values[tree.first_leaf + sum(outcomes[split] << bit for bit, split in enumerate(tree.splits))]
    return sums


def _ranges(parts: Sequence[np.ndarray], dtype: type) -> tuple[Integers, np.ndarray]:
    return starts_of([part.size for part in parts]), np.concatenate([part.ravel() for part in parts]).astype(dtype)


def _cells(keys: Integers) -> tuple[Integers, Integers]:
    """The cell of each row, and one row of each cell."""
    cell_of_row, distinct = pd.factorize(keys)
    row_of_cell = np.empty(len(distinct), np.int64)
    row_of_cell[cell_of_row] = np.arange(len(keys))
    return cell_of_row, row_of_cell


class JointTrees:
    """`Trees` for the joint trees of a forest. `background` is (features, rows).

    Attributes:
        players_of_trees: The players of each tree.
    """

    def __init__(self, forest: Forest, player_of_feature: Integers, background: Floats) -> None:
        self._any_row = background[:, 0].copy()
        players, terms, cell_of_row, places = [], [], [], []
        # Counters with other priors or borders have the same elements, and so the same cells.
        known_cells: dict[tuple[Element, ...], tuple[NDArray[np.uint16], Integers]] = {}
        for split in forest.joint_splits:
            if split.elements not in known_cells:
                cells, row_of_cell = _cells(_keys(split, background))
                values = [_element_values(each, background[each.feature, row_of_cell]) for each in split.elements]
                known_cells[split.elements] = cells.astype(np.uint16), np.transpose(values)
            own, place = np.unique(player_of_feature[[each.feature for each in split.elements]], return_inverse=True)
            players.append(own)
            places.append(place)
            cell_of_row.append(known_cells[split.elements][0])
            terms.append((known_cells[split.elements][1] * split.factors) @ (place[:, None] == np.arange(len(own))))
        self.players_of_trees = [
            np.unique(np.concatenate([players[split] for split in tree.splits])) for tree in forest.joint_trees
        ]
        n_outcomes = [len(each) << each.shape[1] for each in terms]
        if max(map(len, self.players_of_trees)) > _MAX_PLAYERS or sum(n_outcomes) > _MAX_OUTCOMES:
            raise UnsupportedTreesError("the trees combine too many columns")
        self._splits = _Splits(
            *_ranges(players, np.int32),
            *_ranges(terms, np.int64),
            *_ranges([split.exceptions for split in forest.joint_splits], np.int64),
            starts_of(n_outcomes),
            np.array([split.usual for split in forest.joint_splits], np.int32),
        )

        # All elements of all splits, to find a row's terms at once.
        elements = [element for split in forest.joint_splits for element in split.elements]
        self._elements = pd.DataFrame(elements).to_records(index=False)
        self._is_value, self._is_equal = self._elements.test == "value", self._elements.test == "equal"
        self._factors = np.concatenate([split.factors for split in forest.joint_splits])
        self._term_of_element = np.concatenate([*map(np.add, places, self._splits.player_starts)])

        sizes, split_cells = [], []
        for tree in forest.joint_trees:
            keys = np.zeros(background.shape[1], np.int64)
            for split in tree.splits:
                if keys.max() >= np.iinfo(np.int64).max // _MAX_CELLS:
                    keys = _cells(keys)[0]
                keys = keys * len(terms[split]) + cell_of_row[split]
            cells, row_of_cell = _cells(keys)
            sizes.append(np.bincount(cells))
            split_cells.append(np.array([cell_of_row[split][row_of_cell] for split in tree.splits]))
        self._trees = _Trees(
            *_ranges(self.players_of_trees, np.int32),
            *_ranges([np.array(tree.splits) for tree in forest.joint_trees], np.int32),
            *_ranges(sizes, float),
            *_ranges(split_cells, np.uint16),
            starts_of([1 << len(own) for own in self.players_of_trees]),
            np.array([tree.first_leaf for tree in forest.joint_trees]),
        )
        n_lines = [sum(1 << len(players[split]) for split in tree.splits) + 1 for tree in forest.joint_trees]
        self._scratch_size = max(lines * len(own) for lines, own in zip(n_lines, sizes, strict=True))

    def _tables(self, row: Floats, values: Floats) -> Floats:
        """For each target, the scores of the masks of each tree's own players, one tree after another."""
        features = row[self._elements.feature]
        operands = self._elements.operand
        is_above = (features > operands) | (np.isnan(features) & self._elements.missing_is_above)
        numbers = np.where(self._is_value, features, np.where(self._is_equal, features == operands, is_above))
        row_terms = np.zeros(len(self._splits.players), np.int64)
        np.add.at(row_terms, self._term_of_element, self._factors * numbers.astype(np.int64))
        outcomes = np.empty(self._splits.outcome_starts[-1], np.uint8)
        _decide(self._splits, row_terms, outcomes)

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
def _decide(splits: _Splits, row_terms: Integers, outcomes: NDArray[np.uint8]) -> None:
    """Whether each split goes right, for each mask of its players on each of its cells."""
    for split in range(len(splits.usual)):
        kept_terms = row_terms[splits.player_starts[split] : splits.player_starts[split + 1]]
        exceptions = splits.exceptions[splits.exception_starts[split] : splits.exception_starts[split + 1]]
        place = splits.outcome_starts[split]
        for mask in range(1 << len(kept_terms)):
            previous_key = 0
            outcome = -1
            for first in range(splits.term_starts[split], splits.term_starts[split + 1], len(kept_terms)):
                key = 0
                for player in range(len(kept_terms)):
                    key += kept_terms[player] if mask >> player & 1 else splits.terms[np.uint64(first + player)]
                if outcome < 0 or key != previous_key:
                    outcome = splits.usual[split] ^ _contains(exceptions, key)
                    previous_key = key
                outcomes[np.uint64(place)] = outcome
                place += 1


@kernel
def _contains(keys: Integers, key: int) -> bool:
    """A binary search whose steps have no branch."""
    low = 0
    size = len(keys)
    while size > 1:
        half = size >> 1
        low += half * (keys[np.uint64(low + half)] <= key)
        size -= half
    return size > 0 and keys[low] == key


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
                    even += sizes[np.uint64(2 * pair)] * leaf_values[scratch[np.uint64(2 * pair)], target]
                    odd += sizes[np.uint64(2 * pair + 1)] * leaf_values[scratch[np.uint64(2 * pair + 1)], target]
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
