"""A Gaussian process over masks (Rasmussen and Williams, 2006), with the settings that its scores make most probable.

    covariance(x, y) = level + signal · (exp(interaction · G) − 1) / interaction + roughness · [x = y]
    G = 4 Σ relevance[i] · (x[i] − centre) · (y[i] − centre)

With a small `interaction` the score is a sum. Otherwise players interact in proportion to the product of their
relevances, so a few strong players may do anything together while the weak ones are shrunk. With a `centre` near 1 they
do so where they are missing, as under an OR or a log-probability's ceiling, and near 0 where they are kept.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from interplay.core.subsets import Floats, Masks, to_keys
from interplay.methods.sampling.sample import Sample

# The variance of the mean score. All variances are shares of that of the scores.
_LEVEL = 4.0
# The prior of each setting: its mean, its deviation and its bounds. All but the centre are logarithms.
_RELEVANCE_PRIOR = (0.0, 1.5, -12.0, 12.0)
_CENTRE_PRIOR = (0.5, 0.3, 0.0, 1.0)
_INTERACTION_PRIOR = (-1.0, 1.5, -8.0, 1.0)
_SIGNAL_PRIOR = (-1.0, 2.0, -12.0, 4.0)
_ROUGHNESS_PRIOR = (-5.0, 2.5, -13.0, 1.0)
# The search for the settings ends once a step gains less than this share of the log probability.
_TOLERANCE = 1e-4
_MAX_STEPS = 60
# An end is followed up to this share of the other scores' range beyond them.
_REACH = 0.75


class _Settings(NamedTuple):
    relevances: Floats  # They sum to 1.
    centre: float
    interaction: float
    signal: float
    roughness: float

    @classmethod
    def from_vector(cls, vector: Floats) -> "_Settings":
        relevances = np.exp(vector[:-4])
        return cls(relevances / relevances.sum(), float(vector[-4]), *np.exp(vector[-3:]).tolist())

    def products(self, first: Masks, second: Masks) -> Floats:
        """G, for each two masks."""
        return ((first - self.centre) * (4 * self.relevances)) @ (second - self.centre).T

    def covariance(self, first: Masks, second: Masks) -> Floats:
        covariance = np.exp(self.interaction * self.products(first, second))
        covariance *= self.signal / self.interaction
        covariance += _LEVEL - self.signal / self.interaction
        _, first_rows, second_rows = np.intersect1d(to_keys(first), to_keys(second), return_indices=True)
        covariance[first_rows, second_rows] += self.roughness
        return covariance


def with_ends_in_reach(sample: Sample) -> Sample:
    """The sample, with what the other masks imply for an end that scores far beyond them all.

    A prompt without any passage often does. Such a step says nothing of the masks between the ends.
    """
    others = sample.scores[2:]
    reach = _REACH * np.ptp(others)
    is_far = (sample.scores < others.min() - reach) | (sample.scores > others.max() + reach)
    scores = np.where(is_far, others[0], sample.scores)
    if reach and is_far.any():
        scores[is_far] = Surrogate(sample.take(np.flatnonzero(~is_far))).predict(sample.masks[is_far])
    return replace(sample, scores=scores)


class Surrogate:
    """The process that fits a sample's scores, which must not all be equal."""

    def __init__(self, sample: Sample) -> None:
        masks = sample.masks
        scores = sample.scores
        # Dividing by the range first keeps the squares from overflowing or vanishing.
        score_range = float(np.ptp(scores))
        self._scale = score_range * float(((scores - scores[0]) / score_range).std())
        self._mean = float(scores.mean())
        standardised = (scores - self._mean) / self._scale
        noise = sample.noise_variance / self._scale / self._scale
        self._masks = masks
        self._settings = _most_probable_settings(masks, standardised, noise)
        self._whitener = _inverse_factor(self._settings.covariance(masks, masks) + noise * np.eye(len(masks)))
        self._duals = self._whitener @ standardised @ self._whitener

    @property
    def relevances(self) -> Floats:
        """Each player's share in how the score varies, alone or with others."""
        return self._settings.relevances

    def predict(self, masks: Masks) -> Floats:
        """The expected scores of distinct masks."""
        return self._mean + self._scale * (self._duals @ self._settings.covariance(self._masks, masks))

    def draw(self, masks: Masks, rng: np.random.Generator) -> Floats:
        """Scores that distinct masks might have, apart from the noise between calls."""
        explained = self._whitener @ self._settings.covariance(self._masks, masks)
        variances, directions = np.linalg.eigh(self._settings.covariance(masks, masks) - explained.T @ explained)
        return self.predict(masks) + self._scale * directions @ rng.normal(0, np.sqrt(np.maximum(variances, 0)))

    def shapley_values(self) -> Floats:
        """Those of the expected scores. The covariance with one mask is made of two products over the players."""
        relevances, centre, interaction, signal, roughness = self._settings
        exponents = 4 * interaction * relevances * (self._masks - centre)
        smooth = _values_of_products(np.exp(-centre * exponents), np.exp((1 - centre) * exponents))
        rough = _values_of_products((~self._masks).astype(float), self._masks.astype(float))
        return self._scale * self._duals @ (signal / interaction * smooth + roughness * rough)


def _values_of_products(if_removed: Floats, if_kept: Floats) -> Floats:
    """For each row, the Shapley values of a product of one factor for each player, by Owen's integral (1972)."""
    nodes, weights = np.polynomial.legendre.leggauss(if_kept.shape[1] // 2 + 1)
    values = np.zeros(if_kept.shape)
    for presence, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
        factors = if_removed + presence * (if_kept - if_removed)
        values += weight * factors.prod(1, keepdims=True) / factors
    return values * (if_kept - if_removed)


def _inverse_factor(covariance: Floats) -> Floats:
    """The inverse of the lower Cholesky factor."""
    from scipy.linalg.lapack import dtrtri

    return dtrtri(np.linalg.cholesky(covariance), lower=True)[0]


def _most_probable_settings(masks: Masks, scores: Floats, noise: float) -> _Settings:
    from scipy.optimize import Bounds, minimize

    priors = [_RELEVANCE_PRIOR] * masks.shape[1] + [_CENTRE_PRIOR, _INTERACTION_PRIOR, _SIGNAL_PRIOR, _ROUGHNESS_PRIOR]
    means, deviations, lows, highs = np.array(priors).T

    # The search is quicker in units of the prior's deviations.
    def objective(steps: Floats) -> tuple[float, Floats]:
        value, gradient = _surprise(_Settings.from_vector(means + deviations * steps), masks, scores, noise)
        return value + float(steps @ steps) / 2, deviations * gradient + steps

    bounds = Bounds((lows - means) / deviations, (highs - means) / deviations)
    options = {"ftol": _TOLERANCE, "maxiter": _MAX_STEPS}
    found = minimize(objective, np.zeros(len(means)), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return _Settings.from_vector(means + deviations * found.x)


def _surprise(settings: _Settings, masks: Masks, scores: Floats, noise: float) -> tuple[float, Floats]:
    """The negative log marginal likelihood, and its gradient in the vector of the settings."""
    relevances, centre, interaction, signal, roughness = settings
    products = settings.products(masks, masks)
    smooth = np.expm1(interaction * products) * (signal / interaction)
    whitener = _inverse_factor(smooth + _LEVEL + (roughness + noise) * np.eye(len(masks)))
    inverse = whitener.T @ whitener
    duals = inverse @ scores
    value = scores @ duals / 2 - np.log(whitener.diagonal()).sum()

    by_covariance = (inverse - duals[:, None] * duals) / 2
    by_products = by_covariance * (signal + interaction * smooth)
    centred = masks - centre
    pulls = by_products @ centred
    by_relevances = 4 * (centred * pulls).sum(0)
    by_signal = np.vdot(by_covariance, smooth)
    by_others = [
        -8 * pulls.sum(0) @ relevances,
        np.vdot(by_products, products) - by_signal,
        by_signal,
        roughness * by_covariance.trace(),
    ]
    return float(value), np.append(relevances * (by_relevances - relevances @ by_relevances), by_others)
