"""From whole tables of AND and OR effects to the terms that are reported."""

from itertools import combinations
from typing import Any

import numpy as np

from interplay.core.game import Game
from interplay.core.subsets import Floats, halves, influences, meeting_sums, player_count, subset_sums
from interplay.methods.concise.fitting import fit_table
from interplay.methods.fidelity import judged_on_table
from interplay.results.explanation import Explanation
from interplay.results.terms import Terms


def explanation_of(
    game: Game, tables: Floats, effects: Floats, share: float, noise_bound: float = 0.0, **fields: Any
) -> Explanation:
    """`effects` (AND and OR, tables, 2**n) decompose `tables`, the input's first, and are changed in place.

    Small effects are left out for as long as no implied score moves by more than `share` of the scores' range.
    """
    tolerance = share * float(np.ptp(tables[0]))
    terms = []
    for table, own in zip(tables, effects.swapaxes(0, 1), strict=True):
        _drop_dummies(own, table)
        _untie(own)
        kept = _without_dust(own, tolerance)
        terms.append(
            Terms.from_tables(_without_artefacts(kept, table, noise_bound, tolerance) if noise_bound else kept)
        )
    explanation = Explanation(
        players=game.players,
        facts=game.facts,
        prediction=float(tables[0, -1]),
        baseline=float(tables[0, 0]),
        listed=terms[0],
        perturbed=tuple(terms[1:]),
        tolerance=tolerance,
        noise_bound=noise_bound,
        **fields,
    )
    return judged_on_table(explanation, tables[0])


def _drop_dummies(effects: Floats, table: Floats) -> None:
    """A shared split can bring in a player who matters in another table only. Read the terms with it removed."""
    for player in np.flatnonzero(influences(table) == 0).tolist():
        without, holding = halves(effects[1], player)
        without += holding
        holding[:] = halves(effects[0], player)[1][:] = effects[1, 0] = 0


def _untie(effects: Floats) -> None:
    """c·(a AND b) + c·(a OR b) is c·a + c·b at the same cost, and a solver returns a blend. Prefer the latter."""
    ands, ors = effects
    singles = 1 << np.arange(player_count(effects))
    ands[singles] += ors[singles]
    ors[singles] = 0
    for a, b in combinations(singles.tolist(), 2):
        if np.sign(ands[a | b]) == np.sign(ors[a | b]):
            common = min(ands[a | b], ors[a | b], key=abs)
            effects[:, a | b] -= common
            ands[[a, b]] += common


def _without_dust(effects: Floats, tolerance: float) -> Floats:
    sizes = np.abs(effects)
    for cut in tolerance * 0.25 ** np.arange(12):
        dust = np.where(sizes <= cut, effects, 0)
        if np.abs(subset_sums(dust[0]) + meeting_sums(dust[1])).max() <= tolerance:
            return effects - dust
    return effects


def _without_artefacts(effects: Floats, table: Floats, noise_bound: float, tolerance: float) -> Floats:
    """The noise term can trade some of a true effect for false terms about as large as its bound.

    That shows when fewer terms match the table with no noise at all. They are reported instead.
    """
    few = min(2 * player_count(table), len(table) // 2)
    if np.count_nonzero(np.abs(effects) > 3 * noise_bound) > few:
        return effects
    exact = np.zeros_like(effects)
    for term, effect in fit_table(table, few, others=False).items():
        exact[int(term.is_or), sum(1 << player for player in term.members)] = effect
    _untie(exact)
    matches = np.abs(table[0] + subset_sums(exact[0]) + meeting_sums(exact[1]) - table).max() <= tolerance
    return exact if matches and np.count_nonzero(exact) < np.count_nonzero(effects) else effects
