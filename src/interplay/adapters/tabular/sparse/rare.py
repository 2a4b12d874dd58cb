"""Probes of the entries that a hundred sparse rows are likely to lack, as they lack most words.

A probe is a stand-in with a single entry of the background, in one of the row's columns. Its twin has no entry.
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from interplay._utils.types import ModelInput
from interplay.core.identity.fingerprint import fingerprint
from interplay.core.masker import Masker
from interplay.core.rare_values import RARE_COUNT, RareValues
from interplay.core.subsets import Floats, Integers, Masks

_NO_ENTRY = -1


class RareEntries(Masker):
    """The masker of the probes. A sample is the position of an entry among the background's.

    All games of a background share one, and with it what is computed here on first use.
    """

    name = "rare entries of the background"

    def __init__(self, rows: sparse.csr_array) -> None:
        self._rows = rows

    @cached_property
    def digest(self) -> str:
        """That of the background."""
        return fingerprint([self._rows.shape, self._rows.indptr, self._rows.indices, self._rows.data])

    def identity(self) -> object:
        return "rare entries", self.digest

    def fill(self, original: ModelInput, removed: Masks, samples: Floats) -> sparse.csr_array:
        positions = samples[:, 0].astype(np.intp)
        has_entry = positions != _NO_ENTRY
        positions = positions[has_entry]
        parts = self._rows.data[positions], self._rows.indices[positions], np.append(0, has_entry.cumsum())
        return sparse.csr_array(parts, (len(samples), self._rows.shape[1]))

    @cached_property
    def _by_column(self) -> tuple[Integers, Integers]:
        """The entries' positions, by column and then by value, and the column of each."""
        positions = np.lexsort((self._rows.data, self._rows.indices))
        return positions, self._rows.indices[positions]

    def probes(self, columns: Integers, n_samples: int, seen: Integers | None) -> RareValues:
        """Probes for the players with these columns.

        Args:
            columns: Those that the row stores.
            n_samples: How many background rows are averaged.
            seen: Their numbers, if they are known.
        """
        positions, sorted_columns = self._by_column
        starts, stops = (np.searchsorted(sorted_columns, columns, side) for side in ("left", "right"))
        shares = (stops - starts) / self._rows.shape[0]
        if seen is not None:
            seen_columns = np.sort(self._rows[seen].indices)
            n_seen = np.searchsorted(seen_columns, columns, "right") - np.searchsorted(seen_columns, columns)
            shares -= n_seen / n_samples
        # The spread among the samples speaks for a column of which they should hold more than a few entries.
        shares = shares.clip(0, RARE_COUNT / n_samples)

        probes: list[tuple[int, int, int]] = []
        weights: list[float] = []
        for player in np.flatnonzero(shares).tolist():
            twin = len(probes)
            probes.append((_NO_ENTRY, player, twin))
            weights.append(0)
            # The lower and the upper half of the values are each probed at the one that is furthest from 0.
            entries = positions[starts[player] : stops[player]]
            for half in np.array_split(entries, min(len(entries), 2)):
                ends = half[[0, -1]]
                probes.append((ends[np.abs(self._rows.data[ends].astype(float)).argmax()], player, twin))
                weights.append(shares[player] * len(half) / len(entries))
        sources, players, twins = np.array(probes, np.int64).reshape(-1, 3).T
        shares = np.array(weights)
        return RareValues(self, sources[:, None].astype(float), players, sources, twins, shares, shares)
