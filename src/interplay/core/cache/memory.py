"""Vectors that are already paid for, in memory."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks, to_keys


class _Segment(NamedTuple):
    keys: np.ndarray  # sorted
    vectors: Floats


class MemoryCache:
    """A mapping from sortable keys to vectors of one width, which is read and written a whole array at a time.

    It is a few sorted segments, each at least twice as long as the next, so that adding to it stays cheap.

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
            last = segments.pop()
            keys = np.concatenate([last.keys, keys])
            vectors = np.concatenate([last.vectors, vectors])
        order = np.argsort(keys, kind="stable")
        self._segments = (*segments, _Segment(keys[order], vectors.take(order, 0)))

    def get_or_compute(self, keys: np.ndarray, compute: Callable[[Integers], Iterable[Floats]]) -> Floats:
        """The vector of each key. `compute` gets the indices of the missing keys, and yields their vectors in order."""
        segments = self._segments
        missing = np.arange(len(keys))
        if not segments:
            return self._compute(keys, missing, compute)
        vectors = np.empty((len(keys), segments[0].vectors.shape[1]))
        for segment in segments:
            wanted = keys[missing]
            places = np.minimum(np.searchsorted(segment.keys, wanted), len(segment.keys) - 1)
            is_found = segment.keys[places] == wanted
            vectors[missing[is_found]] = segment.vectors[places[is_found]]
            missing = missing[~is_found]
        if len(missing):
            vectors[missing] = self._compute(keys, missing, compute)
        return vectors

    def get_or_compute_masks(self, masks: Masks, compute: Callable[[Masks], Iterable[Floats]]) -> Floats:
        """The vector of each mask. `compute` gets each missing mask once."""
        keys, first, inverse = np.unique(to_keys(masks), return_index=True, return_inverse=True)
        vectors = self.get_or_compute(keys, lambda missing: compute(masks.take(first[missing], 0)))
        return vectors.take(inverse, 0)

    def _compute(self, keys: np.ndarray, missing: Integers, compute: Callable[[Integers], Iterable[Floats]]) -> Floats:
        blocks: list[Floats] = []
        try:
            for block in compute(missing):
                blocks.append(block)
        finally:  # What was paid for outlives an error or Ctrl-C.
            if blocks:
                vectors = np.concatenate(blocks)
                self.put(keys[missing[: len(vectors)]], vectors)
        return vectors
