"""The on-manifold paper's figures of stability."""

from collections.abc import Sequence

import numpy as np

from interplay.analysis.comparison import aligned
from interplay.analysis.salience import ood_ratio
from interplay.core.subsets import Floats
from interplay.results.analyses import ByOrder, Figures, possible_terms
from interplay.results.explanation import Explanation
from interplay.results.terms import Terms

_FOLLOWED, _CONSISTENT = 400, 0.85


def figures(explanation: Explanation, perturbed: Sequence[Terms]) -> Figures | None:
    if not perturbed:
        return None
    original = explanation.listed
    _, orders, effects = aligned([original, *perturbed])  # the original's terms come first, in their ranking
    highest, sizes = int(orders.max(initial=1)), np.abs(effects[1:])

    def sums(values: Floats) -> Floats:
        return np.bincount(orders[: len(values)], values, highest + 1)[1:].astype(float)

    def ratio(above: Floats, below: Floats) -> ByOrder:
        return tuple(
            top / bottom if bottom else None for top, bottom in zip(above.tolist(), below.tolist(), strict=True)
        )

    largest = effects[:, : min(len(original), _FOLLOWED)]
    holds = (largest[1:] / largest[0] >= _CONSISTENT).mean(0)
    ranks = (
        [1, *range(100, min(len(original), 500) + 1, 100)]
        if len(original) >= 200
        else range(1, min(len(original), 10) + 1)
    )
    return Figures(
        inputs=len(perturbed),
        ood_ratio=float(np.mean([ood_ratio(original, terms, explanation.facts.salience) for terms in perturbed])),
        similarity=ratio(sums(sizes.min(0)), sums(sizes.max(0))),
        consistency=ratio(sums(holds), sums(np.ones(len(holds)))),
        variance=ratio(sums(effects[1:].var(0)), possible_terms(len(explanation.players), highest)),
        rank_tracks={
            r: tuple(int((row > row[r - 1]).sum()) + 1 if row[r - 1] else None for row in sizes) for r in ranks
        },
    )
