"""Choose the few terms to report: the most stable choice, unless it is far less faithful than the most faithful one.

1. The lasso's path gives a long fit.
2. Backward elimination from there gives the most *faithful* short fit. Being greedy, it may choose other terms for a
   slightly different input.
3. An elastic net gives the most *stable* short fit.
4. The stable fit is reported if its misfit is close to that of the faithful one.

The scores have unit variance here, so a misfit is 1 − R². The penalties were tuned on multilayer perceptrons for census
and TV news rows, none of which the benchmarks use.
"""

from typing import NamedTuple

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.concise.fitting.candidates import MAX_COMMON_ORDER, Candidates
from interplay.methods.concise.fitting.elastic_net import Fit, elastic_net, least_squares
from interplay.methods.concise.fitting.elimination import backward_elimination
from interplay.methods.concise.fitting.lasso_path import EXACT_MISFIT, LassoFit, lasso_path, penalty_by_order

# The most terms that a user may ask for. The lasso's path also ends at this many interactions.
MAX_TERMS = 1000
# For a short fit, the path ends at this many interactions for each term wanted, plus the spare ones.
_INTERACTIONS_PER_TERM = 4
_SPARE_INTERACTIONS = 20
# A long fit with a misfit below this is exact but for the lasso's shrinkage, which a refit removes.
_SHRINKAGE_MISFIT = 1e-6

# Faint single effects are added if their variance exceeds that of the noise by this many standard errors.
_FAINT_STANDARD_ERRORS = 2
# A player may interact if its influence is this many times the noise. Both are variances, so it is 3 standard errors.
_MIN_INFLUENCE_TO_NOISE = 9

# A faithful fit with a misfit below this has no close rival, so no stable fit is sought.
_UNRIVALLED_MISFIT = 1e-4
# The stable fit may have at most this many times the faithful fit's misfit, and exceed it by at most this amount.
_MAX_MISFIT_RATIO = 6
_MAX_MISFIT_EXCESS = 0.15

# The stable fit's penalties have the values below at this misfit, and scale with the misfit's root up to the cap.
_REFERENCE_MISFIT = 0.07
_MISFIT_CAP = 0.15
# Its L1 and L2 penalties at order 1, and their growth with each order. Single players bear only a share of that L2.
_STABLE_L1 = 0.011
_STABLE_L1_GROWTH = 1.9
_STABLE_L2 = 0.014
_STABLE_L2_GROWTH = 2.5
_SINGLES_L2_SHARE = 0.5
# Its terms are ranked by |effect| × variance**this. At 0 that is their size, and at 0.5 what they explain.
_VARIANCE_EXPONENT = 0.25
# In the refit, a term twice as important as the best one left out gets this ridge, and one closer to it gets more.
_CUTOFF_RIDGE = 0.02
# A term's lead over the best one left out counts as at least this share of the latter, which keeps the ridge finite.
_MIN_LEAD = 1e-3


class Selection(NamedTuple):
    """The fit to report, and the long fit that it was chosen from."""

    short: Fit
    long: Fit


class _Singles(NamedTuple):
    """The single effects that join a short fit for the row that they share."""

    players: Integers
    ridge: Floats  # The L2 penalty of every player's single effect.


def select_terms(candidates: Candidates, max_terms: int | None, others: bool, max_order: int) -> Selection:
    """Fit the candidates' scores with few terms.

    Args:
        candidates: The scores and the terms to choose from. More terms are added to it.
        max_terms: The most terms in the short fit, or None for the most faithful fit of any length.
        others: Whether small single effects share one row, and so do not count as terms.
        max_order: The most players in a term.
    """
    max_interactions = MAX_TERMS
    if max_terms is not None:
        max_interactions = min(_INTERACTIONS_PER_TERM * max_terms + _SPARE_INTERACTIONS, MAX_TERMS)
    lasso = lasso_path(candidates, max_interactions, max_order)
    long, faint_variance = _with_faint_singles(candidates, lasso)

    if max_terms is not None:
        singles = _shared_singles(candidates, lasso, faint_variance) if others else None
        short = _short_fit(candidates, lasso, max_terms, singles)
    elif candidates.misfit(lasso.fit.chosen, lasso.fit.effects) < _SHRINKAGE_MISFIT:
        no_ridge = np.zeros(len(candidates.terms))
        short = backward_elimination(candidates, lasso.fit.chosen, no_ridge, MAX_TERMS, others=False, noise=0.0)
    else:
        short = long
    return Selection(short, long)


def _with_faint_singles(candidates: Candidates, lasso: LassoFit) -> tuple[Fit, float]:
    """Add single effects that are each too small for the lasso on a sample, but that stand out together.

    They are shrunk by empirical Bayes (Efron and Morris, 1973).

    Returns:
        The fit, and the variance of the faint effects, which is 0 if none were added.
    """
    if candidates.is_table:
        return lasso.fit, 0.0
    n_players = candidates.n_players
    chosen = lasso.fit.chosen
    effects = lasso.fit.effects
    # A player is kept half the time, so its term has variance 1/4, and a regression on it multiplies by 4.
    missed = 4 * (candidates.moments[:n_players] - effects @ candidates.gram[chosen, :n_players])
    noise_variance = 4 * lasso.noise
    faint_variance = float(missed.var()) - noise_variance
    # The variance of n normal values has a relative standard error of √(2/n).
    if faint_variance <= noise_variance * _FAINT_STANDARD_ERRORS * np.sqrt(2 / n_players):
        return lasso.fit, 0.0
    all_effects = np.bincount(chosen, weights=effects, minlength=len(candidates.terms))
    # Centring keeps the sum of the effects as it was.
    all_effects[:n_players] += (missed - missed.mean()) * faint_variance / (faint_variance + noise_variance)
    return Fit(np.flatnonzero(all_effects), all_effects[all_effects != 0]), faint_variance


def _shared_singles(candidates: Candidates, lasso: LassoFit, faint_variance: float) -> _Singles:
    """The players whose single effects are fitted, with a ridge that shrinks each by what noise could account for."""
    # A player's Banzhaf value is its mean marginal effect: Σ effect · 2**(1 − order) over its terms.
    probabilities = 0.5 ** candidates.orders[lasso.fit.chosen]
    banzhaf = _sum_by_player(candidates, lasso.fit, 2 * lasso.fit.effects * probabilities)
    in_lasso = banzhaf != 0
    prior_variances = banzhaf**2 + np.where(in_lasso, 4 * lasso.noise, 0.0) + faint_variance + EXACT_MISFIT
    ridge = lasso.noise / prior_variances
    if candidates.is_table or faint_variance > 0:
        return _Singles(np.arange(candidates.n_players), ridge)
    return _Singles(np.flatnonzero(in_lasso), ridge)


def _short_fit(candidates: Candidates, lasso: LassoFit, max_terms: int, singles: _Singles | None) -> Fit:
    """The stable fit if it is faithful enough, and else the faithful one. Without `singles` there is no shared row."""
    others = singles is not None

    def shorten(chosen: Integers, ridge: Floats) -> Fit:
        if singles is not None:
            chosen = np.union1d(chosen, singles.players)
            # The shared row takes any single effect, so none is near a cutoff, and only noise shrinks it.
            ridge[: candidates.n_players] = singles.ridge
        return backward_elimination(candidates, chosen, ridge, max_terms, others, lasso.noise)

    may_interact = _influential_players(candidates, lasso)
    allowed = [
        index
        for index in lasso.fit.chosen
        if candidates.orders[index] == 1 or may_interact[list(candidates.terms[index].members)].all()
    ]
    # The effects need at least one term to sum to the total, so the first player stands in if none is allowed.
    faithful = shorten(np.array(allowed or [0]), np.zeros(len(candidates.terms)))
    misfit = candidates.misfit(faithful.chosen, faithful.effects)
    if misfit < _UNRIVALLED_MISFIT:
        return faithful

    stable = shorten(*_stable_terms(candidates, max_terms, may_interact, misfit))
    # The choice of terms is judged, and not their shrinkage.
    unshrunk = least_squares(candidates, stable.chosen, ridge=0.0)
    max_misfit = min(_MAX_MISFIT_RATIO * misfit, misfit + _MAX_MISFIT_EXCESS)
    return stable if candidates.misfit(stable.chosen, unshrunk.effects) <= max_misfit else faithful


def _influential_players(candidates: Candidates, lasso: LassoFit) -> Masks:
    """Whether each player's influence stands out from the noise.

    Any other player would be in an interaction only to make the effects add up.
    """
    # A term adds effect² · 2**−order / 2 to the variance that each of its members causes.
    probabilities = 0.5 ** candidates.orders[lasso.fit.chosen]
    influences = _sum_by_player(candidates, lasso.fit, lasso.fit.effects**2 * probabilities / 2)
    return influences >= _MIN_INFLUENCE_TO_NOISE * lasso.noise


def _sum_by_player(candidates: Candidates, fit: Fit, values: Floats) -> Floats:
    """For each player, the sum of `values` over the terms of the fit that it is in."""
    sums = np.zeros(candidates.n_players)
    for index, value in zip(fit.chosen, values, strict=True):
        sums[list(candidates.terms[index].members)] += value
    return sums


def _stable_terms(
    candidates: Candidates, max_terms: int, may_interact: Masks, misfit: float
) -> tuple[Integers, Floats]:
    """The most important terms of an elastic net, and each candidate's ridge for refitting them.

    What changes on a rerun is the choice among rivals that fit about equally well. The L2 penalty makes rivals share an
    effect rather than take turns, and penalties that grow with the order settle close calls for the simpler term. All
    penalties fade with `misfit`, that of the faithful fit.
    """
    n_players = candidates.n_players
    strength = np.sqrt(min(misfit, _MISFIT_CAP) / _REFERENCE_MISFIT)
    l1 = penalty_by_order(n_players, _STABLE_L1 * strength, _STABLE_L1_GROWTH, max_order=MAX_COMMON_ORDER)
    l2 = penalty_by_order(n_players, _STABLE_L2 * strength, _STABLE_L2_GROWTH, max_order=n_players)
    l2[1] *= _SINGLES_L2_SHARE
    fit = elastic_net(candidates, l1, l2, may_interact)

    probabilities = 0.5 ** candidates.orders[fit.chosen]
    variances = probabilities * (1 - probabilities)
    importances = np.abs(fit.effects) * variances**_VARIANCE_EXPONENT
    ranking = np.argsort(-importances)
    chosen = fit.chosen[ranking[:max_terms]]

    ridge = np.zeros(len(candidates.terms))
    if len(ranking) > max_terms:
        # A term that only just made the cut is kept small, so that little changes if a rerun swaps it for another.
        cutoff = importances[ranking[max_terms]]
        leads = np.maximum(importances[ranking[:max_terms]] - cutoff, _MIN_LEAD * cutoff)
        ridge[chosen] = _CUTOFF_RIDGE * strength * cutoff / leads
    return chosen, ridge
