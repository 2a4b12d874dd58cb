"""Backward elimination (Efroymson, 1960): shorten a fit by dropping, one by one, the term that is missed least.

With A the inverse of the normal equations' matrix, dropping term i raises the misfit by effect_i² / A_ii, and changes
A by a matrix of rank one. So most steps need no new solve.
"""

import numpy as np

from interplay.core.subsets import Integers
from interplay.methods.concise.lasso.candidates import Candidates
from interplay.methods.concise.lasso.elastic_net import Fit, kkt_matrix, least_squares
from interplay.methods.concise.lasso.lasso_path import EXACT_MISFIT

# A term stays only if its effect is at least this share of the largest.
_MIN_EFFECT_SHARE = 0.002
# A diagonal entry of the inverse above this marks a term that depends linearly on the others. An update for dropping
# it would cancel to noise.
_DEPENDENT_DIAGONAL = 1e7
# The floor of that diagonal, which is zero for a term that is already dropped.
_MIN_DIAGONAL = 1e-300


def backward_elimination(candidates: Candidates, chosen: Integers) -> Fit:
    """Drop the terms that an exact fit does not need, and refit the others."""
    finished = False
    while len(chosen) > 1 and not finished:
        chosen, finished = _eliminate_with_one_inverse(candidates, chosen)
    return least_squares(candidates, chosen, ridge=0.0)


def _eliminate_with_one_inverse(candidates: Candidates, chosen: Integers) -> tuple[Integers, bool]:
    """Drop terms for as long as updating one inverse is accurate and cheap.

    Returns:
        The terms left, and whether none of them has to go.
    """
    inverse = np.linalg.inv(kkt_matrix(candidates, chosen, ridge=0.0))
    right_side = np.append(candidates.moments[chosen], candidates.total)
    # A dropped term stays in the arrays, with an effect of zero.
    active = np.ones(len(chosen), bool)

    while True:
        effects = np.where(active, inverse[:-1] @ right_side, 0.0)
        sizes = np.abs(effects)
        gains = effects**2 / np.maximum(inverse.diagonal()[:-1], _MIN_DIAGONAL)
        droppable = active & ((gains < EXACT_MISFIT) | (sizes < _MIN_EFFECT_SHARE * sizes.max()))
        if not droppable.any():
            return chosen[active], True

        weakest = np.where(droppable, gains, np.inf).argmin()
        active[weakest] = False
        n_active = np.count_nonzero(active)
        pivot = inverse[weakest, weakest]
        # Once half the terms are gone, smaller arrays pay for a new inverse.
        if n_active == 1 or 2 * n_active < len(chosen) or pivot > _DEPENDENT_DIAGONAL:
            return chosen[active], False
        inverse -= inverse[weakest, :, None] * (inverse[weakest] / pivot)
