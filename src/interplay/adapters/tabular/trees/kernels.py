"""The compiled loops that give exact scores and Shapley values of a tree ensemble, leaf by leaf.

A masked row takes its kept players from the explained row and its removed players from a background row. Whether it
reaches a leaf depends only on the few players that the path to the leaf tests:

- Those players get the *slots* 0, 1, … in order of appearance. A *pattern* is a set of slots, stored as bits.
- A row *fails* a slot if its values for that player would make it leave the path.
- Let F be the pattern that the explained row fails, and B the pattern that the background row fails. The masked row
  reaches the leaf exactly when the mask keeps all of B and removes all of F.

So the background matters only through how many of its rows fail each pattern at each leaf. The game is a weighted sum
of the simple games "B kept and F removed", whose dividends and Shapley values have closed forms.

Kernels cannot allocate, so their callers pass the outputs and the scratch arrays. Indices are cast to `np.uint64` in
inner loops to spare Numba's check for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from interplay._utils.numba import kernel
from interplay.adapters.tabular.trees.reading import Nodes
from interplay.core.subsets import Floats, Integers, Masks

Counts = NDArray[np.int32]  # numbers of background rows, for every pattern of every leaf; see `Paths.starts`
Patterns = NDArray[np.uint16]


class Paths(NamedTuple):
    """The paths from the roots to the leaves."""

    order: Integers  # all nodes, depth first and left first
    # By node:
    depth: Integers
    slot: Integers  # of the player that an inner node tests
    player: Integers  # that an inner node tests
    # By leaf, in depth-first order:
    leaves: Integers  # its node
    players: Integers  # (leaves, slots): the player in each slot, or −1
    starts: Integers  # where its 2**slots entries start in `Counts`; a last entry marks the end


@kernel
def goes_left(nodes: Nodes, node: int, value: float) -> bool:
    """Whether a feature value takes the left branch of an inner node."""
    if value != value:  # NaN is a missing value.
        return bool(nodes.missing_left[node])
    if nodes.category_start[node] < 0:  # The split is numerical.
        return bool(value <= nodes.threshold[node])
    # Entry 0 is for any category that the split does not list.
    entry = int(value) + 1 if 0 <= value < nodes.category_count[node] - 1 else 0
    return bool(nodes.sides[nodes.category_start[node] + entry])


@kernel
def trace_paths(
    nodes: Nodes,
    player: Integers,
    order: Integers,
    depth: Integers,
    slot: Integers,
    players_above: NDArray[np.int16],
    stack: Integers,
) -> None:
    """Fill in `order`, `depth` and `slot` of `Paths`, which start as zeros.

    `players_above` (nodes, slots) starts as −1, and gets the player in each slot of the path to each node. If a path
    has more players than there are slots, the last slot is overwritten, so a full row may lack some.
    """
    n_slots = players_above.shape[1]
    n_visited = 0
    for root in nodes.roots:
        stack[0] = root
        n_waiting = 1
        while n_waiting:
            n_waiting -= 1
            node = stack[n_waiting]
            order[n_visited] = node
            n_visited += 1
            if nodes.left[node] < 0:
                continue

            # Use the slot that the node's player already has on this path, or else the first free one.
            while slot[node] < n_slots - 1:
                occupant = players_above[node, slot[node]]
                if occupant < 0 or occupant == player[node]:
                    break
                slot[node] += 1

            for child in nodes.right[node], nodes.left[node]:
                for i in range(n_slots):
                    players_above[child, i] = player[node] if i == slot[node] else players_above[node, i]
                depth[child] = depth[node] + 1
                stack[n_waiting] = child
                n_waiting += 1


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


@kernel
def count_patterns(nodes: Nodes, paths: Paths, columns: Floats, counts: Counts, stack: Patterns) -> None:
    """At every leaf, add each background row in `columns` (features, rows) to the count of the pattern that it fails.

    `stack` has an entry for each node that waits to be visited: the pattern that every row fails on the way there.
    """
    n_rows = columns.shape[1]
    leaf = 0
    top = 0
    for node in paths.order:
        if paths.depth[node] == 0:
            top = 0
            for row in range(n_rows):
                stack[0, row] = 0
        patterns = stack[top]
        if nodes.left[node] < 0:
            start = paths.starts[leaf]
            for row in range(n_rows):
                counts[np.uint64(start + patterns[row])] += 1
            leaf += 1
            top -= 1
            continue

        # The right child takes over this node's entry, and the left child goes on top of it.
        top += 1
        left_patterns = stack[top]
        values = columns[nodes.feature[node]]
        bit = np.uint16(1 << paths.slot[node])
        # A row that goes left fails this slot for the right child, and the other way round. Multiplying the bit by a
        # boolean avoids a branch.
        if nodes.category_start[node] < 0:
            # This is `goes_left` for a numerical split, in a form that the compiler can vectorise.
            cut = nodes.threshold[node]
            missing_left = nodes.missing_left[node]
            for row in range(n_rows):
                is_left = (values[row] <= cut) | (missing_left & (values[row] != values[row]))
                fails_right = bit * is_left
                pattern = patterns[row]
                left_patterns[row] = pattern | (bit ^ fails_right)
                patterns[row] = pattern | fails_right
        else:
            for row in range(n_rows):
                fails_right = bit * goes_left(nodes, node, values[row])
                pattern = patterns[row]
                left_patterns[row] = pattern | (bit ^ fails_right)
                patterns[row] = pattern | fails_right


@kernel
def failed_patterns(nodes: Nodes, paths: Paths, row: Floats, out: Integers) -> None:
    """Set `out`, which starts as zeros, to the pattern that `row` fails on the way to each node."""
    for node in paths.order:
        if nodes.left[node] >= 0:
            bit = 1 << paths.slot[node]
            # Multiplying by a boolean avoids a branch.
            fails_right = bit * goes_left(nodes, node, row[nodes.feature[node]])
            pattern = out[node]
            out[nodes.left[node]] = pattern | (bit ^ fails_right)
            out[nodes.right[node]] = pattern | fails_right


@kernel
def dividends(
    paths: Paths, counts: Counts, values: Floats, fails: Integers, out: Floats, codes: Integers, signs: Integers
) -> None:
    """Add the Harsanyi dividends of all sets of players to the table `out`. `codes` and `signs` are scratch arrays.

    The game "B kept and F removed" has the dividend (−1)^|R| on B ∪ R for each R ⊆ F, and no others.
    """
    for leaf in range(len(values)):
        start = paths.starts[leaf]
        failed = fails[leaf]
        if values[leaf] == 0:
            continue

        # List each pattern's table index and sign. Every slot doubles the lists.
        codes[0] = 0
        signs[0] = 1
        n_patterns = 1
        slot = 0
        while n_patterns < paths.starts[leaf + 1] - start:
            player_bit = 1 << paths.players[leaf, slot]
            sign = -1 if failed & n_patterns else 1  # n_patterns is 2**slot, the slot's bit.
            for pattern in range(n_patterns):
                codes[n_patterns + pattern] = codes[pattern] | player_bit
                signs[n_patterns + pattern] = sign * signs[pattern]
            n_patterns *= 2
            slot += 1

        for pattern in range(n_patterns):
            n_rows = counts[np.uint64(start + (pattern & ~failed))]
            out[np.uint64(codes[pattern])] += values[leaf] * (signs[pattern] * n_rows)


@kernel
def sum_over_subsets(paths: Paths, counts: Counts) -> None:
    """In place, turn the count of each pattern into the count of the rows whose pattern is a subset of it."""
    for leaf in range(len(paths.leaves)):
        start = paths.starts[leaf]
        n_patterns = paths.starts[leaf + 1] - start
        bit = 1
        while bit < n_patterns:
            for pattern in range(n_patterns):
                if pattern & bit:
                    counts[start + pattern] += counts[start + pattern - bit]
            bit *= 2


@kernel
def scores(
    nodes: Nodes,
    paths: Paths,
    subset_counts: Counts,
    values: Floats,
    fails: Integers,
    kept: Masks,
    out: Floats,
    stack: Patterns,
) -> None:
    """Add to `out` the score of each mask in `kept` (players, masks), summed over the background.

    Row d of `stack` holds, for every mask, the slots that it keeps on the current path down to depth d. Both inner
    loops multiply by a boolean to avoid a branch.
    """
    leaf = 0
    for node in paths.order:
        kept_slots = stack[paths.depth[node]]
        if nodes.left[node] >= 0:
            child_kept_slots = stack[paths.depth[node] + 1]
            keeps_player = kept[paths.player[node]]
            bit = np.uint16(1 << paths.slot[node])
            for mask in range(len(out)):
                child_kept_slots[mask] = kept_slots[mask] | bit * keeps_player[mask]
            continue

        start = paths.starts[leaf]
        failed = fails[leaf]
        value = values[leaf]
        if value != 0:
            for mask in range(len(out)):
                n_rows = subset_counts[np.uint64(start + kept_slots[mask])]
                removes_failed = kept_slots[mask] & failed == 0
                out[mask] += value * (n_rows * removes_failed)
        leaf += 1


# The last two kernels use three bit tricks. `popcount[x]` is the number of slots in the pattern x.
#   popcount[(x − 1) & ~x] is the lowest slot in x.
#   x & (x − 1) is x without its lowest slot.
#   (x − 1) & free is the next smaller subset of `free`, and (x − free) & free the next larger one.


@kernel
def shapley(
    paths: Paths, counts: Counts, values: Floats, fails: Integers, popcount: Integers, weights: Floats, out: Floats
) -> None:
    """Add each player's Shapley value to `out`, and the score of the empty mask to its last entry.

    In the game "B kept and F removed", each player of B gains `weights[|B|, |F|]`. By efficiency, the players of F
    share a loss of all those gains plus the score of the empty mask.
    """
    for leaf in range(len(values)):
        start = paths.starts[leaf]
        failed = fails[leaf]
        value = values[leaf]
        # A background row that fails a slot of F never reaches the leaf, so B is a subset of the other slots.
        free = (paths.starts[leaf + 1] - start - 1) & ~failed
        empty_score = value * counts[start]
        out[-1] += empty_score

        loss = empty_score
        pattern = free
        while pattern and value:
            gain = value * counts[start + pattern] * weights[popcount[pattern], popcount[failed]]
            loss += gain * popcount[pattern]
            remaining = pattern if gain else 0
            while remaining:
                slot = popcount[(remaining - 1) & ~remaining]
                out[paths.players[leaf, slot]] += gain
                remaining &= remaining - 1
            pattern = (pattern - 1) & free

        remaining = failed
        while remaining:
            slot = popcount[(remaining - 1) & ~remaining]
            out[paths.players[leaf, slot]] -= loss / popcount[failed]
            remaining &= remaining - 1


@kernel
def pairs(
    paths: Paths, counts: Counts, values: Floats, fails: Integers, popcount: Integers, weights: Floats, out: Floats
) -> None:
    """Add the Shapley interaction index of each pair (i, j) to `out`, divided between out[i, j] and out[j, i].

    `weights[|B|, |F|, k]` is the index, in the game "B kept and F removed", of a pair with k of its players in F.
    """
    for leaf in range(len(values)):
        start = paths.starts[leaf]
        failed = fails[leaf]
        free = (paths.starts[leaf + 1] - start - 1) & ~failed
        n_patterns = 1 << popcount[free] if values[leaf] else 0
        pattern = 0
        for _ in range(n_patterns):
            total_value = values[leaf] * counts[start + pattern]
            remaining = pattern | failed if total_value else 0
            while remaining:
                first = popcount[(remaining - 1) & ~remaining]
                remaining &= remaining - 1
                partners = remaining
                while partners:
                    second = popcount[(partners - 1) & ~partners]
                    n_failed = (failed >> first & 1) + (failed >> second & 1)
                    weight = weights[popcount[pattern], popcount[failed], n_failed]
                    out[paths.players[leaf, first], paths.players[leaf, second]] += total_value * weight
                    partners &= partners - 1
            pattern = (pattern - free) & free
