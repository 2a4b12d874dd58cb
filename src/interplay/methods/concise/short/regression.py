"""Least squares for a given set of terms, beside a straight sum of the players or a curve over that sum.

A curve over a weighted sum is a single-index model (Ichimura, 1993). It is fitted by Gauss-Newton steps in the
weights, each followed by the best monotone spline for those weights.

From a sample, every weight has a ridge penalty that shrinks it by what noise could account for (empirical Bayes).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from interplay.core.subsets import Floats, Integers
from interplay.methods.concise.short import spline
from interplay.methods.concise.short.data import Data
from interplay.methods.concise.short.spline import Spline
from interplay.methods.concise.terms import Term

# Keeps the equations solvable when terms are linearly dependent, as a, b, a AND b and a OR b are.
JITTER = 1e-12
# A weight's freedom: it is held at 0, it is shrunk, or the scores alone decide it.
FORBIDDEN, SHRUNK, FREE = range(3)
# A penalty that holds a weight at 0.
_FORBIDDING_RIDGE = 1e9
# The ridge is set again from the fit's own misfit, at most so often, until that keeps this share of the one before.
_RIDGE_ROUNDS = 10
_SETTLED_NOISE = 0.8
# The least share of the pairs of masks that the weights are taken to leave free.
_MIN_FREE_SHARE = 0.1
# Beside a curve, a single player's own term has this ridge, times the misfit. A mild curve hardly tells the two apart.
_DIRECT_RIDGE = 0.3
# The penalty on the differences between neighbouring slopes, times the misfit and the chance factor.
_ROUGHNESS = 2.0
_MIN_ROUGHNESS = 1e-10
_DIFFERENCES = np.diff(np.eye(spline.N_KNOTS), axis=0)
_SQUARED_DIFFERENCES = _DIFFERENCES.T @ _DIFFERENCES
_SLOPES_JITTER = JITTER * np.eye(spline.N_KNOTS)

# Gauss-Newton steps are tried at these lengths, and end once one gains less than this share, plus this amount.
_STEP_LENGTHS = (1.0, 0.4, 0.1)
_MIN_RELATIVE_GAIN = 0.01
_MIN_GAIN = 1e-7
_DAMPING = 1e-6
# A curve whose typical slope is below this is flat.
_MIN_SLOPE = 1e-6


@dataclass(frozen=True)
class Fit:
    """Terms with their effects, and the sum beside them.

    Attributes:
        weights: Those of `Data.features`. With a curve, they are scaled so that its mean squared slope is 1.
        ridge: The penalty on each of them.
        curve: None where the sum is straight.
        is_stable_choice: Whether the terms are just those that the elastic net chose beside a straight sum.
    """

    data: Data
    terms: tuple[Term, ...]
    indicators: Floats  # Shape (masks, terms).
    effects: Floats
    intercept: float
    weights: Floats
    ridge: Floats
    curve: Spline | None
    residuals: Floats
    is_stable_choice: bool = False

    @cached_property
    def misfit(self) -> float:
        """The mean squared error on unseen masks, which is about 1 − R²."""
        return _unseen_misfit(self.data, self.residuals, self.ridge)

    @property
    def n_interactions(self) -> int:
        return sum(len(term.members) > 1 for term in self.terms)

    @property
    def n_tangent(self) -> int:
        """The number of columns in `tangent`."""
        return 1 + len(self.weights) + (0 if self.curve is None else spline.N_KNOTS)

    @cached_property
    def tangent(self) -> Floats:
        """How the fitted scores change with the intercept, the weights and the curve's slopes, in that order."""
        features = self.data.features
        ones = np.ones((len(features), 1))
        if self.curve is None:
            return side_by_side(ones, features)
        sums = features @ self.weights
        return side_by_side(ones, self.curve.slope(sums)[:, None] * features, spline.basis(sums, self.curve.knots))

    @cached_property
    def penalty(self) -> Floats:
        """The matrix of the penalties on the parameters of `tangent`, followed by the effects."""
        n_weights = len(self.weights)
        if self.curve is None:
            return np.diag(np.concatenate([[0], self.ridge, np.zeros(len(self.terms))]) + JITTER)
        held_flat = np.where(self.curve.slopes > 0, 0, _FORBIDDING_RIDGE)
        direct = _direct_ridge(self.terms, self.misfit)
        penalty = np.diag(np.concatenate([[0], self.ridge + _DAMPING, held_flat, direct]) + JITTER)
        of_weights = slice(1, 1 + n_weights)
        of_slopes = slice(1 + n_weights, 1 + n_weights + spline.N_KNOTS)
        # Stretching the weights and squeezing the curve changes nothing, so their length is held.
        penalty[of_weights, of_weights] += np.outer(self.weights, self.weights) / (self.weights @ self.weights)
        penalty[of_slopes, of_slopes] += _roughness(self.data, self.misfit)
        return penalty


def side_by_side(*blocks: Floats) -> Floats:
    """Like `np.hstack`, but each column is contiguous, which makes long, narrow matrices much quicker to build."""
    return np.concatenate([block.T for block in blocks]).T


def weighted_gram(columns: Floats, weights: Floats) -> Floats:
    scaled = columns * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


def _normal_equations(data: Data, blocks: list[Floats], targets: Floats) -> tuple[Floats, Floats]:
    """The weighted Gram matrix of some blocks of columns, and their moments with the targets."""
    rows = np.empty((sum(block.shape[1] for block in blocks) + 1, len(targets)))
    start = 0
    for block in *blocks, targets[:, None]:
        np.multiply(block.T, data.root_weights, out=rows[start : start + block.shape[1]])
        start += block.shape[1]
    products = rows @ rows.T
    return products[:-1, :-1], products[-1, :-1]


def fit_straight(data: Data, terms: Sequence[Term], freedom: Integers | None = None) -> Fit:
    """Fit terms beside a straight sum of the features, each with its `freedom`."""
    n_weights = data.features.shape[1]
    indicators = data.indicators(terms).T.astype(float)
    products = data.gram(terms, data.scores)
    gram = products[:-1, :-1]
    moments = products[-1, :-1]

    # The ridge follows the noise, which follows the fit.
    misfit = 1.0
    for _ in range(_RIDGE_ROUNDS if data.sampling_factor else 1):
        ridge = _shrinking_ridge(data, misfit, freedom)
        penalties = np.concatenate([[0], ridge, np.zeros(len(terms))]) + JITTER
        solution = np.linalg.solve(gram + np.diag(penalties), moments)
        weights = solution[1 : 1 + n_weights]
        effects = solution[1 + n_weights :]
        residuals = data.scores - solution[0] - data.features @ weights - indicators @ effects
        misfit_before, misfit = misfit, _unseen_misfit(data, residuals, ridge)
        if misfit > _SETTLED_NOISE * misfit_before or misfit < JITTER**2:
            break
    return Fit(data, tuple(terms), indicators, effects, solution[0], weights, ridge, None, residuals)


def fit_curved(start: Fit, terms: Sequence[Term], max_steps: int, freedom: Integers | None = None) -> Fit | None:
    """Fit terms beside a curve, from the weights of another fit. None says that the curve is flat."""
    data = start.data
    indicators = data.indicators(terms).T.astype(float)
    weights = start.weights if freedom is None else start.weights * (freedom != FORBIDDEN)
    fit = _best_curve(data, tuple(terms), indicators, weights, start.misfit, freedom)
    for _ in range(max_steps):
        if fit is None:
            break
        better = _gauss_newton_step(fit, freedom)
        if better is None:
            break
        gain = fit.misfit - better.misfit
        if gain > 0:
            fit = better
        if gain < _MIN_RELATIVE_GAIN * fit.misfit + _MIN_GAIN:
            break
    return fit


def refit(fit: Fit, terms: Sequence[Term], max_steps: int, freedom: Integers | None = None) -> Fit:
    """Fit other terms beside the same kind of sum."""
    curved = None if fit.curve is None else fit_curved(fit, terms, max_steps, freedom)
    if curved is not None:
        return curved
    if fit.data.has_sum:  # Single players are part of a straight sum.
        terms = [term for term in terms if len(term.members) > 1]
    return fit_straight(fit.data, terms, freedom)


def _gauss_newton_step(fit: Fit, freedom: Integers | None) -> Fit | None:
    data = fit.data
    n_weights = len(fit.weights)
    gram, gradient = _normal_equations(data, [fit.tangent, fit.indicators], fit.residuals)
    gradient[1 : 1 + n_weights] -= fit.ridge * fit.weights
    gradient[fit.n_tangent :] -= _direct_ridge(fit.terms, fit.misfit) * fit.effects
    step = np.linalg.solve(gram + fit.penalty, gradient)[1 : 1 + n_weights]
    if freedom is not None:
        step *= freedom != FORBIDDEN

    def objective(other: Fit) -> float:
        return float(data.weights @ other.residuals**2 + fit.ridge @ other.weights**2)

    to_beat = objective(fit)
    for length in _STEP_LENGTHS:
        trial = _best_curve(data, fit.terms, fit.indicators, fit.weights + length * step, fit.misfit, freedom)
        if trial is not None and objective(trial) < to_beat:
            return trial
    return None


def _best_curve(
    data: Data, terms: tuple[Term, ...], indicators: Floats, weights: Floats, misfit: float, freedom: Integers | None
) -> Fit | None:
    """The best spline and effects for fixed weights. `misfit` is a guess, which sets the penalties."""
    from interplay.methods.concise.short.compiled.active_set import nonnegative_minimum

    sums = data.features @ weights
    if sums.max() - sums.min() < _MIN_SLOPE:
        return None
    knots = spline.place_knots(sums, data.weights)
    basis = spline.basis(sums, knots)
    gram, moments = _normal_equations(data, [np.ones((len(sums), 1)), indicators, basis], data.scores)

    # The intercept and the effects are eliminated, which leaves a non-negative problem in the slopes.
    free = slice(1 + len(terms))
    bound = slice(1 + len(terms), None)
    free_ridge = np.diag(np.append(0, _direct_ridge(terms, misfit)) + JITTER)
    solved = np.linalg.solve(gram[free, free] + free_ridge, np.column_stack([gram[free, bound], moments[free]]))
    reduced_gram = gram[bound, bound] - gram[bound, free] @ solved[:, :-1] + _roughness(data, misfit)
    slopes = nonnegative_minimum(reduced_gram, moments[bound] - gram[bound, free] @ solved[:, -1], spline.N_KNOTS)
    stretch = np.sqrt(data.weights @ np.interp(sums, knots, slopes) ** 2)
    if stretch < _MIN_SLOPE:
        return None
    others = solved[:, -1] - solved[:, :-1] @ slopes
    residuals = data.scores - others[0] - indicators @ others[1:] - basis @ slopes

    weights = stretch * weights
    ridge = _shrinking_ridge(data, _unseen_misfit(data, residuals, _shrinking_ridge(data, misfit, freedom)), freedom)
    curve = Spline(stretch * knots, slopes / stretch)
    return Fit(data, terms, indicators, others[1:], others[0], weights, ridge, curve, residuals)


def _shrinking_ridge(data: Data, misfit: float, freedom: Integers | None) -> Floats:
    ridge = np.zeros(len(data.loadings))
    if data.sampling_factor and len(ridge):
        ridge = np.where(data.is_guess, 0, misfit * data.sampling_factor / data.prior_variances)
    if freedom is None:
        return ridge
    return np.where(freedom == FORBIDDEN, _FORBIDDING_RIDGE, ridge * (freedom != FREE))


def _unseen_misfit(data: Data, residuals: Floats, ridge: Floats) -> float:
    """Generalised cross-validation. The weights fit the differences within pairs, so only those are flattered."""
    misfit = float(data.weights @ residuals**2)
    if not data.sampling_factor:
        return misfit
    of_differences = float(data.weights[::2] @ (residuals[::2] - residuals[1::2]) ** 2) / 2
    # A player's feature has a variance of 1/4.
    n_parameters = (1 / (1 + 4 * ridge)).sum()
    free_share = max(1 - 2 * n_parameters * data.sampling_factor, _MIN_FREE_SHARE)
    return float(misfit + of_differences * (1 / free_share**2 - 1))


def _direct_ridge(terms: Sequence[Term], misfit: float) -> Floats:
    return np.array([_DIRECT_RIDGE * misfit * (len(term.members) == 1) for term in terms])


def _roughness(data: Data, misfit: float) -> Floats:
    strength = _ROUGHNESS * misfit * data.chance_factor + _MIN_ROUGHNESS
    return strength * _SQUARED_DIFFERENCES + _SLOPES_JITTER
