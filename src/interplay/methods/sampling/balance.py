"""The error of a mean over samples that were chosen to match the background.

Such a mean is far closer to the background's than the samples' variance suggests, but only as far as the values follow
the features that were matched. So each estimate's values are regressed on a few of the features, whose imbalance is
known. That gives a known part of the error, and the residuals give the variance of the rest. It is the regression
estimator of survey sampling, used for its error alone.
"""

from typing import NamedTuple

import numpy as np

from interplay.core.subsets import Floats

# A regression takes at most this many features, and needs this many samples for each.
_MAX_FEATURES = 8
_SAMPLES_PER_FEATURE = 10
# The best of N useless features explains about 2·log N times the variance of the residuals. A feature is taken if it
# explains more than this multiple of log N.
_CHANCE_FACTOR = 1.5
# Where features outnumber the samples, some fit any values. With x = log(features / samples), a feature must then
# explain the first multiple of x more, and it uses up the second multiple of x more degrees of freedom.
_CROWDED_CHANCE_FACTOR = 2.0
_CROWDED_FREEDOM_FACTOR = 1.5
_MIN_DEGREES_OF_FREEDOM = 5
# This share of the variance is always left unexplained. The samples may fit a step that is not quite at a feature's.
_MIN_RESIDUAL_SHARE = 0.014
# A sample with a higher leverage than this decides its own fitted value more than all others together do.
_HIGH_LEVERAGE = 0.5
# Estimates are regressed in chunks of this many estimates × features, which bounds the memory.
_MAX_CHUNK_ENTRIES = 1 << 21
# A feature that varies less than this over the samples is constant.
_MIN_NORM = 1e-4
_NORMAL_KURTOSIS = 3


class MeanError(NamedTuple):
    """For each estimate: the known part of its error, the variance of the rest, and that one's degrees of freedom."""

    shifts: Floats
    variances: Floats
    degrees_of_freedom: Floats


def mean_error(values: Floats, features: Floats | None) -> MeanError:
    """The error of the mean of each row of `values`, whose shape is (estimates, samples).

    Args:
        values: Each estimate under each sample.
        features: Shape (samples, features), with the mean 0 over the background. None is for independent samples.
    """
    n_estimates, n_samples = values.shape
    if features is None or n_samples < 2 * _SAMPLES_PER_FEATURE or not n_estimates:
        degrees_of_freedom = _degrees_of_freedom(values - values.mean(1, keepdims=True), n_samples - 1)
        return MeanError(np.zeros(n_estimates), values.var(1, ddof=1) / n_samples, degrees_of_freedom)
    imbalances = features.mean(0)
    centred = (features - imbalances).T
    norms = np.linalg.norm(centred, axis=1)
    norms[norms < _MIN_NORM] = np.inf
    chunk_size = max(_MAX_CHUNK_ENTRIES // max(len(norms), _MAX_FEATURES * n_samples), 1)
    normalised = centred / norms[:, None]
    rough = normalised.T.astype(np.float32)
    chunks = [
        _regress(values[start : start + chunk_size], normalised, rough, imbalances / norms)
        for start in range(0, n_estimates, chunk_size)
    ]
    return MeanError(*map(np.concatenate, zip(*chunks, strict=True)))


def _regress(values: Floats, features: Floats, rough_features: np.ndarray, imbalances: Floats) -> MeanError:
    """Orthogonal matching pursuit for all estimates at once.

    Each row of `features` has the mean 0 and the norm 1. `rough_features` is their transpose in single precision,
    which is enough to choose among them.
    """
    n_estimates, n_samples = values.shape
    max_steps = min(_MAX_FEATURES, n_samples // _SAMPLES_PER_FEATURE)
    residuals = values - values.mean(1, keepdims=True)
    floors = _MIN_RESIDUAL_SHARE * (residuals**2).sum(1)
    crowding = max(np.log(len(features) / n_samples), 0)
    chance_share = (_CHANCE_FACTOR * np.log(len(features) + 1) + _CROWDED_CHANCE_FACTOR * crowding) / n_samples

    basis = np.zeros((n_estimates, max_steps, n_samples))
    basis_imbalances = np.zeros((n_estimates, max_steps))
    shifts = np.zeros(n_estimates)
    n_used = np.zeros(n_estimates)
    active = np.flatnonzero(floors)
    for step in range(max_steps):
        correlations = (residuals[active] / np.sqrt(floors[active, None])).astype(np.float32) @ rough_features
        best = np.abs(correlations, out=correlations).argmax(1)
        overlaps = np.einsum("eks,es->ek", basis[active, :step], features[best])
        directions = features[best] - np.einsum("ek,eks->es", overlaps, basis[active, :step])
        lengths = np.maximum(np.linalg.norm(directions, axis=1), _MIN_NORM)
        directions /= lengths[:, None]
        new_imbalances = (imbalances[best] - (overlaps * basis_imbalances[active, :step]).sum(1)) / lengths
        slopes = (residuals[active] * directions).sum(1)
        helps = slopes**2 > chance_share * np.maximum((residuals[active] ** 2).sum(1), floors[active])
        active = active[helps]
        if not len(active):
            break
        basis[active, step] = directions[helps]
        basis_imbalances[active, step] = new_imbalances[helps]
        residuals[active] -= slopes[helps, None] * directions[helps]
        shifts[active] += slopes[helps] * new_imbalances[helps]
        n_used[active] += 1

    used_up = n_used * (1 + _CROWDED_FREEDOM_FACTOR * crowding)
    n_free = np.maximum(n_samples - 1 - used_up, _MIN_DEGREES_OF_FREEDOM)
    # A few features can follow a single outlier, and leave it no residual. Left out of the regression, it has one.
    leverages = 1 / n_samples + np.einsum("eks,eks->es", basis, basis)
    left_out = residuals / np.maximum(1 - leverages, _MIN_NORM)
    squares = np.where(leverages > _HIGH_LEVERAGE, left_out, residuals) ** 2
    residual_variances = np.maximum(squares.sum(1), floors) / n_free
    variances = residual_variances * (1 / n_samples + (basis_imbalances**2).sum(1))
    return MeanError(shifts, variances, _degrees_of_freedom(residuals, n_free))


def _degrees_of_freedom(residuals: Floats, n_free: Floats | int) -> Floats:
    """Satterthwaite's. A variance that rests on a few large residuals is as doubtful as one of a few samples."""
    largest = np.abs(residuals).max(1, keepdims=True)
    squares = np.divide(residuals, largest, out=np.ones_like(residuals), where=largest > 0) ** 2
    return np.minimum(_NORMAL_KURTOSIS * squares.sum(1) ** 2 / (squares**2).sum(1), n_free)
