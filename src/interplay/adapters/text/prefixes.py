"""Token sequences as a tree of their prefixes (a trie), so that a causal model computes each prefix once.

Masked copies of a prompt often start alike, and a causal model's state at a token depends only on those before it. So
the nodes of the tree can go through the model in any grouping, if each attends only to its ancestors and has its depth
as its position id.

Nodes are numbered depth first. Any run of them then has few ancestors outside itself: those of its first node. So the
nodes are cut into rows of one width, wherever a sequence starts or ends. Nothing is padded or computed twice, and
attention costs a row's width plus a sequence's length.
"""

from typing import NamedTuple

import numpy as np

from interplay.adapters.text.sequences import Sequences
from interplay.core.subsets import Integers


class Tree(NamedTuple):
    """The nodes of a tree, depth first.

    Attributes:
        ids: Each node's token id.
        places: Each node's place, as in `Sequences`.
        depths: Each node's position in its sequences.
        subtree_ends: For each node, the first later one that does not descend from it.
        paths: The node of each token of each sequence, in shape (sequences, longest).
        trunk: How many nodes all sequences start with.
    """

    ids: Integers
    places: Integers
    depths: Integers
    subtree_ends: Integers
    paths: Integers
    trunk: int


class Pass(NamedTuple):
    """One call of the model. It has the keys of some earlier nodes, and then makes those of its rows.

    Attributes:
        rows: The nodes that are computed, in shape (rows, width).
        visible: The nodes that each row may attend to, in shape (rows, ancestors + width). Its own come last.
        visible_until: For each of those, the first node that may no longer attend to it.
        sources: Where each of those is among the keys.
        needed_later: Where the keys are that the next pass needs.
    """

    rows: Integers
    visible: Integers
    visible_until: Integers
    sources: Integers
    needed_later: Integers


def build_tree(sequences: Sequences) -> Tree:
    # Noise goes by a token's place, so two tokens may share a node only if their places agree too.
    tokens = np.stack([sequences.ids, sequences.places], axis=-1)
    trunk = min(common_length(tokens[:1], tokens).min(), sequences.lengths.min())
    # In lexicographic order, the longest prefix that a sequence shares with an earlier one is shared with the previous.
    order = np.lexsort(tokens[:, max(trunk - 1, 0) :].reshape(len(tokens), -1).T[::-1])
    tokens = tokens[order]
    lengths = sequences.lengths[order, None]
    n_shared = np.append(0, common_length(tokens[1:], tokens[:-1]))[:, None]

    all_depths = np.arange(tokens.shape[1])
    has_left_previous = all_depths >= n_shared
    is_new = has_left_previous & (all_depths < lengths)
    n_nodes = is_new.sum()
    n_before = is_new.cumsum().reshape(is_new.shape) - is_new
    # A shared token takes the latest node above it at the same depth.
    paths = np.maximum.accumulate(np.where(is_new, n_before, -1), axis=0)
    # A subtree ends where the next sequence starts that leaves it.
    branches = np.where(has_left_previous, n_before[:, :1], n_nodes)
    next_branches = np.vstack([branches[1:], np.full_like(all_depths, n_nodes)])
    subtree_ends = np.minimum.accumulate(next_branches[::-1], axis=0)[::-1]

    ids, places = tokens[is_new].T
    return Tree(ids, places, np.nonzero(is_new)[1], subtree_ends[is_new], paths[order.argsort()], int(trunk))


def common_length(first: Integers, second: Integers) -> Integers:
    """How many tokens agree at the start of sequences of shape (..., length, 2), which hold ids and places."""
    length = min(first.shape[-2], second.shape[-2])
    is_equal = (first[..., :length, :] == second[..., :length, :]).all(axis=-1)
    return np.logical_and.accumulate(is_equal, axis=-1).sum(axis=-1)


def plan_pass(tree: Tree, start: int, stop: int, max_width: int) -> Pass:
    """The pass for the nodes from `start` to `stop`, given the keys of the first one's ancestors."""
    n_rows = -(-(stop - start) // max_width)
    width = -(-(stop - start) // n_rows)
    # The last row is filled up with copies of its last node, which are fewer than the rows.
    slots = start + np.arange(n_rows * width).reshape(n_rows, width)
    rows = np.minimum(slots, stop - 1)
    earlier = np.flatnonzero(tree.subtree_ends[:start] > start)
    with_keys = np.append(earlier, np.arange(start, stop))
    ends = tree.subtree_ends[with_keys]

    firsts = rows[:, :1]
    is_ancestor = (with_keys < firsts) & (firsts < ends)
    n_ancestors = tree.depths[firsts]
    is_used = np.arange(n_ancestors.max()) < n_ancestors
    ancestors = np.zeros(is_used.shape, np.int64)
    ancestors[is_used] = np.nonzero(is_ancestor)[1]
    sources = np.hstack([ancestors, len(earlier) + rows - start])
    is_shown = np.hstack([is_used, slots < stop])

    is_needed_later = ends > stop if stop < len(tree.ids) else with_keys < tree.trunk
    visible_until = np.where(is_shown, ends[sources], 0)
    return Pass(rows, with_keys[sources], visible_until, sources, np.flatnonzero(is_needed_later))
