"""Shapley values, with standard errors, from the scores of sampled masks.

The values depend only on the odd part of a game, (v(S) − v(N∖S))/2, which is why masks come with their complements.
With masks written as signs x = ±1, they are twice the slopes of KernelSHAP's weighted linear regression of that part
(Lundberg and Lee 2017, "A Unified Approach to Interpreting Model Predictions").

To that regression, interactions are noise. So it gets further features that absorb most of them. Their own Shapley
values are known and are added to the slopes', which leaves the estimate consistent.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from interplay.core.subsets import Floats, Masks

# Masks become floats in blocks of this many entries, which bounds the memory that many players take.
_ENTRIES_PER_BLOCK = 1 << 23

# There is one kernel feature for every so many pairs, within these bounds. More absorb more, at a cubic cost.
_PAIRS_PER_CENTRE = 12
_MIN_CENTRES = 80
_MAX_CENTRES = 512
# The penalty of the kernel ridge regression. The slopes have none.
_KERNEL_RIDGE = 1e-3
# Added to the diagonal of the normal equations, so that they can be solved when features are collinear.
_JITTER = 1e-7

# A player's bandwidth grows as this power of its importance, so the features spend themselves on those that matter.
_BANDWIDTH_EXPONENT = 1.5
# This share of the largest importance is added to each, since a player with no slope may still interact.
_IMPORTANCE_FLOOR = 0.03
# The sum of the bandwidths. The larger it is, the more the features consist of high orders.
_TOTAL_BANDWIDTH = 2
# Gauss-Legendre quadrature on −1 … 1, for the features' Shapley values. Six nodes are exact up to 12 players.
_QUADRATURE_NODES, _QUADRATURE_WEIGHTS = np.polynomial.legendre.leggauss(6)

# These two only keep a divisor from being 0.
_MIN_IMPORTANCE = 1e-12
_MIN_DIVISOR = 1e-9


class Design(NamedTuple):
    """One mask of each pair, the full one first, with its weight and the share of its size that is not sampled."""

    masks: Masks
    weights: Floats
    unsampled_share: Floats


def estimate_shapley_values(design: Design, odd_part: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The Shapley values and their standard errors, given the game's odd part on each of the design's masks."""
    n_pairs, n = design.masks.shape
    scale = np.abs(odd_part).max()
    if scale == 0:
        return np.zeros(n), np.zeros(n)
    centres = _pick_centres(n_pairs, rng)
    regression = _Regression(design, odd_part / scale, centres)
    values, variances = regression.solve()
    # What the fit misses of v(N) − v(∅) is shared equally, so that the values add up exactly.
    missing = 2 * regression.targets[0] - values.sum()
    return scale * (values + missing / n), scale * np.sqrt(variances)


def _pick_centres(n_pairs: int, rng: np.random.Generator) -> np.ndarray:
    """The rows of the design that kernel features are centred on: the full mask, and then random ones."""
    n_random = min(max(_MIN_CENTRES, n_pairs // _PAIRS_PER_CENTRE), _MAX_CENTRES)
    return np.append(0, 1 + rng.permutation(n_pairs - 1)[:n_random])


def _as_signs(masks: Masks) -> Floats:
    return masks * 2.0 - 1


class _Regression:
    """The weighted least-squares fit of `targets` by n slopes, followed by one kernel feature for each centre.

    With the features X, weights W and targets y, its normal equations are `gram` = XᵀWX and `moments` = XᵀWy.
    """

    def __init__(self, design: Design, targets: Floats, centres: np.ndarray) -> None:
        n_pairs, n = design.masks.shape
        n_features = n + len(centres)
        self.design = design
        self.targets = targets
        self.n_players = n
        self.gram = np.zeros((n_features, n_features))
        np.fill_diagonal(self.gram, _JITTER)
        self.moments = np.zeros(n_features)

        # The slopes alone are plain KernelSHAP, which is good enough to tell the kernel which players matter.
        self._add_linear_features()
        plain_slopes = np.linalg.solve(self.gram[:n, :n], self.moments[:n])
        self.kernel = _KernelFeatures(_as_signs(design.masks[centres]), importances=np.abs(plain_slopes))
        self.kernel_features = np.empty((n_pairs, len(centres)))
        self._add_kernel_features()
        # As in kernel ridge regression, the penalty is the kernel matrix of the centres.
        self.gram[n:, n:] += _KERNEL_RIDGE * self.kernel_features[centres]

    def solve(self) -> tuple[Floats, Floats]:
        """The Shapley values of the fitted function, and their variances."""
        solved = np.linalg.solve(self.gram, np.column_stack([self.moments, np.eye(len(self.gram))]))
        coefficients = solved[:, 0]
        inverse_gram = solved[:, 1:]
        return self._shapley_values(coefficients), self._jackknife_variances(coefficients, inverse_gram)

    def _shapley_values(self, coefficients: Floats) -> Floats:
        """Those of the function with these coefficients, which lie along the last axis."""
        slopes = coefficients[..., : self.n_players]
        kernel_coefficients = coefficients[..., self.n_players :]
        return 2 * slopes + kernel_coefficients @ self.kernel.shapley_values

    def _blocks(self) -> Iterator[tuple[slice, Floats]]:
        """Some rows of the design at a time, and their masks as signs."""
        block_size = _ENTRIES_PER_BLOCK // self.n_players
        for start in range(0, len(self.design.masks), block_size):
            rows = slice(start, start + block_size)
            yield rows, _as_signs(self.design.masks[rows])

    def _add_linear_features(self) -> None:
        n = self.n_players
        root_weights = np.sqrt(self.design.weights)
        for rows, signs in self._blocks():
            signs *= root_weights[rows, None]
            self.gram[:n, :n] += signs.T @ signs
            self.moments[:n] += (root_weights[rows] * self.targets[rows]) @ signs

    def _add_kernel_features(self) -> None:
        n = self.n_players
        for rows, signs in self._blocks():
            self.kernel_features[rows] = self.kernel(signs)
            weighted = self.kernel_features[rows] * self.design.weights[rows, None]
            self.gram[n:, :n] += weighted.T @ signs
            self.gram[n:, n:] += weighted.T @ self.kernel_features[rows]
            self.moments[n:] += self.targets[rows] @ weighted
        self.gram[:n, n:] = self.gram[n:, :n].T

    def _jackknife_variances(self, coefficients: Floats, inverse_gram: Floats) -> Floats:
        """The sum over the pairs of the squared change in each Shapley value when that pair is left out.

        Leaving out a row x with weight w and residual r changes the coefficients by gram⁻¹x · w·r / (1 − leverage).
        """
        variances = np.zeros(self.n_players)
        for rows, signs in self._blocks():
            weights = self.design.weights[rows]
            features = np.hstack([signs, self.kernel_features[rows]])
            directions = features @ inverse_gram.T
            leverages = weights * np.einsum("ij,ij->i", features, directions)
            residuals = self.targets[rows] - features @ coefficients
            steps = weights * residuals / np.maximum(1 - leverages, _MIN_DIVISOR)
            variances += (steps**2 * self.design.unsampled_share[rows]) @ self._shapley_values(directions) ** 2
        return variances


class _KernelFeatures:
    """One feature for each centre c, made of interactions of odd order alone, and with known Shapley values.

    With a bandwidth b_i for each player and a_i = tanh(b_i)·c_i, the feature of the signs x is proportional to

        sinh(Σ b_i·c_i·x_i) / Π cosh(b_i) − Σ a_i·x_i  =  Σ over T of size 3, 5, … of Π over i in T of a_i·x_i.

    Args:
        centres: Masks as signs, the full mask first.
        importances: A rough size of each player's effect.

    Attributes:
        shapley_values: Those of each feature, in shape (centres, players).
    """

    def __init__(self, centres: Floats, importances: Floats) -> None:
        bandwidths = (importances + _IMPORTANCE_FLOOR * importances.max() + _MIN_IMPORTANCE) ** _BANDWIDTH_EXPONENT
        bandwidths *= _TOTAL_BANDWIDTH / bandwidths.sum()
        self._scaled_centres = bandwidths * centres
        self._slopes = np.tanh(bandwidths) * centres
        self._cosh_product = np.cosh(bandwidths).prod()
        at_full_mask = self._unnormalised(centres[:1])[0]
        self._at_own_centre = max(at_full_mask[0], _MIN_DIVISOR)  # It is the same for every feature.
        self.shapley_values = self._unnormalised_shapley_values(at_full_mask) / self._at_own_centre

    def __call__(self, signs: Floats) -> Floats:
        """The features of some masks, in shape (masks, centres). Each is 1 at its own centre."""
        return self._unnormalised(signs) / self._at_own_centre

    def _unnormalised(self, signs: Floats) -> Floats:
        return np.sinh(signs @ self._scaled_centres.T) / self._cosh_product - signs @ self._slopes.T

    def _unnormalised_shapley_values(self, at_full_mask: Floats) -> Floats:
        """Player i gets a_i · (∫ Π over j ≠ i of (1 + t·a_j) dt − 2), with t from −1 to 1.

        That is because a product of the signs in T gives each member 2/|T| = ∫ t^(|T|−1) dt if |T| is odd.
        """
        n = self._slopes.shape[1]
        factors = 1 + _QUADRATURE_NODES[:, None, None] * self._slopes  # (nodes, centres, players)
        integrals = np.tensordot(_QUADRATURE_WEIGHTS, factors.prod(axis=2, keepdims=True) / factors, axes=1)
        values = self._slopes * (integrals - 2)
        # A feature is odd, so its values must add up to twice its value at the full mask.
        quadrature_errors = 2 * at_full_mask - values.sum(axis=1)
        values += (quadrature_errors / n)[:, None]
        return values
