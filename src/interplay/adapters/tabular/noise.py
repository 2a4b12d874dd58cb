"""Small changes to a row that leave it a row the data could have held."""

from dataclasses import dataclass

import numpy as np

from interplay._utils.validation import (
    check_float,
)
from interplay.adapters.tabular.background import Background
from interplay.core.subsets import Floats


@dataclass(frozen=True)
class Noise:
    """Gaussian noise of `sigma` times each column's standard deviation.

    It leaves categories, codes, point masses and missing values alone, stays in a column's range and keeps
    integers whole. `plain` noise, as in the on-manifold paper, goes on every column of floats as it is.
    """

    sigma: float = 0.05
    plain: bool = False

    def __post_init__(self) -> None:
        check_float("noise", self.sigma, 0)

    def __str__(self) -> str:
        return f"{self.sigma:g} of a column's spread" + (", plain" if self.plain else "")

    def spreads(self, row: Floats, table: Background) -> Floats:
        """The noise's standard deviation in each column."""
        spreads = self.sigma * table.moments[1] * (np.isfinite(row) & table.columns.numeric)
        if self.plain:
            return spreads * [dtype.kind == "f" for dtype in table.columns.dtypes]
        massed = (table.point_masses == row).any(0)
        # Rounding would take back noise that is under a sixth of a unit.
        return np.where(table.discrete | massed | (table.whole & (spreads < 1 / 6)), 0, spreads)

    def added(self, row: Floats, table: Background, rng: np.random.Generator) -> Floats:
        spreads = self.spreads(row, table)
        noisy = row + spreads * rng.standard_normal(len(row))
        if not self.plain:
            for place in np.flatnonzero(spreads):
                low, high = table.distinct[place][[0, -1]]
                whole = table.whole[place] and row[place].is_integer()
                noisy[place] = np.clip(
                    noisy[place].round() if whole else noisy[place], min(low, row[place]), max(high, row[place])
                )
        return noisy
