"""Fit terms to a whole table or to sampled masks: standardise the scores, select terms, and restore the units."""

import numpy as np

from interplay.core.subsets import Floats, Masks, codes_within, influences
from interplay.methods.concise.lasso.candidates import MAX_COMMON_ORDER, Candidates
from interplay.methods.concise.lasso.elastic_net import Fit
from interplay.methods.concise.lasso.elimination import backward_elimination
from interplay.methods.concise.lasso.lasso_path import LassoFit, lasso_path
from interplay.methods.concise.lasso.refinement import refine
from interplay.methods.concise.lasso.sample_candidates import SampleCandidates
from interplay.methods.concise.lasso.table_candidates import TableCandidates
from interplay.methods.concise.terms import TermEffects, renumbered

# A fit may hold a term above `MAX_COMMON_ORDER` only if its 1 − R² is at most this.
_MAX_MISFIT_WITH_RARE_TERM = 0.01
# The most terms that a user may ask for. The lasso's path also ends at this many interactions.
MAX_TERMS = 1000
# A fit with a misfit below this is exact but for the lasso's shrinkage, which a refit removes.
_SHRINKAGE_MISFIT = 1e-6
# Faint single effects are added if their variance exceeds that of the noise by this many standard errors.
_FAINT_STANDARD_ERRORS = 2


def fit_table(table: Floats, max_interactions: int = MAX_TERMS) -> TermEffects:
    """Fit the scores of all masks with effects that sum to v(N) − v(∅). A player without influence is in no term."""
    players = np.flatnonzero(influences(table))
    scores = table[codes_within(players)] - table[0]
    scale = _standard_deviation(scores, total=scores[-1])
    if not scale:
        return {}
    candidates = TableCandidates(scores / scale)
    fit = _fit(candidates, max_interactions, max_order=len(players))
    if _has_unproven_rare_term(candidates, fit):
        fit = _fit(candidates, max_interactions, max_order=MAX_COMMON_ORDER)
    return renumbered(_term_effects(candidates, fit, scale), players)


def fit_sample(masks: Masks, scores: Floats, baseline: float, prediction: float) -> TermEffects:
    """Fit random masks, whose scores may be noisy, with effects that sum to `prediction` − `baseline`."""
    scores = scores - baseline
    total = prediction - baseline
    scale = _standard_deviation(scores, total)
    if not scale:
        return {}
    candidates = SampleCandidates(masks, scores / scale, total / scale)
    return refine(masks, scores, _term_effects(candidates, _fit(candidates, MAX_TERMS, MAX_COMMON_ORDER), scale))


def _fit(candidates: Candidates, max_interactions: int, max_order: int) -> Fit:
    lasso = lasso_path(candidates, max_interactions, max_order)
    if candidates.misfit(lasso.fit.chosen, lasso.fit.effects) < _SHRINKAGE_MISFIT:
        return backward_elimination(candidates, lasso.fit.chosen)
    return _with_faint_singles(candidates, lasso)


def _with_faint_singles(candidates: Candidates, lasso: LassoFit) -> Fit:
    """Add single effects that are each too small for the lasso on a sample, but that stand out together.

    They are shrunk by empirical Bayes (Efron and Morris, 1973).
    """
    if candidates.is_table:
        return lasso.fit
    n_players = candidates.n_players
    chosen = lasso.fit.chosen
    effects = lasso.fit.effects
    # A player is kept half the time, so its term has variance 1/4, and a regression on it multiplies by 4.
    missed = 4 * (candidates.moments[:n_players] - effects @ candidates.gram[chosen, :n_players])
    noise_variance = 4 * lasso.noise
    faint_variance = float(missed.var()) - noise_variance
    # The variance of n normal values has a relative standard error of √(2/n).
    if faint_variance <= noise_variance * _FAINT_STANDARD_ERRORS * np.sqrt(2 / n_players):
        return lasso.fit
    all_effects = np.bincount(chosen, weights=effects, minlength=len(candidates.terms))
    # Centring keeps the sum of the effects as it was.
    all_effects[:n_players] += (missed - missed.mean()) * faint_variance / (faint_variance + noise_variance)
    return Fit(np.flatnonzero(all_effects), all_effects[all_effects != 0])


def _standard_deviation(scores: Floats, total: float) -> float:
    """The standard deviation of the scores, together with those of the empty mask (0) and the full one (`total`)."""
    values = np.append(scores, [0, total])
    peak = np.abs(values).max()
    if not peak:
        return 0.0
    # Dividing by the peak first keeps the squares from overflowing or vanishing.
    return float((values / peak).std() * peak)


def _has_unproven_rare_term(candidates: Candidates, fit: Fit) -> bool:
    """Whether the fit holds a term of high order without being all but exact.

    One term of all players can make any fit add up, while it changes almost no mask's score. So a nearly exact fit is
    the only evidence accepted for a term that rare.
    """
    if candidates.orders[fit.chosen].max() <= MAX_COMMON_ORDER:
        return False
    return candidates.misfit(fit.chosen, fit.effects) > _MAX_MISFIT_WITH_RARE_TERM


def _term_effects(candidates: Candidates, fit: Fit, scale: float) -> TermEffects:
    """The non-zero effects of a fit, in the scores' own units."""
    pairs = zip(fit.chosen, fit.effects.tolist(), strict=True)
    return {candidates.terms[index]: effect * scale for index, effect in pairs if effect}
