"""Loops over leaves.

The players that a leaf's path tests get slots 0, 1, … in order of appearance, and a *pattern* is a set of slots as
bits. A row *fails* the slots in which it would leave the path. A leaf is reached under a mask exactly when the mask
removes every slot that the row fails, and keeps every slot that the background row fails.
"""

from typing import Any, NamedTuple

import numpy as np

from interplay._utils.numba import kernel
from interplay.core.subsets import Floats, Integers


class Paths(NamedTuple):
    """The nodes in depth-first order."""

    order: Integers
    depth: Integers
    slot: Integers  # of the player that an inner node tests
    player: Integers
    # By leaf, in the same order:
    leaves: Integers
    players: Integers  # (leaves, slots)
    starts: Integers  # of its 2**slots entries in a table of patterns


@kernel
def goes_left(nodes: Any, node: int, value: float) -> bool:
    if value != value:
        return bool(nodes.missing_left[node])
    if nodes.sides_start[node] < 0:
        return bool(value <= nodes.cut[node])
    entry = int(value) + 1 if 0 <= value < nodes.sides_count[node] - 1 else 0
    return bool(nodes.sides[nodes.sides_start[node] + entry])


@kernel
def walk(
    nodes: Any, player: Integers, order: Integers, depth: Integers, slot: Integers, players: Integers, stack: Integers
) -> None:
    """Fill in `Paths`. Each node's row of `players` lists those tested above it. A full row may lack some."""
    done, width = 0, players.shape[1]
    for root in nodes.roots:
        stack[0], waiting = root, 1
        while waiting:
            waiting -= 1
            node = order[done] = stack[waiting]
            done += 1
            if nodes.left[node] < 0:
                continue
            while (
                slot[node] < width - 1 and players[node, slot[node]] >= 0 and players[node, slot[node]] != player[node]
            ):
                slot[node] += 1
            for child in nodes.right[node], nodes.left[node]:
                for place in range(width):
                    players[child, place] = player[node] if place == slot[node] else players[node, place]
                depth[child], stack[waiting] = depth[node] + 1, child
                waiting += 1


@kernel
def predict(nodes: Any, values: Floats, rows: Floats, out: Floats) -> None:
    for root in nodes.roots:
        for row in range(len(rows)):
            node = root
            while nodes.left[node] >= 0:
                node = nodes.left[node] if goes_left(nodes, node, rows[row, nodes.feature[node]]) else nodes.right[node]
            for output in range(values.shape[1]):
                out[row, output] += values[node, output]


@kernel
def count(nodes: Any, paths: Any, columns: Floats, counts: np.ndarray, stack: np.ndarray) -> None:
    """Add each row of `columns` (features, rows) to the count of the pattern that it fails, at every leaf."""
    leaf, waiting, size = 0, 0, columns.shape[1]
    for node in paths.order:
        if paths.depth[node] == 0:
            waiting = 0
            for row in range(size):
                stack[0, row] = 0
        here = stack[waiting]
        if nodes.left[node] < 0:
            start = paths.starts[leaf]
            for row in range(size):
                counts[np.uint64(start + here[row])] += 1
            leaf, waiting = leaf + 1, waiting - 1
            continue
        waiting += 1  # the right child takes this node's place, below the left one
        left, values, bit = stack[waiting], columns[nodes.feature[node]], np.uint16(1 << paths.slot[node])
        if nodes.sides_start[node] < 0:
            cut, missing_left = nodes.cut[node], nodes.missing_left[node]
            for row in range(size):
                fits = bit * ((values[row] <= cut) | (missing_left & (values[row] != values[row])))
                left[row], here[row] = here[row] | (bit ^ fits), here[row] | fits
        else:
            for row in range(size):
                fits = bit * goes_left(nodes, node, values[row])
                left[row], here[row] = here[row] | (bit ^ fits), here[row] | fits


@kernel
def failures(nodes: Any, paths: Any, row: Floats, fails: Integers) -> None:
    """For each node, the pattern that `row` fails on the way to it."""
    for node in paths.order:
        if nodes.left[node] >= 0:
            bit = 1 << paths.slot[node]
            fits = bit * goes_left(nodes, node, row[nodes.feature[node]])
            fails[nodes.left[node]], fails[nodes.right[node]] = fails[node] | (bit ^ fits), fails[node] | fits


@kernel
def dividends(paths: Any, counts: np.ndarray, values: Floats, fails: Integers, out: Floats, codes: Integers) -> None:
    """The Harsanyi dividends of all sets. "B kept and F removed" is the alternating sum of AND over B ∪ (R ⊆ F)."""
    for leaf in range(len(values)):
        start, failed, size, slot = paths.starts[leaf], fails[leaf], 1, 0
        if values[leaf] == 0:
            continue
        codes[0, 0], codes[1, 0] = 0, 1
        while size < paths.starts[leaf + 1] - start:
            bit, sign = 1 << paths.players[leaf, slot], -1 if failed & size else 1
            for pattern in range(size):
                codes[0, size + pattern], codes[1, size + pattern] = codes[0, pattern] | bit, sign * codes[1, pattern]
            size, slot = 2 * size, slot + 1
        for pattern in range(size):
            out[np.uint64(codes[0, pattern])] += values[leaf] * (
                codes[1, pattern] * counts[np.uint64(start + (pattern & ~failed))]
            )


@kernel
def accumulate(paths: Any, counts: np.ndarray) -> None:
    """Turn counts of patterns into counts of the rows whose pattern lies within each."""
    for leaf in range(len(paths.leaves)):
        start, bit = paths.starts[leaf], 1
        while bit < paths.starts[leaf + 1] - start:
            for pattern in range(paths.starts[leaf + 1] - start):
                if pattern & bit:
                    counts[start + pattern] += counts[start + pattern - bit]
            bit *= 2


@kernel
def scores(
    nodes: Any,
    paths: Any,
    within: np.ndarray,
    values: Floats,
    fails: Integers,
    kept: np.ndarray,
    out: Floats,
    stack: np.ndarray,
) -> None:
    """The scores of the masks in `kept` (players, masks). Row d of `stack` holds the slots kept down to depth d."""
    leaf = 0
    for node in paths.order:
        here = stack[paths.depth[node]]
        if nodes.left[node] >= 0:
            below, keeps, bit = stack[paths.depth[node] + 1], kept[paths.player[node]], np.uint16(1 << paths.slot[node])
            for mask in range(len(out)):
                below[mask] = here[mask] | bit * keeps[mask]
            continue
        start, failed, value = paths.starts[leaf], fails[leaf], values[leaf]
        for mask in range(len(out) if value else 0):
            out[mask] += value * (within[np.uint64(start + here[mask])] * (here[mask] & failed == 0))
        leaf += 1


@kernel
def shapley(
    paths: Any, counts: np.ndarray, values: Floats, fails: Integers, sizes: Integers, shares: Floats, out: Floats
) -> None:
    """Under "B kept and F removed", each player of B gains `shares[|B|, |F|]`, and those of F lose as much in all.

    The last entry of `out` gets the score of the empty mask.
    """
    for leaf in range(len(values)):
        start, failed, value = paths.starts[leaf], fails[leaf], values[leaf]
        pattern = free = (paths.starts[leaf + 1] - start - 1) & ~failed
        lost = alone = value * counts[start]
        out[-1] += alone
        while pattern and value:
            gain = value * counts[start + pattern] * shares[sizes[pattern], sizes[failed]]
            lost += gain * sizes[pattern]
            rest = pattern if gain else 0
            while rest:
                out[paths.players[leaf, sizes[(rest - 1) & ~rest]]] += gain
                rest &= rest - 1
            pattern = (pattern - 1) & free
        rest = failed
        while rest:
            out[paths.players[leaf, sizes[(rest - 1) & ~rest]]] -= lost / sizes[failed]
            rest &= rest - 1


@kernel
def pairs(
    paths: Any, counts: np.ndarray, values: Floats, fails: Integers, sizes: Integers, shares: Floats, out: Floats
) -> None:
    """The Shapley interaction index of each pair, in one or the other of its two entries of `out`.

    `shares[|B|, |F|, j]` is what "B kept and F removed" gives a pair with j of its players in F.
    """
    for leaf in range(len(values)):
        start, failed = paths.starts[leaf], fails[leaf]
        free, pattern = (paths.starts[leaf + 1] - start - 1) & ~failed, 0
        for _ in range(1 << sizes[free] if values[leaf] else 0):
            weight = values[leaf] * counts[start + pattern]
            rest = pattern | failed if weight else 0
            while rest:
                first = sizes[(rest - 1) & ~rest]
                rest &= rest - 1
                others = rest
                while others:
                    second = sizes[(others - 1) & ~others]
                    share = shares[sizes[pattern], sizes[failed], (failed >> first & 1) + (failed >> second & 1)]
                    out[paths.players[leaf, first], paths.players[leaf, second]] += weight * share
                    others &= others - 1
            pattern = (pattern - free) & free
