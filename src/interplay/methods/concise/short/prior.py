"""How large each weight is likely to be, judged from a linear fit (empirical Bayes).

The prior is Student's t, under which most weights are faint and a few are large. Expectation maximisation finds each
weight's variance, as in sparse Bayesian learning (Tipping, 2001).
"""

import numpy as np

from interplay.core.subsets import Floats, Masks

_DEGREES_OF_FREEDOM = 1.5
_N_ROUNDS = 12
# A gradient is wrong by about a share of its size, which adds this share of its square to a weight's variance.
_GUESS_SHARE = 0.1
# The noise is taken to be at least this share of the variance, which keeps the equations solvable.
_MIN_NOISE = 1e-10
_MIN_FREE_SHARE = 0.05


def prior_variances(
    features: Floats, scores: Floats, weights: Floats, sampling_factor: float, is_guess: Masks, guess: Floats
) -> Floats:
    """The prior variance of each feature's weight.

    Args:
        features: Shape (masks, features), in complementary pairs.
        scores: With a variance of 1.
        weights: Those of the masks.
        sampling_factor: As in `Data`.
        is_guess: The feature, if any, that is made of all players' gradients. It has no prior.
        guess: What that feature holds of each other one.
    """
    # Only the difference within a pair says anything about a sum.
    differences = (features[::2] - features[1::2]) / 2
    targets = (scores[::2] - scores[1::2]) / 2
    pair_weights = 2 * weights[::2]
    gram = differences.T * pair_weights @ differences
    moments = (pair_weights * targets) @ differences
    total = float(pair_weights @ targets**2)
    pair_factor = 2 * sampling_factor

    noise = total / 2
    variances = np.full(len(moments), 2 * total / len(moments) + _MIN_NOISE)
    for _ in range(_N_ROUNDS):
        ridge = (noise * pair_factor + _MIN_NOISE) / np.where(is_guess, 1, variances)
        inverse = np.linalg.inv(gram + np.diag(ridge))
        solution = inverse @ moments
        n_parameters = len(ridge) - ridge @ inverse.diagonal()
        misfit = max(total - float(solution @ (2 * moments - gram @ solution)), 0.0)
        noise = misfit / max(1 - n_parameters * pair_factor, _MIN_FREE_SHARE)
        squares = solution**2 + noise * pair_factor * inverse.diagonal() + _MIN_NOISE
        typical = 1 / np.mean(1 / variances[~is_guess]) * np.mean((squares / variances)[~is_guess])
        expected = typical + _GUESS_SHARE * (solution[is_guess].sum() * guess) ** 2
        variances = (squares + _DEGREES_OF_FREEDOM * expected) / (1 + _DEGREES_OF_FREEDOM)
    return variances
