"""What is said beside rows that were fitted to every mask: their fidelity by cross-validation, and the totals."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from interplay.core.subsets import Floats
from interplay.methods.concise.scarce.surrogate import Surrogate, with_ends_in_reach
from interplay.methods.fidelity import MAX_NEAR_REMOVED, r_squared
from interplay.methods.sampling.sample import Sample
from interplay.results.explanation import Explanation, Scored

CROSS_VALIDATION_NOTE = "The model runs are few, so the share reproduced is cross-validated, and may be understated."
# The masks are split into this many folds, which are left out in turn until this many masks have been predicted.
_N_FOLDS = 8
_ENOUGH_PREDICTED = 62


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


def surrogate_values(sample: Sample) -> Floats:
    """The Shapley values of the surrogate, which also holds the interactions that got no row."""
    values = Surrogate(with_ends_in_reach(sample)).shapley_values()
    # What the surrogate misses of the ends is a step that all players share.
    return values + (sample.prediction - sample.baseline - values.sum()) / len(values)
