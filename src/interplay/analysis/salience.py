"""Which effects are salient, and how many of them are new on another input."""

from interplay.analysis.comparison import TermKey
from interplay.results.terms import Terms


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
