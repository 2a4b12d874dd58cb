"""Which effects are salient, and how many of them change on another input."""

from interplay.analysis.alignment import CURVE, TermKey, pooled_estimates
from interplay.results.citations import effect_of
from interplay.results.explanation import Explanation
from interplay.results.terms import Terms

# A term that is salient on one side only has appeared or vanished if the other has less than this share of it.
_KEPT_SHARE = 0.5


def churn(original: Explanation, rerun: Explanation | Terms) -> float:
    """Of the rows that are salient in either explanation, the share that appears, vanishes or changes sign.

    A row is salient if its size is at least `facts.salience` times that of the original's largest term. The curve
    counts as one row. A small single effect has no row of its own, but shows that a term has not vanished. The
    rows of an answer are its citations.
    """
    if original.facts.answer is not None and isinstance(rerun, Explanation):
        return _churn_of_citations(original, rerun)
    threshold = original.salience_threshold or 0.0
    salient = _salient_rows(original, threshold) | _salient_rows(rerun, threshold)
    if not salient:
        return 0.0
    before = _all_effects(original)
    after = _all_effects(rerun)
    return sum(_has_changed(before.get(key, 0), after.get(key, 0), threshold) for key in salient) / len(salient)


def _churn_of_citations(original: Explanation, rerun: Explanation) -> float:
    """A source of either side has changed if the other gives its parts under half of its effect."""
    has_changed = {}
    for citing, other in (original, rerun), (rerun, original):
        for source in (*citing.citation.sources, *citing.citation.against):
            has_changed[source.indices] = effect_of(other, source) / source.effect < _KEPT_SHARE
    return sum(has_changed.values()) / len(has_changed) if has_changed else 0.0


def listed_terms(rerun: Explanation | Terms) -> Terms:
    """The terms in what `Method.rerun_terms` returns."""
    return rerun if isinstance(rerun, Terms) else rerun.listed


def _salient_rows(result: Explanation | Terms, threshold: float) -> set[TermKey]:
    salient = _salient_terms(listed_terms(result), threshold)
    if isinstance(result, Explanation) and result.curve is not None and abs(result.curve.effect) >= threshold:
        salient.add(CURVE)
    return salient


def _all_effects(result: Explanation | Terms) -> dict[TermKey, float]:
    effects = listed_terms(result).as_dict()
    if isinstance(result, Explanation):
        effects |= {key: estimate.effect for key, estimate in pooled_estimates(result).items()}
    return effects


def _has_changed(before: float, after: float, threshold: float) -> bool:
    if (before > 0) != (after > 0) or before == 0 or after == 0:
        return True
    smaller, larger = sorted([abs(before), abs(after)])
    return smaller < threshold and smaller < _KEPT_SHARE * larger


def ood_ratio(original: Terms, perturbed: Terms, salience: float) -> float:
    """Of the effects salient on the perturbed input, the share that is not salient on the original.

    On either input, an effect is salient if its size is at least `salience` times that of the original's largest.
    """
    largest = abs(original.effects[0]) if len(original) else 0.0
    threshold = salience * largest
    salient = _salient_terms(perturbed, threshold)
    if not salient:
        return 0.0
    new = salient - _salient_terms(original, threshold)
    return len(new) / len(salient)


def _salient_terms(terms: Terms, threshold: float) -> set[TermKey]:
    salient: set[TermKey] = set()
    for kind, members, effect in zip(terms.kinds, terms.indices, terms.effects, strict=True):
        if abs(effect) < threshold:
            break  # The terms are sorted by size.
        salient.add((kind, members))
    return salient
