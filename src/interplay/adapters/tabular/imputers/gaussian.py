"""Conditional masking by a multivariate Gaussian, fitted to the columns themselves or to their normal scores.

Both maskers map each column to a latent variable with mean 0 and variance about 1, draw the removed latent variables
given the kept ones, and map the draws back. They differ only in that map.
"""

from dataclasses import dataclass
from typing import final

import numpy as np

from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.columns import transposed
from interplay.adapters.tabular.imputers.base import RandomImputer, RandomMasker, TableMasker
from interplay.adapters.tabular.numeric import numpy_dtype
from interplay.core.subsets import Floats, Masks, runs_of_equal_masks

# The covariance has at least this variance in every direction, so that constant and duplicate columns can be
# conditioned on.
_MIN_EIGENVALUE = 1e-9
# With fewer rows for each column, the columns would seem to determine each other. The covariance is then shrunk
# toward its diagonal, by Ledoit and Wolf's amount and at least by the minimum.
_MIN_ROWS_PER_COLUMN = 5
_MIN_SHRINKAGE = 0.01
# How many regression weights are cached. A mask's weights count as at least the minimum, for their overhead.
_MAX_CACHED_WEIGHTS = 1 << 22
_MIN_CACHE_ENTRY_SIZE = 1024


@final
@dataclass(frozen=True)
class Gaussian(RandomImputer):
    """Removed columns are drawn given the kept ones, from a Gaussian. Pass it as `imputer=`.

    All columns must hold numbers. Draws for a column of an integer dtype are rounded, and stay in its range.

    Args:
        draws: How many draws a score averages.

    Example:
        The second column is twice the first. The draws follow that line, even beyond the background's range.

        >>> import interplay as ip
        >>> import numpy as np
        >>> x = np.linspace(0, 1, 50)
        >>> rows = np.column_stack([x, 2 * x])
        >>> game = ip.tabular(lambda rows: rows[:, 1], [3.0, 0.0], rows, imputer=ip.Gaussian())
        >>> round(game([[True, False]]).item(), 2)
        6.0
    """

    def fit(self, background: Background) -> TableMasker:
        """Make the masker for this background."""
        return _GaussianMasker(background, self.draws)


@final
@dataclass(frozen=True)
class Copula(RandomImputer):
    """Removed columns are drawn given the kept ones, from a Gaussian copula. Pass it as `imputer=`.

    Only the dependence between columns is Gaussian, and every value drawn is one that its column has. All columns
    must hold numbers.

    Args:
        draws: How many draws a score averages.

    Example:
        The second column is 2 to the power of the first. The draws follow any such monotonic curve.

        >>> import interplay as ip
        >>> import numpy as np
        >>> x = np.arange(20.0)
        >>> rows = np.column_stack([x, 2**x])
        >>> game = ip.tabular(lambda rows: rows[:, 1], [10.0, 0.0], rows, imputer=ip.Copula())
        >>> round(game([[True, False]]).item())
        1024
    """

    def fit(self, background: Background) -> TableMasker:
        """Make the masker for this background."""
        return _CopulaMasker(background, self.draws)


class _GaussianMasker(RandomMasker):
    """The latent variables are the standardised columns. A sample is an unconditional draw of all of them."""

    conditional = True
    _distribution = "a Gaussian"

    def __init__(self, background: Background, n_samples: int) -> None:
        categorical = np.flatnonzero(~background.columns.numeric)
        if len(categorical):
            column_name = background.columns.names[categorical[0]]
            raise ValueError(
                f"Column {column_name!r} does not hold numbers, so {self._distribution} cannot impute it. "
                "Use imputer='trees' or 'neighbours'."
            )
        self.name = f"draws from {self._distribution} (conditional)"
        super().__init__(background, n_samples)
        self._cached_weights: dict[bytes, Floats] = {}

        eigenvalues, eigenvectors = np.linalg.eigh(self._latent_covariance())
        # Missing values can make eigenvalues negative. The size of the most negative one then serves as the floor.
        floor = max(_MIN_EIGENVALUE, -eigenvalues.min())
        eigenvalues = np.maximum(eigenvalues, floor)
        self._covariance_root = (eigenvectors * np.sqrt(eigenvalues)) @ eigenvectors.T
        self._precision = (eigenvectors / eigenvalues) @ eigenvectors.T

    def identity(self) -> object:
        return ("gaussian",)

    def draw(self, n_samples: int, rng: np.random.Generator) -> Floats:
        n_columns = len(self._covariance_root)
        return rng.standard_normal((n_samples, n_columns)) @ self._covariance_root

    def fill(self, original: Floats, removed: Masks, samples: Floats) -> Floats:
        """Turn each unconditional draw z into a draw given the row x, by Matheron's rule.

        With K the known columns and U the unknown ones, that draw is z_U + Σ_UK·Σ_KK⁻¹·(x − z)_K. In terms of the
        precision P = Σ⁻¹ it is x_U − P_UU⁻¹·P_U·(x − z), in which x_U cancels, and only P_UU has to be inverted.
        """
        latent = self._to_latent(original)
        missing = ~np.isfinite(latent)
        latent[missing] = 0
        filled = np.empty(removed.shape)
        for rows, mask in runs_of_equal_masks(removed):
            # A missing value cannot be conditioned on, even if it is kept.
            unknown = mask | missing
            filled[rows, unknown] = latent[unknown] - (latent - samples[rows]) @ self._regression_weights(unknown)
        for column in np.flatnonzero(removed.any(axis=0)).tolist():
            drawn = np.flatnonzero(removed[:, column])
            filled[drawn, column] = self._from_latent(filled[drawn, column], column)
        return filled

    def _latent_covariance(self) -> Floats:
        """The covariance of each pair of latent variables, over the rows in which both are present."""
        latent = self._to_latent(self._background.sample)
        present = np.isfinite(latent).astype(float)
        latent = np.where(present, latent, 0)
        covariance = latent.T @ latent / np.maximum(present.T @ present, 1)
        n_rows, n_columns = latent.shape
        if n_rows >= _MIN_ROWS_PER_COLUMN * n_columns:
            return covariance

        from sklearn.covariance import ledoit_wolf_shrinkage

        shrinkage = max(ledoit_wolf_shrinkage(latent, assume_centered=True), _MIN_SHRINKAGE)
        return (1 - shrinkage) * covariance + shrinkage * np.diag(covariance.diagonal())

    def _regression_weights(self, unknown: Masks) -> Floats:
        """The transpose of P_UU⁻¹·P_U, with shape (columns, unknown columns)."""
        key = unknown.tobytes()
        weights = self._cached_weights.get(key)
        if weights is None:
            weights = np.linalg.solve(self._precision[np.ix_(unknown, unknown)], self._precision[unknown]).T
            entry_size = max(weights.size, _MIN_CACHE_ENTRY_SIZE)
            if (len(self._cached_weights) + 1) * entry_size < _MAX_CACHED_WEIGHTS:
                self._cached_weights[key] = weights
        return weights

    def _to_latent(self, rows: Floats) -> Floats:
        """Map one encoded row, or several, to latent variables. A constant column becomes 0."""
        means, stds = self._background.moments
        return (rows - means) / np.where(stds > 0, stds, np.inf)

    def _from_latent(self, latent: Floats, column: int) -> Floats:
        """Map draws of one latent variable to values of its column."""
        means, stds = self._background.moments
        values = means[column] + stds[column] * latent
        columns = self._background.columns
        if not columns.integer_typed[column]:
            largest = float(np.finfo(numpy_dtype(columns.dtypes[column])).max)
            return values.clip(-largest, largest)
        known = self._background.distinct_values[column]
        if not len(known):
            return values
        return values.round().clip(known[0], known[-1])


class _CopulaMasker(_GaussianMasker):
    """The latent variables are normal scores: Φ⁻¹(F(x)), for each column's empirical distribution function F."""

    _distribution = "a Gaussian copula"

    def __init__(self, background: Background, n_samples: int) -> None:
        self._sorted_columns = [values.repeat(counts) for values, counts in background.value_counts]
        super().__init__(background, n_samples)

    def identity(self) -> object:
        return ("copula",)

    def _to_latent(self, rows: Floats) -> Floats:
        from scipy.special import ndtri

        columns = transposed(np.atleast_2d(rows))
        for values, known in zip(columns, self._sorted_columns, strict=True):
            if len(values) == 1:
                values[:] = ndtri(_empirical_cdf(values, known))
            else:
                # Searching is faster for sorted values, and each needs looking up only once.
                distinct, inverse = np.unique(values, return_inverse=True)
                values[:] = ndtri(_empirical_cdf(distinct, known))[inverse]
        return np.where(np.isnan(rows), np.nan, columns.T.reshape(rows.shape))

    def _from_latent(self, latent: Floats, column: int) -> Floats:
        from scipy.special import ndtr

        known = self._sorted_columns[column]
        if not len(known):
            return np.full(len(latent), np.nan)
        ranks = np.minimum(ndtr(latent) * len(known), len(known) - 1).astype(np.intp)
        return known[ranks]


def _empirical_cdf(values: Floats, known: Floats) -> Floats:
    """Each value's mid-rank among the n sorted `known` values, over n + 1. It is never 0 or 1."""
    n_below = known.searchsorted(values, "left")
    n_at_or_below = known.searchsorted(values, "right")
    return (n_below + n_at_or_below + 1) / (2 * len(known) + 2)
