"""Which effects are salient, and how many of them are new on another input."""

from itertools import takewhile

from interplay.results.terms import Terms


def ood_ratio(original: Terms, perturbed: Terms, salience: float) -> float:
    """Of the effects salient on the perturbed input, the share that is not salient on the original."""
    threshold = salience * abs(original.effects[0]) if len(original) else 0.0

    def salient(terms: Terms) -> set[object]:
        rows = zip(terms.kinds, terms.indices, terms.effects, strict=True)
        return {row[:2] for row in takewhile(lambda row: abs(row[2]) >= threshold, rows)}

    found = salient(perturbed)
    return len(found - salient(original)) / len(found) if found else 0.0
