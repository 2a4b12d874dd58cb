"""Conditional draws from the background rows that are most like the kept columns."""

from dataclasses import dataclass

import numpy as np

from interplay._utils.validation import (
    check_int,
)
from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.imputers.base import BuiltIn, TableMasker
from interplay.core.subsets import Floats, Masks, runs_of_equal_masks

_MOST_VALUES = 1 << 21


@dataclass(frozen=True)
class Neighbours(BuiltIn):
    """Removed columns come together from one of the `k` nearest background rows; by default, half their root."""

    k: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.k is not None:
            check_int("k", self.k, 1)

    def fit(self, table: Background) -> TableMasker:
        return _Nearest(table, self.k, self.draws)


class _Nearest(TableMasker):
    conditional = True

    def __init__(self, table: Background, k: int | None, draws: int) -> None:
        self._rows = table.shuffled(_MOST_VALUES // len(table.owner))
        self._k = min(k or max(int(len(self._rows) ** 0.5 / 2), 5), len(self._rows))
        self._numeric, self._spreads = table.columns.numeric, np.where(table.moments[1] > 0, table.moments[1], 1)
        self._finite = np.isfinite(self._rows).all(0)
        self.n_samples, self.name = draws, f"the {self._k} nearest of {len(self._rows):,} background rows (conditional)"

    def identity(self) -> object:
        return ("neighbours", int(self._k))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.random((count, 1))

    def fill(self, row: Floats, removed: Masks, seeds: Floats) -> Floats:
        # Another category, or a value against a missing one, is as far as two random numbers are on average.
        gaps = self._rows - row
        np.square(np.divide(gaps, self._spreads, out=gaps), out=gaps)
        gaps[:, ~self._numeric] = 2 * (gaps[:, ~self._numeric] != 0)
        odd = np.flatnonzero(~(self._finite & np.isfinite(row)))
        gaps[:, odd] = np.where(
            np.isfinite(gaps[:, odd]), gaps[:, odd], 2 * (np.isnan(self._rows[:, odd]) != np.isnan(row[odd]))
        )
        out = np.empty(removed.shape)
        for rows, mask in runs_of_equal_masks(removed):
            distances = gaps @ ~mask
            near = np.flatnonzero(distances <= np.partition(distances, self._k - 1)[self._k - 1])  # ties too
            out[rows] = self._rows[near[(seeds[rows, 0] * len(near)).astype(np.intp)]]
        return out
