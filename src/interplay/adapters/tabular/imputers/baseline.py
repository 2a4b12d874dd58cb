"""Masking by one row: a baseline, or the row itself moved toward the mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from interplay._utils.validation import (
    check_float,
)
from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.imputers.base import TableMasker
from interplay.core.subsets import Floats, Masks


@dataclass(frozen=True, eq=False)
class Baseline:
    """A removed column takes its value in `row`; by default its mean, or its most common value for a category."""

    row: Any = None

    def fit(self, table: Background) -> TableMasker:
        if self.row is None:
            return _Toward(table, _typical_row(table), np.inf, "the background's mean")
        coded = table.columns.encode_rows(self.row, "baseline")
        if len(coded) != 1:
            raise ValueError(f"A baseline is one row, not {len(coded)}.")
        return _Toward(table, coded[0], np.inf, "a fixed baseline row")


@dataclass(frozen=True)
class Shift:
    """The on-manifold paper's masking: a value moves `by` standard deviations toward the mean, and stops there."""

    by: float = 0.5

    def __post_init__(self) -> None:
        check_float("by", self.by, 0)

    def fit(self, table: Background) -> TableMasker:
        return _Toward(
            table, _typical_row(table), self.by, f"a shift of {self.by:g} standard deviations toward the mean"
        )


class _Toward(TableMasker):
    n_samples = 1

    def __init__(self, table: Background, goal: Floats, by: float, name: str) -> None:
        self.name, self._goal, self._whole = name, goal, table.whole
        self._reach = np.inf if by == np.inf else np.where(_coded(table), np.inf, by * table.moments[1])

    def identity(self) -> object:
        return ("toward", tuple(self._goal.tolist()), tuple(np.ravel(self._reach).tolist()))

    def fill(self, row: Floats, removed: Masks, seeds: Floats) -> Floats:
        far = np.isfinite(row) & (np.abs(self._goal - row) > self._reach)
        moved = row + np.sign(self._goal - row) * np.where(far, self._reach, 0)
        return np.broadcast_to(np.where(far, np.where(self._whole, moved.round(), moved), self._goal), removed.shape)


def _coded(table: Background) -> Masks:
    """Columns whose mean would be no valid value: categories, whole codes, and codes that a group spreads out."""
    return table.discrete & (table.whole | (np.bincount(table.owner)[table.owner] > 1))


def _typical_row(table: Background) -> Floats:
    means, coded = table.moments[0], _coded(table)
    row = np.where(table.whole, means.round(), means)
    for player in np.unique(table.owner[coded]):  # together, so that a one-hot code stays one
        places = coded & (table.owner == player)
        patterns, counts = np.unique(table.sample[:, places], axis=0, return_counts=True)
        row[places] = patterns[counts.argmax()]
    return row
