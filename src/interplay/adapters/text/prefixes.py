"""Token sequences packed as a tree of their prefixes, so that a causal model computes each prefix once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from interplay.adapters.text.tokens import Group
from interplay.core.subsets import Integers, Masks


class Chunk(NamedTuple):
    """One pass of the model: the nodes of a tree, in an order in which parents come first."""

    rows: Integers  # the sequences that it holds
    ends: Integers  # (sequences, last): the nodes of each one's last tokens
    ids: Integers
    places: Integers
    depths: Integers
    parents: Integers

    @property
    def sees(self) -> Masks:
        """Each node attends to itself and to its ancestors."""
        sees = np.eye(len(self.ids), dtype=bool)
        for node, parent in enumerate(self.parents.tolist()):
            if parent >= 0:
                sees[node] |= sees[parent]
        return sees


def pack(groups: Sequence[Group], last: int, size: int, most_ends: int) -> list[Chunk]:
    """Chunks of at most `size` nodes. Attention costs the square of that, which is why one tree is not enough."""
    count, longest = sum(len(rows) for rows, _, _ in groups), max(ids.shape[1] for _, ids, _ in groups)
    # Tokens are alike only if they get the same noise, so their place counts too.
    tokens, lengths = np.full((count, longest, 2), -1), np.empty(count, np.intp)
    for rows, ids, places in groups:
        tokens[rows, : ids.shape[1]], lengths[rows] = np.stack([ids, np.maximum(places, -1)], -1), ids.shape[1]
    order = np.lexsort(tokens.reshape(count, -1).T[::-1])
    tokens, lengths = tokens[order], lengths[order]
    common = np.append(0, np.minimum((tokens[1:] == tokens[:-1]).all(-1).cumprod(1).sum(1), lengths[1:]))
    totals, chunks, start = (lengths - common).cumsum(), [], 0
    while start < count:
        stop = int(np.searchsorted(totals, totals[start] - lengths[start] + size, "right"))
        part = slice(start, min(stop, start + max(most_ends // last, 1)))
        shared, depth = np.append(0, common[part][1:]), np.arange(longest)
        new = (depth >= shared[:, None]) & (depth < lengths[part, None])
        nodes = np.maximum.accumulate(np.where(new, new.cumsum().reshape(new.shape) - 1, -1), 0)
        sequence, depths = np.nonzero(new)
        ends = np.take_along_axis(nodes, lengths[part, None] - last + np.arange(last), 1)
        parents = np.where(depths > 0, nodes[sequence, depths - 1], -1)
        chunks.append(Chunk(order[part], ends, tokens[part][new][:, 0], tokens[part][new][:, 1], depths, parents))
        start = part.stop
    return chunks
