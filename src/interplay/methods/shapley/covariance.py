"""Factorising a regression's equations, and the variance of what is computed from its coefficients."""

from typing import NamedTuple

import numpy as np

from interplay.core.subsets import Floats

# Student's 95 % factor for k degrees of freedom is about 1 + this / k times the normal one.
_STUDENT_EXCESS = 1.4
# For so many estimates it pays to factorise the covariance, whose rounding is under this share of its trace.
_MANY_MAPS_PER_FEATURE = 2
_SINGLE_ROUNDING = 1e-6
# A matrix of up to this many rows is factorised in one step.
_MAX_DIRECT_ROWS = 32
# From this many rows, SciPy's routines for triangular matrices are worth their import.
_MIN_LAPACK_ROWS = 1024
# This keeps a divisor from being 0.
_MIN_VARIANCE = 1e-16


class Uncertainty(NamedTuple):
    """How far a regression's coefficients may be off. Single precision is ample for that.

    Attributes:
        whitener: With it, their covariance is whitenerᵀ · `whitened_covariance` · whitener.
        noise: The variance of what no feature explains on masks outside the sample.
    """

    whitener: np.ndarray
    whitened_covariance: np.ndarray
    noise: float

    def variances(self, maps: Floats) -> Floats:
        """Those of `maps @ coefficients`."""
        if len(maps) > _MANY_MAPS_PER_FEATURE * len(self.whitener):
            rooted = maps.astype(np.float32) @ self._covariance_root()
            return np.einsum("ij,ij->i", rooted, rooted).astype(float)
        whitened = lower_times(self.whitener, maps.T.astype(np.float32, order="C")).T
        return np.maximum(np.einsum("ij,ij->i", whitened @ self.whitened_covariance, whitened), 0).astype(float)

    def _covariance_root(self) -> np.ndarray:
        covariance = self.whitened_covariance.astype(float)
        covariance += (_SINGLE_ROUNDING * covariance.trace() + _MIN_VARIANCE) * np.eye(len(covariance))
        return self.whitener.T @ np.linalg.cholesky(covariance).astype(np.float32)


def lower_times(lower: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The product of a lower triangular matrix and another, both in single precision."""
    if len(lower) < _MIN_LAPACK_ROWS:
        return lower @ matrix
    from scipy.linalg import blas

    return blas.strmm(1.0, lower.T, matrix.T, side=1).T


def weighted_gram(features: np.ndarray, weights: Floats) -> np.ndarray:
    scaled = features * np.sqrt(weights).astype(features.dtype)
    return scaled @ scaled.T


def honest_growth(errors: Floats, n_held_out: int) -> float:
    """The factor that makes the squares of all errors as large as those of the last, which no choice has seen."""
    if not n_held_out:
        return 1.0
    # Mean sizes are steadier than mean squares.
    ratio = max(errors[-n_held_out:].mean() / (errors.mean() + _MIN_VARIANCE), 1.0)
    return float(ratio * (1 + _STUDENT_EXCESS / n_held_out)) ** 2


def to_inverse_cholesky(matrix: Floats) -> None:
    """Overwrite a matrix with the lower triangular W for which WᵀW is its inverse.

    NumPy has no triangular solver, and SciPy's is slow to import, so that is left to large matrices.
    """
    if len(matrix) >= _MIN_LAPACK_ROWS:
        from scipy.linalg import cholesky, lapack

        # LAPACK's order of entries is the transpose of NumPy's.
        upper = cholesky(matrix.T, overwrite_a=True, check_finite=False)
        matrix[:] = lapack.dtrtri(upper, overwrite_c=True)[0].T
        return
    if len(matrix) <= _MAX_DIRECT_ROWS:
        matrix[:] = np.linalg.inv(np.linalg.cholesky(matrix))
        return
    half = len(matrix) // 2
    first = matrix[:half, :half]
    second = matrix[half:, half:]
    to_inverse_cholesky(first)
    below = matrix[half:, :half] @ first.T
    second -= below @ below.T
    to_inverse_cholesky(second)
    matrix[half:, :half] = -second @ (below @ first)
    matrix[:half, half:] = 0
