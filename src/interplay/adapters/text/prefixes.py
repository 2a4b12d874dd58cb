"""Token sequences packed as a tree of their prefixes (a trie), so that a causal model computes each prefix once.

Masked copies of a prompt often start alike, and a causal model's state at a token depends only on those before it. So
the nodes of the tree can go through the model as one sequence, if each attends only to its ancestors and has its depth
as its position id.
"""

from typing import NamedTuple

import numpy as np

from interplay.adapters.text.sequences import Sequences
from interplay.core.subsets import Integers, Masks


class Chunk(NamedTuple):
    """One pass of the model: the nodes of a tree, in an order in which parents come first.

    Attributes:
        rows: The sequences that it holds, by their rows.
        ends: The nodes of each sequence's last tokens, in shape (sequences, last).
        ids: Each node's token id.
        places: Each node's place, as in `Sequences`.
        depths: Each node's position in its sequences.
        parents: Each node's parent, or −1 for a root.
    """

    rows: Integers
    ends: Integers
    ids: Integers
    places: Integers
    depths: Integers
    parents: Integers

    @property
    def lengths(self) -> Integers:
        """Each sequence's number of tokens."""
        return self.depths[self.ends[:, -1]] + 1

    @property
    def attention_mask(self) -> Masks:
        """The attention mask, in shape (nodes, nodes). Each node attends to itself and to its ancestors."""
        attends = np.eye(len(self.ids), dtype=bool)
        for node, parent in enumerate(self.parents.tolist()):
            if parent >= 0:
                attends[node] |= attends[parent]
        return attends


def pack(sequences: Sequences, last: int, size: int, max_ends: int) -> list[Chunk]:
    """Pack sequences into trees. Attention costs the square of a tree's nodes, so one tree for all would not pay.

    Args:
        sequences: What to pack.
        last: How many tokens at the end of each sequence the caller needs logits for.
        size: The most nodes in a chunk. It is at least the length of the longest sequence.
        max_ends: The most such logits in a chunk, unless a single sequence needs more.
    """
    # Noise goes by a token's place, so two tokens may share a node only if their places agree too.
    tokens = np.stack([sequences.ids, sequences.places], axis=-1)
    n_sequences = len(tokens)
    # In lexicographic order, the longest prefix that a sequence shares with an earlier one is shared with the previous.
    rows = np.lexsort(tokens.reshape(n_sequences, -1).T[::-1])
    tokens = tokens[rows]
    lengths = sequences.lengths[rows]
    n_shared = _shared_prefix_lengths(tokens, lengths)
    nodes_so_far = (lengths - n_shared).cumsum()
    max_sequences = max(max_ends // last, 1)

    chunks = []
    start = 0
    while start < n_sequences:
        # A chunk's first sequence has none before it to share with, so it counts at its full length.
        node_limit = nodes_so_far[start] - lengths[start] + size
        stop = min(int(np.searchsorted(nodes_so_far, node_limit, side="right")), start + max_sequences)
        part = slice(start, stop)
        chunks.append(_build_tree(rows[part], tokens[part], lengths[part], n_shared[part], last))
        start = stop
    return chunks


def _shared_prefix_lengths(tokens: Integers, lengths: Integers) -> Integers:
    """How many tokens at the start of each sequence equal those of the previous one. Padding does not count."""
    equal = (tokens[1:] == tokens[:-1]).all(axis=-1)
    n_equal_from_start = equal.cumprod(axis=1).sum(axis=1)
    return np.append(0, np.minimum(n_equal_from_start, lengths[1:]))


def _build_tree(rows: Integers, tokens: Integers, lengths: Integers, n_shared: Integers, last: int) -> Chunk:
    """The tree of some sorted sequences. Each token after a sequence's shared prefix is a new node."""
    n_shared = np.append(0, n_shared[1:])  # The first one's predecessor is in another chunk.
    all_depths = np.arange(tokens.shape[1])
    is_new = (all_depths >= n_shared[:, None]) & (all_depths < lengths[:, None])
    # New nodes are numbered in reading order. A shared token takes the latest node above it at the same depth.
    new_nodes = np.where(is_new, is_new.cumsum().reshape(is_new.shape) - 1, -1)
    nodes = np.maximum.accumulate(new_nodes, axis=0)

    sequences, depths = np.nonzero(is_new)
    last_depths = lengths[:, None] - last + np.arange(last)
    ids, places = tokens[is_new].T
    return Chunk(
        rows=rows,
        ends=np.take_along_axis(nodes, last_depths, axis=1),
        ids=ids,
        places=places,
        depths=depths,
        parents=np.where(depths > 0, nodes[sequences, depths - 1], -1),
    )
