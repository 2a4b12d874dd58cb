"""Small random changes to a row, which leave it a row that the data could have held.

Churn and `OnManifold` explain such perturbed rows to tell stable effects from accidental ones.
"""

from dataclasses import dataclass
from typing import final

import numpy as np

from interplay._utils.validation import check_float
from interplay.adapters.tabular.background import Background
from interplay.core.subsets import Floats

# An integer column gets no noise below this standard deviation. Rounding would undo all of it up to 3σ = 1/2.
_MIN_INTEGER_STD = 1 / 6


@final
@dataclass(frozen=True)
class Noise:
    """Gaussian noise on a row, in proportion to each column's standard deviation. Pass it as `noise=`.

    It leaves categories, codes, missing values and any value that a tenth of the rows share alone. It stays in a
    column's range, and keeps integers whole.

    Args:
        sigma: The noise's standard deviation, as a share of the column's.
        plain: Put the noise on every column of floats, without those rules, as the on-manifold paper does.

    Example:
        The model sees only the first column, which holds the codes 0, 1 and 2. Only plain noise moves them.

        >>> import interplay as ip
        >>> import numpy as np
        >>> rows = np.column_stack([np.arange(99) % 3, np.linspace(0, 1, 99)])
        >>> def perturbed_prediction(noise):
        ...     game = ip.tabular(lambda x: x[:, 0], rows[1], rows, noise=noise)
        ...     return game.perturbed(0)([[True, True]]).item()
        >>> perturbed_prediction(ip.Noise(0.1))
        1.0
        >>> perturbed_prediction(ip.Noise(0.1, plain=True)) == 1.0
        False
    """

    sigma: float = 0.05
    plain: bool = False

    def __post_init__(self) -> None:
        check_float("noise", self.sigma, minimum=0)

    def __str__(self) -> str:
        text = f"{self.sigma:g} of a column's spread"
        return f"{text}, plain" if self.plain else text

    def stds(self, row: Floats, background: Background) -> Floats:
        """The noise's standard deviation in each column of encoded rows. It is 0 where the value must stay."""
        _, column_stds = background.moments
        stds = self.sigma * column_stds
        movable = np.isfinite(row) & background.columns.numeric
        if self.plain:
            is_float = np.array([dtype.kind == "f" for dtype in background.columns.dtypes])
            return np.where(movable & is_float, stds, 0)
        masses = background.point_masses
        on_point_mass = (masses[~np.isnan(masses).all(axis=1)] == row[..., None, :]).any(axis=-2)
        lost_in_rounding = background.integer_valued & (stds < _MIN_INTEGER_STD)
        fixed = background.discrete | on_point_mass | lost_in_rounding
        return np.where(movable & ~fixed, stds, 0)

    def perturb(self, row: Floats, background: Background, rng: np.random.Generator) -> Floats:
        """A copy of an encoded row with the noise added."""
        stds = self.stds(row, background)
        # Arithmetic need not keep the bits that tell one kind of missing value from another.
        noisy = np.where(stds > 0, row + stds * rng.standard_normal(len(row)), row)
        if self.plain:
            return noisy
        for column in np.flatnonzero(stds):
            value = noisy[column]
            if background.integer_valued[column] and row[column].is_integer():
                value = value.round()
            # The row's own value may lie outside the background's range, and then widens it.
            known = background.distinct_values[column]
            lowest = min(known[0], row[column])
            highest = max(known[-1], row[column])
            noisy[column] = np.clip(value, lowest, highest)
        return noisy
