"""Fit terms to a whole table or to sampled masks: standardise the scores, select terms, and restore the units."""

from typing import NamedTuple

import numpy as np

from interplay.core.subsets import Floats, Masks, codes_within, influences
from interplay.methods.concise.fitting.candidates import MAX_COMMON_ORDER, Candidates, Term, TermEffects
from interplay.methods.concise.fitting.elastic_net import Fit
from interplay.methods.concise.fitting.refinement import refine
from interplay.methods.concise.fitting.sample_candidates import SampleCandidates
from interplay.methods.concise.fitting.selection import Selection, select_terms
from interplay.methods.concise.fitting.table_candidates import TableCandidates

# A fit may hold a term above `MAX_COMMON_ORDER` only if its 1 − R² is at most this.
_MAX_MISFIT_WITH_RARE_TERM = 0.01


class SampleFit(NamedTuple):
    """Two fits of the same sampled masks."""

    short: TermEffects  # The terms to report.
    long: TermEffects  # As many terms as the masks support.


def fit_table(table: Floats, max_terms: int | None, others: bool) -> TermEffects:
    """Fit the scores of all 2**n masks with effects that sum to v(N) − v(∅).

    A player without influence is in no term. `max_terms` and `others` are as in `select_terms`.
    """
    players = np.flatnonzero(influences(table))
    scores = table[codes_within(players)] - table[0]
    scale = _standard_deviation(scores, total=scores[-1])
    if not scale:
        return {}
    candidates = TableCandidates(scores / scale)
    selection = select_terms(candidates, max_terms, others, max_order=len(players))
    if _has_unproven_rare_term(candidates, selection):
        selection = select_terms(candidates, max_terms, others, max_order=MAX_COMMON_ORDER)
    effects = _term_effects(candidates, selection.short, scale)
    # The fit numbered only the players with influence.
    return {Term(term.is_or, tuple(players[list(term.members)].tolist())): effect for term, effect in effects.items()}


def fit_sample(
    masks: Masks, scores: Floats, baseline: float, prediction: float, max_terms: int | None, others: bool
) -> SampleFit:
    """Fit uniformly random masks, whose scores may be noisy, with effects that sum to `prediction` − `baseline`.

    `max_terms` and `others` are as in `select_terms`. Without a limit on the terms, the two fits are the same.
    """
    scores = scores - baseline
    fit = _select_on_sample(masks, scores, prediction - baseline, max_terms, others)
    if max_terms is not None:
        return fit
    refined = refine(masks, scores, fit.short)
    return SampleFit(short=refined, long=refined)


def _select_on_sample(masks: Masks, scores: Floats, total: float, max_terms: int | None, others: bool) -> SampleFit:
    scale = _standard_deviation(scores, total)
    if not scale:
        return SampleFit(short={}, long={})
    candidates = SampleCandidates(masks, scores / scale, total / scale)
    selection = select_terms(candidates, max_terms, others, max_order=MAX_COMMON_ORDER)
    return SampleFit(
        short=_term_effects(candidates, selection.short, scale),
        long=_term_effects(candidates, selection.long, scale),
    )


def _standard_deviation(scores: Floats, total: float) -> float:
    """The standard deviation of the scores, together with those of the empty mask (0) and the full one (`total`)."""
    values = np.append(scores, [0, total])
    peak = np.abs(values).max()
    if not peak:
        return 0.0
    # Dividing by the peak first keeps the squares from overflowing or vanishing.
    return float((values / peak).std() * peak)


def _has_unproven_rare_term(candidates: Candidates, selection: Selection) -> bool:
    """Whether the short fit holds a term of high order without being all but exact.

    One term of all players can make any fit add up, while it changes almost no mask's score. So a nearly exact fit is
    the only evidence accepted for a term that rare.
    """
    fit = selection.short
    if candidates.orders[fit.chosen].max() <= MAX_COMMON_ORDER:
        return False
    return candidates.misfit(fit.chosen, fit.effects) > _MAX_MISFIT_WITH_RARE_TERM


def _term_effects(candidates: Candidates, fit: Fit, scale: float) -> TermEffects:
    """The non-zero effects of a fit, in the scores' own units."""
    pairs = zip(fit.chosen, fit.effects.tolist(), strict=True)
    return {candidates.terms[index]: effect * scale for index, effect in pairs if effect}
