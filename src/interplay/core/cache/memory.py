"""Vectors that are already paid for, in memory."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks, to_keys

# Segments are joined up to this many numbers. Joining copies them, so larger ones would take twice their memory.
_MAX_SEGMENT_VALUES = 1 << 24
# Stored vectors are read in blocks of this many numbers.
_BLOCK_VALUES = 1 << 18

Read: TypeAlias = Callable[[Floats], Floats]
Notes: TypeAlias = dict[Hashable, Floats]


class Reader(ABC):
    """A function of each vector that can do without a copy of them, as when it needs only one of many columns."""

    @abstractmethod
    def __call__(self, vectors: Floats, /) -> Floats: ...

    @abstractmethod
    def of_rows(self, vectors: Floats, rows: Integers, notes: Notes) -> Floats:
        """The same as `self(vectors[rows])`. `notes` stay with the vectors, for what several readers need of them."""


def read_in_blocks(read: Read, vectors: Floats, rows: Integers) -> Floats:
    """`read(vectors[rows])`, without copying them all at once."""
    size = max(_BLOCK_VALUES // vectors.shape[1], 1)
    if len(rows) <= size:
        return read(vectors.take(rows, 0))
    return np.concatenate([read(vectors.take(rows[start : start + size], 0)) for start in range(0, len(rows), size)])


class _Segment(NamedTuple):
    keys: np.ndarray  # sorted
    vectors: Floats
    notes: Notes

    def read(self, rows: Integers, read: Read | None) -> Floats:
        if read is None:
            return self.vectors.take(rows, 0)
        if isinstance(read, Reader):
            return read.of_rows(self.vectors, rows, self.notes)
        return read_in_blocks(read, self.vectors, rows)


class MemoryCache:
    """A mapping from sortable keys to vectors of one width, which is read and written a whole array at a time.

    It is a few sorted segments. Apart from full ones, each is at least twice as long as the next, so that adding to
    it stays cheap.

    Args:
        max_values: Once it holds this many numbers, it takes no more.
    """

    def __init__(self, max_values: float = math.inf) -> None:
        self._max_values = max_values
        # The tuple is replaced whole, so that threads never see it half changed.
        self._segments: tuple[_Segment, ...] = ()

    def put(self, keys: np.ndarray, vectors: Floats) -> None:
        segments = list(self._segments)
        if sum(segment.vectors.size for segment in segments) >= self._max_values:
            return
        while segments and len(segments[-1].keys) < 2 * len(keys):
            if segments[-1].vectors.size + vectors.size > _MAX_SEGMENT_VALUES:
                break
            last = segments.pop()
            keys = np.concatenate([last.keys, keys])
            vectors = np.concatenate([last.vectors, vectors])
        order = np.argsort(keys, kind="stable")
        self._segments = (*segments, _Segment(keys[order], vectors.take(order, 0), {}))

    def get_or_compute(
        self, keys: np.ndarray, compute: Callable[[Integers], Iterable[Floats]], read: Read | None = None
    ) -> Floats:
        """The vector of each key, or what `read` makes of it.

        `compute` gets the indices of the missing keys, and yields their vectors in order.
        """
        segments = self._segments
        missing = np.arange(len(keys))
        if segments and not len(keys):
            return segments[0].read(missing, read)
        parts: list[tuple[Integers, Floats]] = []
        for segment in segments:
            wanted = keys[missing]
            places = np.minimum(np.searchsorted(segment.keys, wanted), len(segment.keys) - 1)
            is_found = segment.keys[places] == wanted
            if is_found.any():
                parts.append((missing[is_found], segment.read(places[is_found], read)))
                missing = missing[~is_found]
        if len(missing):
            parts.append((missing, self._compute(keys[missing], compute(missing), read)))
        if len(parts) == 1:
            return parts[0][1]
        found = np.empty((len(keys), *parts[0][1].shape[1:]))
        for indices, values in parts:
            found[indices] = values
        return found

    def get_or_compute_masks(
        self, masks: Masks, compute: Callable[[Masks], Iterable[Floats]], read: Read | None = None
    ) -> Floats:
        """The vector of each mask, or what `read` makes of it. `compute` gets each missing mask once."""
        keys, first, inverse = np.unique(to_keys(masks), return_index=True, return_inverse=True)
        found = self.get_or_compute(keys, lambda missing: compute(masks.take(first[missing], 0)), read)
        return found.take(inverse, 0)

    def _compute(self, keys: np.ndarray, blocks: Iterable[Floats], read: Read | None) -> Floats:
        """Store the blocks of vectors as they come, up to a segment at a time."""
        stored: list[Floats] = []
        waiting: list[Floats] = []
        n_stored = n_waiting_values = 0
        try:
            for block in blocks:
                if n_waiting_values >= _MAX_SEGMENT_VALUES:
                    vectors = np.concatenate(waiting)
                    waiting.clear()
                    n_waiting_values = 0
                    self.put(keys[n_stored : n_stored + len(vectors)], vectors)
                    n_stored += len(vectors)
                    stored.append(vectors if read is None else read(vectors))
                waiting.append(block)
                n_waiting_values += block.size
        finally:  # What was paid for outlives an error or Ctrl-C.
            if waiting:
                vectors = np.concatenate(waiting)
                waiting.clear()
                self.put(keys[n_stored : n_stored + len(vectors)], vectors)
        last = vectors if read is None else read(vectors)
        return np.concatenate([*stored, last]) if stored else last
