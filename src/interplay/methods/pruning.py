"""Turn an exact decomposition into an explanation, without the terms that say nothing about the model.

An exact method gives an AND effect and an OR effect for every set of players. Here they are an array of shape
(2, 2**n), with the AND effects first. Four steps prune it:

1. A dummy, which is a player that never changes the score, leaves all terms.
2. What the AND and the OR of a pair have in common becomes single effects.
3. Negligible effects are dropped.
4. If the method allowed for noise, and fewer terms match the scores without any, those are reported instead.
"""

from typing import TypedDict, Unpack

import numpy as np

from interplay.core.game import Game
from interplay.core.subsets import Floats, halves, has_influence, meeting_sums, player_count, subset_sums
from interplay.methods.concise.lasso import fit_table
from interplay.methods.fidelity import judged_on_table
from interplay.results.explanation import Certificate, Explanation
from interplay.results.terms import Terms

# The threshold for a negligible effect starts at the tolerance. It shrinks by this factor, for up to this many tries.
_THRESHOLD_STEP = 0.25
_N_THRESHOLDS = 12
# An effect over this many times the noise bound is too large to be an artefact of the noise term.
_MAX_ARTEFACT_RATIO = 3
# A fit without noise is sought with at most this many terms for each player.
_NOISELESS_TERMS_PER_PLAYER = 2
# On its way to that fit, the lasso may hold this many times as many.
_LASSO_ROOM = 6
# The lasso is not tried if too many pairs interact by over this share of the tolerance. `python -m benchmarks.constants
# solver` derives it.
_INTERACTION_SHARE = 0.4
# On a random mask, a term of k players makes C(k, 2) / 2**(k − 2) pairs interact on average. This is the most.
_MAX_PAIRS_PER_TERM = 1.5


class _MethodFields(TypedDict, total=False):
    """The fields of an `Explanation` that only the method can fill in."""

    certificate: Certificate | None
    notes: tuple[str, ...]


def pruned_explanation(
    game: Game,
    tables: Floats,
    effects: Floats,
    share: float,
    noise_bound: float = 0.0,
    **fields: Unpack[_MethodFields],
) -> Explanation:
    """Prune the decompositions of some tables, and judge the first.

    Args:
        game: The game that is explained.
        tables: Shape (tables, 2**n). The scores of the input, and then those of any perturbed inputs.
        effects: Shape (2, tables, 2**n). Their AND and OR effects, which are changed in place.
        share: How far dropping negligible effects may move an implied score, as a share of the scores' range.
        noise_bound: How far the method's noise term let an implied score differ from the true one.
        **fields: Passed on to the `Explanation`.
    """
    tolerance = share * float(np.ptp(tables[0]))
    terms = [
        _pruned_terms(table_effects, table, tolerance, noise_bound)
        for table, table_effects in zip(tables, effects.swapaxes(0, 1), strict=True)
    ]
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


def _pruned_terms(effects: Floats, table: Floats, tolerance: float, noise_bound: float) -> Terms:
    _drop_dummies(effects, table)
    _prefer_singles(effects)
    effects = _without_negligible(effects, tolerance)
    if noise_bound:
        effects = _without_noise_artefacts(effects, table, noise_bound, tolerance)
    return Terms.from_tables(effects)


def _drop_dummies(effects: Floats, table: Floats) -> None:
    """Rewrite the effects, in place, as if each dummy were always removed.

    A split into AND and OR that several tables share can bring in a player who matters only in another table.
    """
    and_effects, or_effects = effects
    for dummy in np.flatnonzero(~has_influence(table)).tolist():
        # An AND term of a removed player is never on.
        _, and_with_dummy = halves(and_effects, dummy)
        and_with_dummy[:] = 0
        # An OR term of a removed player is the OR of its other members, and is never on if it has none.
        or_without_dummy, or_with_dummy = halves(or_effects, dummy)
        or_without_dummy += or_with_dummy
        or_with_dummy[:] = 0
        or_effects[0] = 0


def _prefer_singles(effects: Floats) -> None:
    """Rewrite c·(a AND b) + c·(a OR b), in place, as c·a + c·b.

    The two have the same scores and the same total size, so a solver returns a blend of them.
    """
    and_effects, or_effects = effects
    singles = 1 << np.arange(player_count(effects))
    # A single player's AND and OR are the same term, which counts as AND.
    and_effects[singles] += or_effects[singles]
    or_effects[singles] = 0
    firsts, seconds = np.nonzero(singles[:, None] < singles)
    pairs = singles[firsts] | singles[seconds]
    # This is the smaller of two effects of one sign, and 0 if their signs differ.
    common = and_effects[pairs].clip(np.minimum(or_effects[pairs], 0), np.maximum(or_effects[pairs], 0))
    effects[:, pairs] -= common
    np.add.at(and_effects, singles[firsts], common)
    np.add.at(and_effects, singles[seconds], common)


def _without_negligible(effects: Floats, tolerance: float) -> Floats:
    """Drop the effects below the largest threshold at which no implied score moves by more than `tolerance`."""
    sizes = np.abs(effects)
    for threshold in tolerance * _THRESHOLD_STEP ** np.arange(_N_THRESHOLDS):
        negligible = np.where(sizes <= threshold, effects, 0)
        largest_change = np.abs(subset_sums(negligible[0]) + meeting_sums(negligible[1])).max()
        if largest_change <= tolerance:
            return effects - negligible
    return effects


def _without_noise_artefacts(effects: Floats, table: Floats, noise_bound: float, tolerance: float) -> Floats:
    """A sparser decomposition that matches the table with no noise, if one is found, and otherwise `effects`.

    The noise term can trade part of a true effect for false terms about as large as its bound.
    """
    max_terms = min(_NOISELESS_TERMS_PER_PLAYER * player_count(table), len(table) // 2)
    if np.count_nonzero(np.abs(effects) > _MAX_ARTEFACT_RATIO * noise_bound) > max_terms:
        return effects
    # The lasso takes several times as long as the solver, and fails on most real models.
    if _mean_interacting_pairs(table, _INTERACTION_SHARE * tolerance) > _MAX_PAIRS_PER_TERM * max_terms:
        return effects
    noiseless = np.zeros_like(effects)
    for term, effect in fit_table(table, _LASSO_ROOM * max_terms).items():
        code = sum(1 << player for player in term.members)
        noiseless[int(term.is_or), code] = effect
    _prefer_singles(noiseless)
    largest_error = np.abs(table[0] + subset_sums(noiseless[0]) + meeting_sums(noiseless[1]) - table).max()
    is_sparser = np.count_nonzero(noiseless) < min(int(np.count_nonzero(effects)), max_terms + 1)
    return noiseless if largest_error <= tolerance and is_sparser else effects


def _mean_interacting_pairs(table: Floats, threshold: float) -> float:
    """On a random mask, the mean number of pairs in which one player changes the other's effect by over `threshold`."""
    count = 0
    for first in range(player_count(table)):
        changes = np.subtract(*halves(table, first)).ravel()
        for second in range(first):
            count += int(np.count_nonzero(np.abs(np.subtract(*halves(changes, second))) > threshold))
    return 4 * count / len(table)
