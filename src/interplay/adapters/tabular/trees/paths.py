"""What the algorithms on the leaves share: the paths through the trees, and the games that a leaf comes to.

A masked row takes its kept players from the explained row and its removed players from a background row. Whether it
reaches a leaf depends only on the few players that the path to the leaf tests:

- Those players get the *slots* 0, 1, … in order of appearance. A *pattern* is a set of slots, stored as bits.
- A row *fails* a slot if its values for that player would make it leave the path.
- Let F be the pattern that the explained row fails, and B the pattern that the background row fails. The masked row
  reaches the leaf exactly when the mask keeps all of B and removes all of F.

So the game is a weighted sum of the simple games "B kept and F removed", with B and F disjoint. Their dividends,
Shapley values and interaction indices have closed forms.

Kernels cannot allocate, so their callers pass the outputs and the scratch arrays.
"""

from typing import NamedTuple, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from interplay._utils.numba import kernel
from interplay.adapters.tabular.trees.nodes import Indices, Nodes
from interplay.core.subsets import Floats, Masks

# Casts for kernels. An unsigned index spares Numba's check for a negative one, and signed 64 bits keep sums of
# integers from turning into floats.
as_index = cast(type[int], np.uint64)
as_int = cast(type[int], np.int64)

# In place of the columns of the pairs, where no pairs are wanted.
NO_PAIRS: Indices = np.zeros((0, 0), np.int32)


class Trees(Protocol):
    """Some of a model's trees with the background. Each method adds their part, summed over the background, to `out`.

    `values` holds what each node adds to the score, or to each of some targets, and `row` holds features.
    """

    def add_baselines(self, values: Floats, out: Floats) -> None:
        """The score of the empty mask, for each target."""

    def add_values(self, rows: Floats, values: Floats, pair_columns: Indices, out: Floats) -> None:
        """`out` is (rows, targets, columns): the Shapley values, and the index of (i, j) at `pair_columns[i, j]`."""

    def add_dividends(self, row: Floats, values: Floats, out: Floats) -> None:
        """The Harsanyi dividends of all sets of players."""

    def add_scores(self, row: Floats, values: Floats, masks: Masks, out: Floats) -> None:
        """The score of each mask."""


class Paths(NamedTuple):
    """The paths from the roots to the leaves. All fields but the first have an entry for each node."""

    order: Indices  # all nodes, depth first and left first, so each tree's nodes keep their range
    depth: Indices
    n_slots: Indices  # of the path to the node
    slot: Indices  # of the player that an inner node tests
    player: Indices  # that an inner node tests


def trace_paths(nodes: Nodes, player_of_feature: NDArray[np.integer], n_players: int) -> Paths:
    player = player_of_feature.astype(np.int32)[np.where(nodes.left >= 0, nodes.feature, 0)]
    order, depth, n_slots, slot = np.zeros((4, len(player)), np.int32)
    paths = Paths(order, depth, n_slots, slot, player)
    _trace(nodes, paths, np.empty(len(player), np.int32), np.zeros(n_players, np.int32), np.zeros(n_players, np.int32))
    return paths


def cube_weights(max_players: int) -> Floats:
    """Entry [b + 2, f + 2] is b! f! / (b + f + 1)!, or 0 if b or f is negative.

    In the game "B kept and F removed", take a player or a pair in B ∪ F, and let b and f count the other players of B
    and F. This is the size of its Shapley value or interaction index. Each of its players in F turns the sign.
    """
    b, f = np.indices((max_players + 1, max_players + 1))
    factors = np.maximum(f, 1) / (b + f + 1)
    return np.pad(factors.cumprod(axis=1), (2, 0))


@kernel
def count_bits(pattern: int) -> int:
    """The size of a set. The compiler makes one instruction of this."""
    size = 0
    while pattern:
        pattern &= pattern - 1
        size += 1
    return size


@kernel
def goes_left(nodes: Nodes, node: int, value: float) -> bool:
    """Whether a feature value takes the left branch of an inner node."""
    if nodes.category_start[node] < 0:  # The split is numerical. This form has no branch.
        return bool((value <= nodes.threshold[node]) | (nodes.missing_left[node] & (value != value)))
    if value != value:  # NaN is a missing value.
        return bool(nodes.missing_left[node])
    # Entry 0 is for any category that the split does not list.
    entry = int(value) + 1 if 0 <= value < nodes.category_count[node] - 1 else 0
    return bool(nodes.sides[nodes.category_start[node] + entry])


@kernel
def _trace(nodes: Nodes, paths: Paths, stack: Indices, slot_of_player: Indices, player_in_slot: Indices) -> None:
    """Fill in `paths`, which starts as zeros but for `player`."""
    n_visited = 0
    for root in nodes.roots:
        stack[0] = root
        n_waiting = 1
        while n_waiting:
            n_waiting -= 1
            node = stack[n_waiting]
            paths.order[n_visited] = node
            n_visited += 1
            if nodes.left[node] < 0:
                continue

            # Use the slot that the node's player already has on this path, or else the first free one.
            player = paths.player[node]
            n_slots = paths.n_slots[node]
            if slot_of_player[player] >= n_slots or player_in_slot[slot_of_player[player]] != player:
                slot_of_player[player] = n_slots
                player_in_slot[n_slots] = player
                n_slots += 1
            paths.slot[node] = slot_of_player[player]

            for child in nodes.right[node], nodes.left[node]:
                paths.depth[child] = paths.depth[node] + 1
                paths.n_slots[child] = n_slots
                stack[n_waiting] = child
                n_waiting += 1


@kernel
def mark_pairs(nodes: Nodes, paths: Paths, player_in_slot: Indices, out: Masks) -> None:
    """Set `out[i, j]` for players that share a path, in one order or both."""
    for node in paths.order:
        if nodes.left[node] >= 0 and paths.slot[node] == paths.n_slots[node]:
            player_in_slot[paths.slot[node]] = paths.player[node]
            for slot in range(paths.slot[node]):
                out[paths.player[node], player_in_slot[slot]] = True


@kernel
def predict(nodes: Nodes, values: Floats, rows: Floats, out: Floats) -> None:
    """Add to `out` (rows, outputs) the `values` (nodes, outputs) of the leaf that each row reaches in each tree."""
    for root in nodes.roots:
        for row in range(len(rows)):
            node = root
            while nodes.left[node] >= 0:
                value = rows[row, nodes.feature[node]]
                node = nodes.left[node] if goes_left(nodes, node, value) else nodes.right[node]
            for output in range(values.shape[1]):
                out[row, output] += values[node, output]
