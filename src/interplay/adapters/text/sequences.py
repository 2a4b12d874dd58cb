"""Token sequences of unequal lengths."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from interplay.core.subsets import Integers

# Pads the ids, and is the place of a token that gets no noise.
NOTHING = -1


@dataclass(frozen=True)
class Sequences:
    """The padding is for storage only, and never reaches a model.

    Attributes:
        ids: Shape (rows, longest).
        places: For each token, the token of the original prompt whose noise it gets.
        lengths: Each row's number of tokens.
    """

    ids: Integers
    places: Integers
    lengths: Integers

    @classmethod
    def of(cls, ids: Sequence[Sequence[int]], places: Sequence[Sequence[int]] | None = None) -> "Sequences":
        """From a list of ids for each row, and one of places if there is noise."""
        lengths = np.array([len(row) for row in ids])
        is_token = np.arange(lengths.max()) < lengths[:, None]
        padded_ids = np.full(is_token.shape, NOTHING)
        padded_ids[is_token] = list(chain.from_iterable(ids))
        padded_places = np.full(is_token.shape, NOTHING)
        if places is not None:
            padded_places[is_token] = list(chain.from_iterable(places))
        return cls(padded_ids, padded_places, lengths)

    @classmethod
    def joined(cls, parts: Sequence["Sequences"]) -> "Sequences":
        """The rows of all parts, in order."""
        width = max(part.ids.shape[1] for part in parts)

        def stack(arrays: list[Integers]) -> Integers:
            return np.vstack([np.pad(a, ((0, 0), (0, width - a.shape[1])), constant_values=NOTHING) for a in arrays])

        lengths = np.concatenate([part.lengths for part in parts])
        return cls(stack([part.ids for part in parts]), stack([part.places for part in parts]), lengths)

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def longest(self) -> int:
        return int(self.lengths.max())

    def take(self, rows: Integers) -> "Sequences":
        return Sequences(self.ids[rows], self.places[rows], self.lengths[rows])

    def followed_by(self, tail: Sequence[int]) -> "Sequences":
        """Each row with the same tokens after it. They get no noise."""
        padding = (0, 0), (0, len(tail))
        ids = np.pad(self.ids, padding, constant_values=NOTHING)
        np.put_along_axis(ids, self.lengths[:, None] + np.arange(len(tail)), np.array(tail, np.int64), axis=1)
        return Sequences(ids, np.pad(self.places, padding, constant_values=NOTHING), self.lengths + len(tail))

    def by_length(self) -> Iterator[tuple[Integers, Integers, Integers]]:
        """For each length, the indices of its rows, and their ids and places without padding."""
        for length in np.unique(self.lengths):
            rows = np.flatnonzero(self.lengths == length)
            yield rows, self.ids[rows, :length], self.places[rows, :length]
