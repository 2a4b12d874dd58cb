"""Trees that are too large to count: the explained rows and the background walk down them together.

A *visit* is a node with a group of explained rows and a group of background rows, for all of whom the same players B
must be kept and the same players F removed to get there. A split on one of those players divides the group that
supplies its value. A split on another player divides both, and where two halves disagree the walk goes both ways, once
with the player kept and once with it removed. This is the recursion of interventional TreeSHAP (Lundberg et al., 2020),
for groups of rows. It needs no memory for a leaf, and allows any number of players on a path.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from interplay._utils.numba import kernel
from interplay._utils.threads import map_in_threads
from interplay.adapters.tabular.trees.nodes import Indices, Nodes
from interplay.adapters.tabular.trees.paths import Paths, as_index, as_int, count_bits, cube_weights, goes_left, predict
from interplay.core.subsets import Floats, Integers, Masks

# A split leaves at most this many visits waiting, which have this many fields.
_VISITS_OF_A_SPLIT = 6
_VISIT_FIELDS = 8
# One row's work is divided among threads in this many parts, however many threads there are, so sums keep their order.
_PARTS = 8
_UNDECIDED = -1
# Up to this many masks, a walk for each is quicker than one walk for all, since it never goes both ways.
_FEW_MASKS = 128


class _Walk(NamedTuple):
    """The state of a walk. A group is a range of `row_order` or `background_order`, which are sorted in place.

    A *decision* is 2 × player + 1 for a kept player, and 2 × player for a removed one.
    """

    rows: Floats  # (features, rows)
    background: Floats  # likewise
    row_order: NDArray[np.uint32]
    background_order: NDArray[np.uint32]
    visits: Integers  # node; the two groups; the numbers of decisions and of kept players; the latest decision
    decisions: Integers  # on the way to the current visit, from entry 1 on
    place_of_player: Integers  # in `decisions`; it counts only if the player is still there
    given: Integers  # for each player, a decision that holds from the root on, if any


class WalkedTrees:
    """`Trees` with the given roots. `background` is (features, rows)."""

    def __init__(self, nodes: Nodes, paths: Paths, roots: Indices, background: Floats) -> None:
        self._nodes = nodes._replace(roots=roots)
        self._player = paths.player
        self._background = background
        self._n_players = int(paths.player.max()) + 1
        self._depth = int(paths.depth.max())
        self._weights = cube_weights(int(paths.n_slots.max()))

    def _start(self, rows: Floats) -> _Walk:
        return _Walk(
            np.ascontiguousarray(rows.T),
            self._background,
            np.arange(len(rows), dtype=np.uint32),
            np.arange(self._background.shape[1], dtype=np.uint32),
            np.zeros((_VISITS_OF_A_SPLIT * (self._depth + 1), _VISIT_FIELDS), np.int64),
            np.full(self._depth + 2, _UNDECIDED, np.int64),
            np.zeros(self._n_players, np.int64),
            np.full(self._n_players, _UNDECIDED, np.int64),
        )

    def _add_in_parts(self, add: Callable[[Nodes, Floats], None], out: Floats) -> None:
        def work(roots: Indices) -> Floats:
            part = np.zeros(out.shape)
            add(self._nodes._replace(roots=roots), part)
            return part

        for part in map_in_threads(work, np.array_split(self._nodes.roots, min(_PARTS, len(self._nodes.roots)))):
            out += part

    def add_baselines(self, values: Floats, out: Floats) -> None:
        sums = np.zeros((self._background.shape[1], len(out)))
        predict(self._nodes, values, np.ascontiguousarray(self._background.T), sums)
        out += sums.sum(0)

    def add_values(self, rows: Floats, values: Floats, pair_columns: Indices, out: Floats) -> None:
        def add(nodes: Nodes, part: Floats) -> None:
            _add_values(nodes, self._player, self._start(rows), values, pair_columns, self._weights, part)

        if len(rows) == 1:
            self._add_in_parts(add, out)
        else:  # Many rows are divided among the threads already.
            add(self._nodes, out)

    def add_dividends(self, row: Floats, values: Floats, out: Floats) -> None:
        def add(nodes: Nodes, part: Floats) -> None:
            _add_dividends(nodes, self._player, self._start(row[None]), values, part)

        self._add_in_parts(add, out)

    def add_scores(self, row: Floats, values: Floats, masks: Masks, out: Floats) -> None:
        add = self._add_each_score if len(masks) <= _FEW_MASKS else self._add_all_scores
        self._add_in_parts(partial(add, row, values, masks), out)

    def _add_each_score(self, row: Floats, values: Floats, masks: Masks, nodes: Nodes, out: Floats) -> None:
        walk = self._start(row[None])
        for place, mask in enumerate(masks):
            walk.given[:] = 2 * np.arange(self._n_players) + mask[: self._n_players]
            # With no decision left to make, the only dividend is that of the empty set, which is the score.
            _add_dividends(nodes, self._player, walk, values, out[place:])

    def _add_all_scores(self, row: Floats, values: Floats, masks: Masks, nodes: Nodes, out: Floats) -> None:
        # For each decision, the masks that agree with it, as bits. A last row is for all masks.
        agrees = np.stack([~masks.T, masks.T], axis=1).reshape(-1, len(masks))
        agrees = np.pad(np.vstack([agrees, np.ones(len(masks), bool)]), [(0, 0), (0, -len(masks) % 64)])
        words = np.ascontiguousarray(np.packbits(agrees, axis=1, bitorder="little")).view(np.int64)
        _add_scores(nodes, self._player, self._start(row[None]), values, words, np.empty_like(words[0]), out)


@kernel
def _divide(nodes: Nodes, node: int, columns: Floats, order: NDArray[np.uint32], start: int, stop: int) -> int:
    """Move the rows of a group that go left to its front, and return where the others start."""
    values = columns[as_index(nodes.feature[node])]
    middle = start
    for place in range(start, stop):
        row = order[as_index(place)]
        order[as_index(place)] = order[as_index(middle)]
        order[as_index(middle)] = row
        middle += goes_left(nodes, node, values[row])
    return middle


@kernel
def _push(
    visits: Integers,
    top: int,
    node: int,
    rows: tuple[int, int],
    background: tuple[int, int],
    state: tuple[int, int, int],
) -> int:
    """Add a visit unless one of its groups is empty, and return how many are waiting."""
    visit = visits[as_index(top)]
    visit[0] = node
    visit[1], visit[2] = rows
    visit[3], visit[4] = background
    visit[5], visit[6], visit[7] = state
    return top + ((rows[0] < rows[1]) & (background[0] < background[1]))


@kernel
def _enter(walk: _Walk, root: int) -> int:
    rows = (as_int(0), len(walk.row_order))
    background = (as_int(0), len(walk.background_order))
    return _push(walk.visits, as_int(0), as_int(root), rows, background, (rows[0], rows[0], as_int(_UNDECIDED)))


@kernel
def _next_leaf(nodes: Nodes, player_of_node: Indices, walk: _Walk, top: int) -> int:
    """Walk until a leaf is visited, and return the number of visits still waiting, or −1 at the end of the tree.

    That is also the leaf's place in `walk.visits`.
    """
    visits = walk.visits
    while top:
        top -= 1
        visit = visits[as_index(top)]
        node = as_index(visit[0])
        n_decisions, n_kept, latest = visit[5], visit[6], visit[7]
        walk.decisions[as_index(n_decisions)] = latest
        if n_decisions:
            walk.place_of_player[as_index(latest >> 1)] = n_decisions
        left = as_int(nodes.left[node])
        if left < 0:
            return top

        right = as_int(nodes.right[node])
        rows = (visit[1], visit[2])
        background = (visit[3], visit[4])
        same = (n_decisions, n_kept, latest)
        player = as_int(player_of_node[node])
        place = walk.place_of_player[as_index(player)]
        decision = walk.decisions[as_index(min(place, n_decisions))]
        if walk.given[as_index(player)] != _UNDECIDED:
            decision = walk.given[as_index(player)]
        if decision == 2 * player + 1:
            middle = _divide(nodes, node, walk.rows, walk.row_order, rows[0], rows[1])
            top = _push(visits, top, right, (middle, rows[1]), background, same)
            top = _push(visits, top, left, (rows[0], middle), background, same)
            continue

        middle = _divide(nodes, node, walk.background, walk.background_order, background[0], background[1])
        left_background = (background[0], middle)
        right_background = (middle, background[1])
        if decision == 2 * player:
            top = _push(visits, top, right, rows, right_background, same)
            top = _push(visits, top, left, rows, left_background, same)
            continue

        middle = _divide(nodes, node, walk.rows, walk.row_order, rows[0], rows[1])
        left_rows = (rows[0], middle)
        right_rows = (middle, rows[1])
        kept = (n_decisions + 1, n_kept + 1, 2 * player + 1)
        removed = (n_decisions + 1, n_kept, 2 * player)
        top = _push(visits, top, right, right_rows, right_background, same)
        top = _push(visits, top, right, right_rows, left_background, kept)
        top = _push(visits, top, right, left_rows, right_background, removed)
        top = _push(visits, top, left, left_rows, left_background, same)
        top = _push(visits, top, left, left_rows, right_background, kept)
        top = _push(visits, top, left, right_rows, left_background, removed)
    return -1


@kernel
def _add_values(
    nodes: Nodes,
    player_of_node: Indices,
    walk: _Walk,
    values: Floats,
    pair_columns: Indices,
    weights: Floats,
    out: Floats,
) -> None:
    decisions = walk.decisions
    for root in nodes.roots:
        top = _next_leaf(nodes, player_of_node, walk, _enter(walk, root))
        while top >= 0:
            visit = walk.visits[as_index(top)]
            n_decisions = visit[5]
            b = visit[6] + 2
            f = n_decisions - visit[6] + 2
            for target in range(values.shape[1]):
                amount = values[as_index(visit[0]), target] * (visit[4] - visit[3])
                gain = amount * weights[b - 1, f]
                loss = -amount * weights[b, f - 1]
                for place in range(visit[1], visit[2] if amount else 0):
                    sums = out[walk.row_order[as_index(place)], target]
                    for first in range(n_decisions):
                        decision = decisions[first + 1]
                        sums[as_index(decision >> 1)] += gain if decision & 1 else loss
                    for first in range(n_decisions if len(pair_columns) else 0):
                        for second in range(first):
                            one, other = decisions[first + 1], decisions[second + 1]
                            n_kept = (one & 1) + (other & 1)
                            signed = amount * (1 - 2 * (n_kept & 1))
                            sums[pair_columns[one >> 1, other >> 1]] += signed * weights[b - n_kept, f - 2 + n_kept]
            top = _next_leaf(nodes, player_of_node, walk, top)


@kernel
def _add_dividends(nodes: Nodes, player_of_node: Indices, walk: _Walk, values: Floats, out: Floats) -> None:
    """The game "B kept and F removed" has the dividend (−1)^|R| on B ∪ R for each R ⊆ F, and no others."""
    for root in nodes.roots:
        top = _next_leaf(nodes, player_of_node, walk, _enter(walk, root))
        while top >= 0:
            visit = walk.visits[top]
            amount = values[visit[0]] * (visit[4] - visit[3])
            kept = 0
            removed = 0
            for place in range(visit[5]):
                decision = walk.decisions[place + 1]
                kept |= (decision & 1) << (decision >> 1)
                removed |= (~decision & 1) << (decision >> 1)
            subset = 0
            for _ in range(1 << (visit[5] - visit[6]) if amount else 0):
                out[as_index(kept | subset)] += amount * (1 - 2 * (count_bits(subset) & 1))
                subset = (subset - removed) & removed  # The next larger one.
            top = _next_leaf(nodes, player_of_node, walk, top)


@kernel
def _add_scores(
    nodes: Nodes,
    player_of_node: Indices,
    walk: _Walk,
    values: Floats,
    agrees: Integers,
    reaching: Integers,
    out: Floats,
) -> None:
    for root in nodes.roots:
        top = _next_leaf(nodes, player_of_node, walk, _enter(walk, root))
        while top >= 0:
            visit = walk.visits[top]
            amount = values[visit[0]] * (visit[4] - visit[3])
            if amount:
                for word in range(len(reaching)):
                    reaching[word] = agrees[-1, word]
                for place in range(visit[5]):
                    agreeing = agrees[walk.decisions[place + 1]]
                    for word in range(len(reaching)):
                        reaching[word] &= agreeing[word]
                for word in range(len(reaching)):
                    remaining = reaching[word]
                    while remaining:
                        out[as_index(64 * word + trailing_zeros(remaining))] += amount
                        remaining &= remaining - 1
            top = _next_leaf(nodes, player_of_node, walk, top)
