"""Conditional masking by nearest neighbours: removed columns come from background rows that resemble the kept ones.

The distance is Euclidean over the kept columns, each in its standard deviations.
"""

from dataclasses import dataclass
from typing import final

import numpy as np

from interplay._utils.validation import check_int
from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.imputers.base import RandomImputer, RandomMasker, TableMasker
from interplay.core.subsets import Floats, Masks, runs_of_equal_masks

# Every mask reads all rows × columns that are searched, so the background is thinned to this many values.
_MAX_SEARCHED_VALUES = 1 << 21
# The default k is this share of the square root of the number of rows, and at least the minimum.
_DEFAULT_K_PER_ROOT = 0.5
_MIN_DEFAULT_K = 5
# The squared distance between two categories, or between a value and a missing one. It is the mean squared
# distance between two independent values of a standardised column.
_MISMATCH = 2.0


@final
@dataclass(frozen=True)
class Neighbours(RandomImputer):
    """Removed columns come together from a background row that is near in the kept columns. Pass it as `imputer=`.

    Args:
        draws: How many draws a score averages.
        k: How many of the nearest rows are drawn from, with any that tie with the last. By default it is half the
            square root of the number of rows, and at least 5.

    Example:
        The row nearest to 2.1 in the first column holds 20 in the second.

        >>> import interplay as ip
        >>> import numpy as np
        >>> rows = np.array([[1.0, 10.0], [2.0, 20.0], [3.0, 90.0]])
        >>> game = ip.tabular(lambda x: x[:, 1], [2.1, 0.0], rows, imputer=ip.Neighbours(k=1))
        >>> game([[True, False]]).tolist()
        [20.0]
    """

    k: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.k is not None:
            check_int("k", self.k, minimum=1)

    def fit(self, background: Background) -> TableMasker:
        """Make the masker for this background."""
        return _NeighboursMasker(background, self.k, self.draws)


class _NeighboursMasker(RandomMasker):
    """A sample is one uniform number, which picks among the nearest rows."""

    conditional = True

    def __init__(self, background: Background, k: int | None, n_samples: int) -> None:
        super().__init__(background, n_samples)
        self._rows = background.shuffled(_MAX_SEARCHED_VALUES // len(background.player_of_column))
        n_rows = len(self._rows)
        if k is None:
            k = max(int(_DEFAULT_K_PER_ROOT * n_rows**0.5), _MIN_DEFAULT_K)
        self._k = min(k, n_rows)
        self._categorical = ~background.columns.numeric
        self._scales = background.distance_scales()
        self._always_finite = np.isfinite(self._rows).all(axis=0)
        self.name = f"the {self._k} nearest of {n_rows:,} background rows (conditional)"

    def identity(self) -> object:
        return ("neighbours", int(self._k))

    def draw(self, n_samples: int, rng: np.random.Generator) -> Floats:
        return rng.random((n_samples, 1))

    def fill(self, original: Floats, removed: Masks, samples: Floats) -> Floats:
        squared_differences = self._squared_differences(original)
        filled = np.empty(removed.shape)
        for rows, mask in runs_of_equal_masks(removed):
            distances = squared_differences @ ~mask  # the sum over the kept columns
            kth_distance = np.partition(distances, self._k - 1)[self._k - 1]
            nearest = np.flatnonzero(distances <= kth_distance)  # more than k if there are ties
            picks = (samples[rows, 0] * len(nearest)).astype(np.intp)
            filled[rows] = self._rows[nearest[picks]]
        return filled

    def _squared_differences(self, original: Floats) -> Floats:
        """What each column adds to the squared distance between each background row and `original`."""
        squares = self._rows - original
        np.divide(squares, self._scales, out=squares)
        np.square(squares, out=squares)
        squares[:, self._categorical] = np.where(squares[:, self._categorical] != 0, _MISMATCH, 0)

        # Where a difference is not finite, it only matters whether just one of the two values is missing.
        incomplete = np.flatnonzero(~(self._always_finite & np.isfinite(original)))
        one_is_missing = np.isnan(self._rows[:, incomplete]) != np.isnan(original[incomplete])
        penalties = np.where(one_is_missing, _MISMATCH, 0)
        squares[:, incomplete] = np.where(np.isfinite(squares[:, incomplete]), squares[:, incomplete], penalties)
        return squares
