"""Backward elimination (Efroymson, 1960): shorten a fit by dropping, one by one, the term that is missed least.

With A the inverse of the normal equations' matrix, dropping term i raises the misfit by effect_i² / A_ii, and changes
A by a matrix of rank one. So most steps need no new solve.
"""

import numpy as np

from interplay.core.subsets import Floats, Integers
from interplay.methods.concise.fitting.candidates import Candidates
from interplay.methods.concise.fitting.elastic_net import Fit, kkt_matrix, least_squares
from interplay.methods.concise.fitting.lasso_path import EXACT_MISFIT

# Any effect below this share of the largest is rounding.
_ROUNDING_SHARE = 1e-6
# A term earns a row of its own only if its effect is at least this share of the largest,
_MIN_EFFECT_SHARE = 0.002
# and if dropping it would raise the misfit by at least this share.
_MIN_MISFIT_SHARE = 0.01
# A single effect over this many times the smallest interaction is too large for the shared row, and counts as a term.
_MAX_SHARED_RATIO = 1.5
# A diagonal entry of the inverse above this marks a term that depends linearly on the others. An update for dropping
# it would cancel to noise.
_DEPENDENT_DIAGONAL = 1e7
# The floor of that diagonal, which is zero for a term that is already dropped.
_MIN_DIAGONAL = 1e-300


def backward_elimination(
    candidates: Candidates, chosen: Integers, ridge: Floats, max_terms: int, others: bool, noise: float
) -> Fit:
    """Drop terms until at most `max_terms` are left and each of them earns its row, and refit those.

    Args:
        candidates: The terms that `chosen` and `ridge` refer to.
        chosen: The terms to start from.
        ridge: The L2 penalty of each candidate.
        max_terms: The most terms that may need a row of their own.
        others: Whether small single effects share one row, and so stay in the fit without counting as terms.
        noise: The sampling noise, as in `LassoFit`.
    """
    finished = False
    while len(chosen) > 1 and not finished:
        chosen, finished = _eliminate_with_one_inverse(candidates, chosen, ridge, max_terms, others, noise)
    return least_squares(candidates, chosen, ridge[chosen])


def _eliminate_with_one_inverse(
    candidates: Candidates, chosen: Integers, ridge: Floats, max_terms: int, others: bool, noise: float
) -> tuple[Integers, bool]:
    """Drop terms for as long as updating one inverse is accurate and cheap.

    Returns:
        The terms left, and whether none of them has to go.
    """
    inverse = np.linalg.inv(kkt_matrix(candidates, chosen, ridge[chosen]))
    gram = candidates.gram[chosen].take(chosen, axis=1)
    right_side = np.append(candidates.moments[chosen], candidates.total)
    orders = candidates.orders[chosen]
    # By chance alone, the best of (2n)**order terms explains about 2·order·log(2n) times the noise.
    chance_gain = noise * 2 * orders * np.log(2 * candidates.n_players)
    # A dropped term stays in the arrays, with an effect of zero.
    active = np.ones(len(chosen), bool)
    needs_row = orders > 1 if others else active.copy()

    while True:
        effects = np.where(active, inverse[:-1] @ right_side, 0.0)
        sizes = np.abs(effects)
        largest = sizes.max()
        gains = effects**2 / np.maximum(inverse.diagonal()[:-1], _MIN_DIAGONAL)
        misfit = candidates.misfit(chosen, effects, effects @ gram)
        min_gains = np.maximum(chance_gain, _MIN_MISFIT_SHARE * misfit) + EXACT_MISFIT

        is_rounding = active & (sizes < _ROUNDING_SHARE * largest)
        is_too_weak = needs_row & ((gains < min_gains) | (sizes < _MIN_EFFECT_SHARE * largest))
        droppable = is_rounding | is_too_weak
        if not droppable.any():
            too_large_to_share = sizes > _MAX_SHARED_RATIO * sizes[needs_row].min(initial=np.inf)
            if np.count_nonzero(needs_row | too_large_to_share) <= max_terms:
                return chosen[active], True
            droppable = needs_row

        weakest = np.where(droppable, gains, np.inf).argmin()
        active[weakest] = False
        needs_row[weakest] = False
        n_active = np.count_nonzero(active)
        pivot = inverse[weakest, weakest]
        # Once half the terms are gone, smaller arrays pay for a new inverse.
        if n_active == 1 or 2 * n_active < len(chosen) or pivot > _DEPENDENT_DIAGONAL:
            return chosen[active], False
        inverse -= inverse[weakest, :, None] * (inverse[weakest] / pivot)
