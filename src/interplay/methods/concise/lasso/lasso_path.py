"""The long fit: a lasso with as many terms as the scores support.

The penalty of the lasso (Tibshirani, 1996) is lowered step by step, and each fit starts from the one before.
Generalised cross-validation, or GCV (Craven and Wahba, 1979), estimates each fit's error on unseen masks, and so says
where to stop. The scores have unit variance here, so an error is about 1 − R².

The penalties were tuned on multilayer perceptrons for census and TV news rows, none of which the benchmarks use.
"""

from dataclasses import dataclass

import numpy as np

from interplay.core.subsets import Floats
from interplay.methods.concise.lasso.candidates import MAX_COMMON_ORDER, Candidates
from interplay.methods.concise.lasso.elastic_net import Fit, elastic_net

# A misfit below this is rounding, and the fit counts as exact.
EXACT_MISFIT = 1e-9

# The path starts at this L1 penalty for a single player, and goes no lower than the next.
_FIRST_PENALTY = 0.1
_MIN_PENALTY = 1e-8
# Each step multiplies the penalty by one of these. The fine step is for a fit of over `_FINE_STEP_TERMS` terms whose
# error is over `_FINE_STEP_ERROR`.
_COARSE_STEP = 0.3
_FINE_STEP = 0.5
_FINE_STEP_TERMS = 20
_FINE_STEP_ERROR = 1e-3
# The searches for new candidates at each penalty. Later steps make up for what these miss.
_SEARCHES_PER_STEP = 2

# A sample says less about high orders, so there the L1 penalty grows by this factor with each order.
_SAMPLE_L1_GROWTH = 1.18
# A sample is also noisy, so it gets an L2 penalty of this share of the L1 penalty.
_SAMPLE_L2_SHARE = 0.2
# On a sample, the path ends once it has more terms for each mask than this.
_MAX_TERMS_PER_MASK = 0.5
# The floor of GCV's 1 − terms / masks, which keeps the error finite.
_MIN_FREE_SHARE = 1e-3

# A step that leaves less than this share of the error is taken to be closing in on an exact fit.
_CLOSING_IN_SHARE = 0.5
# A sample's fit that is closing in may hold this many times the interactions allowed, for it needs more on the way.
_CLOSING_IN_ROOM = 3

# A step stalls unless it lowers the error by both this amount and this share.
_MIN_GAIN = 0.002
_MIN_RELATIVE_GAIN = 0.02
# A fit of up to this many terms never stalls, since its path has barely begun.
_TINY_FIT_TERMS = 4
# Below this many terms a step is cheap, and any gain will do.
_SMALL_FIT_TERMS = 100
# The path ends after this many stalls in a row, or after the first once the fit has `_LARGE_FIT_TERMS` terms.
_PATIENCE = 2
_LARGE_FIT_TERMS = 300


@dataclass(frozen=True)
class LassoFit:
    """The best fit on the lasso's path, and the sampling noise that it implies."""

    fit: Fit
    noise: float  # The variance of a mean, over the scored masks, of what the fit cannot explain. 0 for a table.


def penalty_by_order(n_players: int, first: float, growth: float, max_order: int) -> Floats:
    """For each order from 0, first · growth**(order − 1). It levels off at `MAX_COMMON_ORDER`.

    Above `max_order` it is infinite.
    """
    orders = np.arange(n_players + 1)
    penalties = first * growth ** (np.minimum(orders, MAX_COMMON_ORDER) - 1.0)
    return np.where(orders <= max_order, penalties, np.inf)


def lasso_path(candidates: Candidates, max_interactions: int, max_order: int) -> LassoFit:
    """Lower the penalty until the error stops falling or the fit has `max_interactions`, and return the best fit."""
    fit: Fit | None = None
    best_fit: Fit | None = None
    best_error = np.inf
    n_stalls = 0
    penalty = _FIRST_PENALTY
    while penalty > _MIN_PENALTY:
        fit = _fit_at_penalty(candidates, penalty, max_order, start=fit)
        n_terms = len(fit.chosen)
        # A table has no unseen masks, so there the error is the misfit itself.
        terms_per_mask = 0.0 if candidates.is_table else n_terms / candidates.n_masks
        error = candidates.misfit(fit.chosen, fit.effects) / max(1 - terms_per_mask, _MIN_FREE_SHARE) ** 2

        closing_in = error < best_error * _CLOSING_IN_SHARE
        if closing_in or _is_progress(error, best_error, n_terms):
            n_stalls = 0
        else:
            n_stalls += 1
        if error < best_error:
            best_fit = fit
            best_error = error

        room = _CLOSING_IN_ROOM if closing_in and not candidates.is_table else 1
        is_full = np.count_nonzero(candidates.orders[fit.chosen] > 1) >= max_interactions * room
        patience = _PATIENCE if n_terms < _LARGE_FIT_TERMS else 1
        if error < EXACT_MISFIT or terms_per_mask > _MAX_TERMS_PER_MASK or is_full or n_stalls >= patience:
            break
        penalty *= _FINE_STEP if n_terms > _FINE_STEP_TERMS and error > _FINE_STEP_ERROR else _COARSE_STEP
    assert best_fit is not None
    return LassoFit(best_fit, noise=0.0 if candidates.is_table else best_error / candidates.n_masks)


def _fit_at_penalty(candidates: Candidates, penalty: float, max_order: int, start: Fit | None) -> Fit:
    if candidates.is_table:
        l1 = penalty_by_order(candidates.n_players, penalty, 1.0, max_order)
        l2 = np.zeros_like(l1)
    else:
        l1 = penalty_by_order(candidates.n_players, penalty, _SAMPLE_L1_GROWTH, max_order)
        l2 = _SAMPLE_L2_SHARE * np.nan_to_num(l1, posinf=0)
    all_players = np.ones(candidates.n_players, bool)
    return elastic_net(candidates, l1, l2, all_players, start, _SEARCHES_PER_STEP)


def _is_progress(error: float, best_error: float, n_terms: int) -> bool:
    """Whether a step gained enough for the size of its fit."""
    if n_terms <= _TINY_FIT_TERMS:
        return True
    if n_terms < _SMALL_FIT_TERMS:
        return error < best_error
    return best_error - error > max(_MIN_GAIN, _MIN_RELATIVE_GAIN * error)
