"""Means over samples, with percentile intervals from a bootstrap.

A replicate is the plain mean (the first one) or the mean of a bootstrap resample. All are weighted sums of the same
samples, so one matrix product gives them, and whatever is computed from a mean is computed from each replicate alike.
"""

import threading
from functools import cache, lru_cache

import numpy as np
from threadpoolctl import ThreadpoolController

from interplay.core.subsets import Floats

# One less than a round number, so that the usual percentiles fall exactly on a resample.
_N_RESAMPLES = 399
# The most entries in the matrix of weights. Where samples are too many for it, blocks of them are resampled.
_MAX_WEIGHTS = 1 << 21

# The limit on BLAS threads holds for the whole process, so only one thread at a time may set and restore it.
_blas_limit_lock = threading.Lock()


class Bootstrap:
    """The replicates of a mean over `n_samples` samples, and their intervals. A single sample is not resampled."""

    def __init__(self, n_samples: int, confidence: float) -> None:
        self._n_samples = n_samples
        self._weights = _replicate_weights(n_samples)
        self.n_replicates = self._weights.shape[1]
        n_in_tail = round((1 - confidence) / 2 * (_N_RESAMPLES + 1))
        self._bound_ranks = [n_in_tail - 1, _N_RESAMPLES - n_in_tail]

    def means(self, values: Floats) -> Floats:
        """Turn shape (..., samples, width) into (..., replicates, width)."""
        values = values.swapaxes(-1, -2)
        n_blocks = len(self._weights)
        if n_blocks == self._n_samples:
            means = self._weighted_sums(values) / self._n_samples
        else:
            starts = np.arange(n_blocks) * self._n_samples // n_blocks
            block_sums = np.add.reduceat(values, starts, axis=-1)
            block_sizes = np.diff(starts, append=self._n_samples)
            means = self._weighted_sums(block_sums) / (block_sizes @ self._weights)
        return means.swapaxes(-1, -2)

    def intervals(self, replicates: Floats) -> Floats:
        """Turn shape (sets, replicates, subsets) into (3, sets, subsets): the estimate, its low and its high bound.

        With a single sample there are no bounds, and the first axis has length 1.
        """
        if self._n_samples == 1:
            return replicates.swapaxes(0, 1)
        estimates = replicates[:, :1]
        bounds = np.sort(replicates[:, 1:], axis=1)[:, self._bound_ranks]
        return np.concatenate([estimates, bounds], axis=1).swapaxes(0, 1)

    def _weighted_sums(self, values: Floats) -> Floats:
        # After a product, BLAS threads keep spinning, and would take half the processor from the model's next call.
        with _blas_limit_lock, _blas_controller().limit(limits=1):
            sums = values.reshape(-1, len(self._weights)) @ self._weights
        return sums.reshape(*values.shape[:-1], -1)


@lru_cache(maxsize=4)
def _replicate_weights(n_samples: int) -> Floats:
    """How often each sample, or block of samples, counts in each replicate. The shape is (blocks, replicates)."""
    if n_samples == 1:
        return np.ones((1, 1))
    n_blocks = min(n_samples, _MAX_WEIGHTS // _N_RESAMPLES)
    # The samples are random already, so the same resamples can serve every explanation.
    rng = np.random.default_rng(0)
    resamples = rng.multinomial(n_blocks, np.full(n_blocks, 1 / n_blocks), size=_N_RESAMPLES)
    return np.vstack([np.ones(n_blocks), resamples]).T.copy()


@cache
def _blas_controller() -> ThreadpoolController:
    """Finding the BLAS libraries is slow, so it is done once."""
    return ThreadpoolController().select(user_api="blas")
