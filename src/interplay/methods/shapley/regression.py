"""Weighted least squares with a normal prior on each coefficient, whose variances are learnt from the data.

This is sparse Bayesian learning (Tipping 2001, "Sparse Bayesian Learning and the Relevance Vector Machine"). The first
features are the *slopes*, one for each player. Others are added, and dropped, as the fit goes on.

Choosing features and priors fits noise too, and no residual shows that. So the last rows are *held out* until all is
chosen. They join the final solve, and tell how much too small the other residuals are.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.shapley.covariance import (
    Uncertainty,
    honest_growth,
    lower_times,
    to_inverse_cholesky,
    weighted_gram,
)

# Features are made in blocks of this many entries, which bounds the memory that many players take.
_ENTRIES_PER_BLOCK = 1 << 24
# A slope's prior variance is its own mean square, plus this share of the median over the players.
_MEDIAN_PRIOR_SHARE = 0.5
# The first guess at the noise makes the first step plain least squares, unless the regression is wide.
_FIRST_NOISE = 1e-9
_FIRST_WIDE_NOISE = 0.1
# A regression is wide with fewer rows than this for each slope. It can then fit anything, so its noise would collapse
# before the priors are learnt. A step leaves at least this share of it.
_WIDE_ROWS_PER_SLOPE = 1.4
_MIN_WIDE_NOISE_SHARE = 0.35
# The noise falls fast if a step leaves less than this share of it. With less noise than this, the fit is exact.
_FALLING_NOISE_SHARE = 0.05
_EXACT_NOISE = 1e-12
# Each penalty is at least this share of its feature's squared length, so collinear features can be solved for.
_JITTER = 1e-10
# These keep a divisor from being 0.
_MIN_VARIANCE = 1e-16
_MIN_FREEDOM = 1e-6
_MIN_UNEXPLAINED = 1e-3


class Rows(NamedTuple):
    """What a regression is fitted to. The arrays have one entry for each row.

    Attributes:
        masks: The slopes' features are their signs, times `slope_factors`.
        weights: Their mean is about 1.
        targets: Their size is about 1.
        unsampled_shares: The share of the masks of a row's size that is left to chance.
        n_held_out: The last rows, which take no part in any choice.
        repeat_variance: That of a target between calls to the model.
    """

    masks: Masks
    slope_factors: Floats
    weights: Floats
    targets: Floats
    unsampled_shares: Floats
    n_held_out: int
    repeat_variance: float


class Regression:
    """Minimises Σ weight · (target − features · coefficients)² + Σ noise / prior variance · coefficient².

    Attributes:
        coefficients: The posterior means, and `mean_squares` the posterior means of their squares.
        freedom: For each coefficient, how far the data decide it and not the prior, from 0 to 1.
        noise: The variance of what no feature explains, at a weight of 1.
        weighted_residuals: Those of the rows that are fitted.
    """

    def __init__(self, rows: Rows) -> None:
        n_rows, n = rows.masks.shape
        self.rows = rows
        self.n_slopes = n
        self.root_weights = np.sqrt(rows.weights)
        self.is_wide = n_rows < _WIDE_ROWS_PER_SLOPE * n
        self.noise = _FIRST_WIDE_NOISE if self.is_wide else _FIRST_NOISE
        self._n_fitted = n_rows - rows.n_held_out
        self._targets = rows.targets * self.root_weights
        self._block_size = _ENTRIES_PER_BLOCK // n
        self._all_slopes = self._make_slopes(slice(None)) if n_rows <= self._block_size else None
        self._others = np.zeros((0, n_rows))
        self._groups = np.arange(n)
        self._floors = np.zeros(n)
        self._priors = np.full(n, 1 / n)
        self._gram = np.zeros((n, n))
        self._moments = np.zeros(n)
        self._take_in(0, self._n_fitted)

    def add(self, features: Floats, priors: Floats, groups: Integers, floors: Floats) -> None:
        """Add features.

        Args:
            features: Shape (features, rows).
            priors: Their first prior variances, in units of the noise.
            groups: Rising numbers from 0. Features with the same one share a prior variance.
            floors: What is added to their prior variances throughout, in units of the noise.
        """
        weighted = features * self.root_weights
        fitted = weighted[:, : self._n_fitted]
        crossed = self._correlations(fitted.T)
        n_old = len(crossed)
        gram = np.empty((n_old + len(features),) * 2)
        gram[:n_old, :n_old] = self._gram
        gram[:n_old, n_old:] = crossed
        gram[n_old:, :n_old] = crossed.T
        gram[n_old:, n_old:] = fitted @ fitted.T
        self._gram = gram
        self._others = np.concatenate([self._others, weighted])
        self._moments = np.concatenate([self._moments, fitted @ self._targets[: self._n_fitted]])
        self._priors = np.concatenate([self._priors, self.noise * (priors + floors)])
        self._floors = np.concatenate([self._floors, floors])
        self._groups = np.concatenate([self._groups, self._groups[-1] + 1 + groups])

    def keep_last(self, is_kept: Masks) -> None:
        """Of the last features, drop those that are not kept."""
        if is_kept.all():
            return
        kept = np.concatenate([np.ones(len(self._gram) - len(is_kept), bool), is_kept])
        self._gram = self._gram[kept][:, kept]
        self._others = self._others[kept[self.n_slopes :]]
        self._moments = self._moments[kept]
        self._priors = self._priors[kept]
        self._groups = self._groups[kept]
        self._floors = self._floors[kept]

    @property
    def is_exact(self) -> bool:
        return self.noise < _EXACT_NOISE

    def learn(self, n_steps: int = 1) -> None:
        """Solve for the coefficients and then update the noise and the priors, so many times.

        It goes on while the noise falls fast, which it does on the way to an exact fit.
        """
        for _ in range(n_steps):
            noise_share = self._step()
        while noise_share < _FALLING_NOISE_SHARE and not self.is_exact:
            noise_share = self._step()

    def _step(self) -> float:
        """Returns the share of the noise that is left."""
        self._solve()
        inverse_diagonal = np.einsum("ij,ij->j", self._whitener, self._whitener)
        self.freedom = np.maximum(1 - self._penalties * inverse_diagonal, _MIN_FREEDOM)
        before = self.noise
        n_spare = max(self._n_fitted - self.freedom.sum(), 1)
        least_noise = _MIN_WIDE_NOISE_SHARE * before if self.is_wide else _MIN_VARIANCE
        self.noise = max(float(self.weighted_residuals @ self.weighted_residuals / n_spare), least_noise)
        self.mean_squares = self.coefficients**2 + self.noise * inverse_diagonal
        self._priors = self._updated_priors() + self.noise * self._floors + _MIN_VARIANCE
        return self.noise / before

    def _updated_priors(self) -> Floats:
        def group_sums(values: Floats | None) -> Floats:
            return np.bincount(self._groups, values)[self._groups].astype(float)

        # The update of expectation-maximisation is slow, and MacKay's overshoots. This is their geometric mean.
        slow = group_sums(self.mean_squares) / group_sums(None)
        priors = np.sqrt(slow * group_sums(self.coefficients**2) / group_sums(self.freedom))
        n = self.n_slopes
        # With few rows the slopes need that haste too. With many it would only shrink the small ones to 0.
        own = priors[:n] if self.is_wide else slow[:n]
        priors[:n] = own + _MEDIAN_PRIOR_SHARE * np.partition(own, n // 2)[n // 2]
        return priors

    def finish(self) -> None:
        """Take in the held-out rows, and solve once more."""
        self._take_in(self._n_fitted, len(self._targets))
        self._n_fitted = len(self._targets)
        self._solve()

    def _solve(self) -> None:
        n = self.n_slopes
        self._penalties = self.noise / self._priors + _JITTER * self._gram.diagonal()
        self._whitener = self._gram.copy()
        np.fill_diagonal(self._whitener, self._gram.diagonal() + self._penalties)
        to_inverse_cholesky(self._whitener)
        self.coefficients = (self._whitener @ self._moments) @ self._whitener
        fitted = slice(self._n_fitted)
        self.weighted_residuals = self._targets[fitted] - self.coefficients[n:] @ self._others[:, fitted]
        for block in self._blocks(0, self._n_fitted):
            self.weighted_residuals[block] -= self.coefficients[:n] @ self._slopes(block)

    @property
    def residuals(self) -> Floats:
        """Those of the finished fit, and 0 for a row that has no weight."""
        return self._unweighted(self.weighted_residuals)

    def _unweighted(self, values: Floats) -> Floats:
        is_weighed = self.root_weights > _MIN_VARIANCE
        return np.divide(values, self.root_weights, out=np.zeros(len(values)), where=is_weighed)

    def coefficients_for(self, targets: Floats) -> Floats:
        """Those for other targets, in shape (rows, k), under the same penalties."""
        return self._whitener.T @ (self._whitener @ self._correlations(targets * self.root_weights[:, None]))

    def uncertainty(self) -> Uncertainty:
        """The sandwich estimator (HC2) of the coefficients' covariance, plus the bias that the priors may cause."""
        rows = self.rows
        whitener = self._whitener.astype(np.float32)
        errors = np.abs(self.weighted_residuals)
        pulls = whitener * np.sqrt(self.noise * self._penalties).astype(np.float32)
        from_masks = pulls @ pulls.T
        from_repeats = np.zeros_like(from_masks) if rows.repeat_variance else 0
        for block in self._blocks(0, len(errors)):
            whitened = lower_times(whitener, self._features(block, np.float32))
            leverages = np.einsum("ij,ij->j", whitened, whitened)
            errors[block] /= np.sqrt(np.maximum(1 - leverages, _MIN_UNEXPLAINED))
            shares = rows.unsampled_shares[block]
            from_masks += weighted_gram(whitened, shares * errors[block] ** 2)
            if rows.repeat_variance:
                from_repeats += weighted_gram(whitened, (1 - shares) * rows.repeat_variance * rows.weights[block])
        growth = honest_growth(errors[rows.unsampled_shares > 0], rows.n_held_out)
        noise = growth * float(np.mean(rows.unsampled_shares * self._unweighted(errors) ** 2))
        return Uncertainty(whitener, growth * from_masks + from_repeats, noise)

    def _take_in(self, start: int, stop: int) -> None:
        for block in self._blocks(start, stop):
            features = self._features(block)
            self._gram += features @ features.T
            self._moments += features @ self._targets[block]

    def _correlations(self, columns: Floats) -> Floats:
        """The product of every feature with each of some weighted columns, over the fitted rows."""
        with_slopes = sum(self._slopes(block) @ columns[block] for block in self._blocks(0, self._n_fitted))
        return np.concatenate([with_slopes, self._others[:, : self._n_fitted] @ columns])

    def _blocks(self, start: int, stop: int) -> Iterator[slice]:
        return (slice(first, min(first + self._block_size, stop)) for first in range(start, stop, self._block_size))

    def _features(self, block: slice, dtype: DTypeLike = float) -> Floats:
        """The weighted features of some rows, in shape (features, rows)."""
        return np.concatenate([self._slopes(block), self._others[:, block]], dtype=dtype)

    def _slopes(self, block: slice) -> Floats:
        return self._make_slopes(block) if self._all_slopes is None else self._all_slopes[:, block]

    def _make_slopes(self, block: slice) -> Floats:
        signs = 2 * self.rows.masks[block].view(np.int8) - 1
        return signs.T * (self.rows.slope_factors[block] * self.root_weights[block])
