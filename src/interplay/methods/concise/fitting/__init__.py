"""The sparse AND-OR fit behind `Concise`, for whole tables and for sampled masks. Arrays in, terms out."""

import numpy as np

from interplay.core.subsets import Floats, Masks, codes_within, influences
from interplay.methods.concise.fitting.candidates import Effects, Term
from interplay.methods.concise.fitting.refining import parities, refined
from interplay.methods.concise.fitting.sample_candidates import SamplePool
from interplay.methods.concise.fitting.selection import COMMON_ORDER, MOST_TERMS, select
from interplay.methods.concise.fitting.table_candidates import TablePool

__all__ = ["MOST_TERMS", "Term", "fit_sample", "fit_table", "parities"]

_RARE_TERM_MISFIT = 0.01


def fit_table(table: Floats, terms: int | None, others: bool) -> Effects:
    """Effects that sum to v(N) − v(∅), fitted to all masks. A player without influence is in no term."""
    players = np.flatnonzero(influences(table))
    scores = table[codes_within(players)] - table[0]
    found, _ = _fit(None, scores, scores[-1], terms, others)
    return {Term(term.is_or, tuple(players[list(term.members)].tolist())): effect for term, effect in found.items()}


def fit_sample(
    masks: Masks, scores: Floats, empty: float, full: float, terms: int | None, others: bool
) -> tuple[Effects, Effects]:
    """Effects that sum to `full` − `empty`, fitted to uniformly random masks whose scores may be noisy.

    Also the effects of as many terms as the masks support.
    """
    short, long = _fit(masks, scores - empty, full - empty, terms, others)
    return (refined(masks, scores - empty, short),) * 2 if terms is None else (short, long)


def _fit(masks: Masks | None, scores: Floats, total: float, terms: int | None, others: bool) -> tuple[Effects, Effects]:
    everything = np.append(scores, [0, total])
    if not (peak := np.abs(everything).max()):
        return {}, {}
    scale = float((everything / peak).std() * peak)
    pool = TablePool(scores / scale) if masks is None else SamplePool(masks, scores / scale, total / scale)
    fit, wide = select(pool, terms, others, pool.n if pool.complete else COMMON_ORDER)
    # One term of all players makes any fit add up, unseen by random masks. The only evidence accepted for a
    # term that rare is that the fit is all but exact with it.
    if pool.orders[fit.chosen].max() > COMMON_ORDER and pool.misfit(fit.chosen, fit.effects) > _RARE_TERM_MISFIT:
        fit, wide = select(pool, terms, others, COMMON_ORDER)
    short, long = (
        {pool.terms[i]: e * scale for i, e in zip(f.chosen, f.effects.tolist(), strict=True) if e} for f in (fit, wide)
    )
    return short, long
