"""What is said beside rows that were fitted to every mask: their fidelity by cross-validation, and the totals."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from interplay.core.subsets import Floats
from interplay.methods.concise.scarce.fit import completed
from interplay.methods.concise.scarce.surrogate import Surrogate
from interplay.methods.fidelity import MAX_NEAR_REMOVED, r_squared
from interplay.methods.sampling.intervals import Z_95
from interplay.methods.sampling.sample import Sample
from interplay.methods.shapley.values import Values
from interplay.results.explanation import Explanation, Scored

CROSS_VALIDATION_NOTE = "Fidelity is cross-validated: each mask is unseen by the fit that predicts it."
# The masks are split into this many folds, which are left out in turn until this many masks have been predicted.
_N_FOLDS = 8
_ENOUGH_PREDICTED = 62
# The surrogate takes its settings as known, so its intervals are too narrow by this factor.
_WIDENING = 1.0


def cross_validated(explanation: Explanation, sample: Sample, explain: Callable[[Sample], Explanation]) -> Explanation:
    """The explanation with its fidelities. Each fold is explained from scratch, the choice of its terms included."""
    n_masks, n_players = sample.masks.shape
    # Every fold gets masks of all sizes. The ends are in none, since every fit passes through them.
    by_size = 2 + np.argsort(sample.sizes[2:], kind="stable")
    implied = np.full(n_masks, np.nan)
    for fold in range(_N_FOLDS):
        left_out = by_size[fold::_N_FOLDS]
        others = sample.take(np.delete(np.arange(n_masks), left_out))
        implied[left_out] = explain(others).predict(sample.masks[left_out])
        if np.count_nonzero(~np.isnan(implied)) >= _ENOUGH_PREDICTED:
            break

    n_removed = n_players - sample.sizes
    is_random = ~np.isnan(implied) & (n_removed > 1)  # Far more masks remove one player than chance would have it.
    is_near = ~np.isnan(implied) & (n_removed <= MAX_NEAR_REMOVED)
    score_range = float(np.ptp(sample.scores))
    fidelity = r_squared(sample.scores[is_random], implied[is_random], score_range)
    # Masks that were fitted are no fair sample to judge the rows on. They can only show that the score does not vary.
    n_uniform = np.count_nonzero(is_random) if fidelity is None else 0
    stored = np.argsort(~is_random, kind="stable")
    stored = stored[stored >= 2]
    return replace(
        explanation,
        scored=Scored.from_masks(sample.masks[stored], sample.scores[stored], int(n_uniform)),
        sampled=True,
        fidelity=fidelity,
        scores_vary=fidelity is not None,
        near_fidelity=r_squared(sample.scores[is_near], implied[is_near], score_range),
        notes=() if fidelity is None else (CROSS_VALIDATION_NOTE,),
    )


def surrogate_values(sample: Sample) -> Values:
    """The Shapley values of the surrogate, which also holds the interactions that got no row."""
    surrogate = Surrogate(sample)
    read = completed(sample, surrogate)
    sensitivities = _shapley_sensitivities(read)
    errors = surrogate.posterior(read.masks).errors(sensitivities)
    return Values(sensitivities @ read.scores, _WIDENING * Z_95 * errors)


def _shapley_sensitivities(sample: Sample) -> Floats:
    """Shape (players, masks): the regression of Charnes et al. (1988), with values that sum to full less empty."""
    n_players = sample.masks.shape[1]
    inner_sizes = np.arange(1, n_players)
    weights = sample.weights(np.pad(1 / (inner_sizes * (n_players - inner_sizes)), 1))
    shares = sample.sizes / n_players
    centred = sample.masks - shares[:, None]
    # The values differ from an even split by a sum of 0, which the added constant enforces.
    sensitivities = np.linalg.solve((centred.T * weights) @ centred + 1, centred.T * weights)
    by_total = 1 / n_players - sensitivities @ shares
    sensitivities[:, 1] = -by_total - sensitivities.sum(1)
    sensitivities[:, 0] = by_total
    return sensitivities
