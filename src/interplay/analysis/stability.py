"""The on-manifold paper's figures of stability."""

from collections.abc import Sequence

import numpy as np

from interplay.analysis.alignment import align_terms
from interplay.analysis.salience import ood_ratio
from interplay.core.subsets import Floats, Integers
from interplay.results.analyses import ByOrder, StabilityMetrics
from interplay.results.comparison import possible_terms
from interplay.results.explanation import Explanation
from interplay.results.terms import Terms

# Consistency follows this many of the original's largest terms. A term is consistent on a perturbed input if it
# keeps its sign and at least this share of its effect.
_CONSISTENCY_TERMS = 400
_CONSISTENCY_SHARE = 0.85

# The ranks that are tracked across perturbed inputs. A short list lacks the spread of a long one.
_LONG_LIST_TERMS = 200
_LONG_LIST_RANKS = (1, 100, 200, 300, 400, 500)
_SHORT_LIST_RANKS = range(1, 11)


def stability_metrics(explanation: Explanation, perturbed: Sequence[Terms]) -> StabilityMetrics | None:
    """Measure how an explanation's terms change on perturbed inputs, or return None if there are none.

    For the terms of each order:

    - similarity is Σ min |effect| / Σ max |effect|, with the extremes taken over the perturbed inputs;
    - consistency is the share of the largest terms that are consistent, averaged over the perturbed inputs;
    - variance is that of an effect over the perturbed inputs, averaged over all possible terms.
    """
    if not perturbed:
        return None
    original = explanation.listed
    aligned = align_terms([original, *perturbed])  # The original's terms are the first columns, largest first.
    original_effects = aligned.effects[0]
    perturbed_effects = aligned.effects[1:]
    sizes = np.abs(perturbed_effects)
    max_order = int(aligned.orders.max(initial=1))

    smallest = _sum_by_order(sizes.min(axis=0), aligned.orders, max_order)
    largest = _sum_by_order(sizes.max(axis=0), aligned.orders, max_order)
    variances = _sum_by_order(perturbed_effects.var(axis=0), aligned.orders, max_order)

    n_top = min(len(original), _CONSISTENCY_TERMS)
    is_consistent = perturbed_effects[:, :n_top] / original_effects[:n_top] >= _CONSISTENCY_SHARE
    n_consistent = _sum_by_order(is_consistent.mean(axis=0), aligned.orders[:n_top], max_order)
    n_followed = _sum_by_order(np.ones(n_top), aligned.orders[:n_top], max_order)

    ood_ratios = [ood_ratio(original, terms, explanation.facts.salience) for terms in perturbed]
    return StabilityMetrics(
        inputs=len(perturbed),
        ood_ratio=float(np.mean(ood_ratios)),
        similarity=_ratios(smallest, largest),
        consistency=_ratios(n_consistent, n_followed),
        variance=_ratios(variances, possible_terms(len(explanation.players), max_order)),
        rank_tracks=_rank_tracks(sizes, len(original)),
    )


def _sum_by_order(values: Floats, orders: Integers, max_order: int) -> Floats:
    """The sums for the orders from 1 to `max_order`."""
    return np.bincount(orders, weights=values, minlength=max_order + 1)[1:].astype(float)


def _ratios(numerators: Floats, denominators: Floats) -> ByOrder:
    pairs = zip(numerators.tolist(), denominators.tolist(), strict=True)
    return tuple(numerator / denominator if denominator else None for numerator, denominator in pairs)


def _rank_tracks(sizes: Floats, n_original_terms: int) -> dict[int, tuple[int | None, ...]]:
    """For some ranks on the original, that term's rank on each perturbed input. `sizes` has a row for each input."""
    ranks = _LONG_LIST_RANKS if n_original_terms >= _LONG_LIST_TERMS else _SHORT_LIST_RANKS
    return {rank: tuple(_rank_of(rank - 1, row) for row in sizes) for rank in ranks if rank <= n_original_terms}


def _rank_of(term: int, sizes: Floats) -> int | None:
    """A term's rank by size, from 1, or None if it is absent."""
    if sizes[term] == 0:
        return None
    return int((sizes > sizes[term]).sum()) + 1
