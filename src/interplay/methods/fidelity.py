"""Judge an explanation's terms against the model's scores.

*Fidelity* is the R² of the scores that the terms imply, on uniformly random masks. *Near fidelity* is the same on the
masks that remove only a few players. Judging also records what does not depend on the choice of terms: the Shapley
values, and the largest Banzhaf interactions (Grabisch and Roubens, 1999) of two and three players.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from interplay.core.subsets import (
    Floats,
    Integers,
    Masks,
    Members,
    all_masks,
    orders,
    player_count,
    shapley_values,
    to_members,
    transform,
)
from interplay.methods.concise.fitting import TermEffects, parity_coefficients
from interplay.results.explanation import Explanation, Scored
from interplay.results.terms import Effects

# A mask near the input removes at most this many players.
MAX_NEAR_REMOVED = 3
# Below this fidelity, the result carries a note.
_LOW_FIDELITY = 0.7
# Scores count as constant if their variance is at most this share of their squared scale.
_CONSTANT_VARIANCE = 1e-14

# A result holds at most this many Banzhaf interactions.
_MAX_INTERACTIONS = 100
# An interaction below this share of the largest, or of the scores' range, is rounding.
_ROUNDING_SHARE = 1e-9

# A result holds every score of a table of up to this many players.
_MAX_STORED_PLAYERS = 12
# Of a larger table it holds this many random scores, and those of the masks that remove at most this many players.
_N_STORED_SCORES = 1024
_MAX_STORED_REMOVED = 2


def r_squared(scores: Floats, implied: Floats, scale: float) -> float:
    """1 − mean squared error / variance. For constant scores, `scale`² takes the place of the variance."""
    # Working in units of the largest difference keeps the squares from overflowing or vanishing.
    scale = max(scale, np.abs(scores - implied).max(), np.ptp(scores))
    if not scale:
        return 1.0
    variance = (scores / scale).var()
    mean_squared_error = np.mean(((scores - implied) / scale) ** 2)
    if variance > _CONSTANT_VARIANCE:
        return float(1 - mean_squared_error / variance)
    return float(1 - mean_squared_error)


def judged_on_table(explanation: Explanation, table: Floats) -> Explanation:
    """The explanation with its exact fidelities, Shapley values and interactions, from the scores of all masks."""
    n_players = player_count(table)
    masks = all_masks(n_players)
    n_kept = orders(n_players)
    implied = explanation.predict(masks)
    is_near = n_kept >= n_players - MAX_NEAR_REMOVED
    is_near[-1] = False  # The input itself is no test, since the effects are made to sum to its score.
    score_range = np.ptp(table)
    return replace(
        explanation,
        joint=_interactions_of_table(table, n_kept),
        scored=_scores_to_store(masks, table, n_kept),
        fidelity=r_squared(table, implied, score_range),
        near_fidelity=r_squared(table[is_near], implied[is_near], score_range),
        shapley=tuple(shapley_values(table - table[0]).tolist()),
    )


def judged_on_sample(
    explanation: Explanation,
    long_fit: TermEffects,
    *,
    held_out: Masks,
    held_out_scores: Floats,
    near: Masks,
    near_scores: Floats,
    score_range: float,
) -> Explanation:
    """The explanation with its fidelities on masks that it was not fitted to.

    The Shapley values and interactions are those of `long_fit`, which follows the model more closely than the few
    terms that are reported.
    """
    long_effects = Effects(tuple(term.members for term in long_fit), tuple(long_fit.values()))
    return replace(
        explanation,
        scored=Scored.from_masks(
            np.concatenate([held_out, near]), np.append(held_out_scores, near_scores), len(held_out)
        ),
        sampled=True,
        fidelity=r_squared(held_out_scores, explanation.predict(held_out), score_range),
        near_fidelity=r_squared(near_scores, explanation.predict(near), score_range),
        shapley=tuple(long_effects.shares(len(explanation.players)).tolist()),
        joint=_interactions_of_fit(long_fit),
    )


def with_fidelity_note(explanation: Explanation, advice: str) -> Explanation:
    """The explanation, with a note that says what to try if its fidelity is low."""
    if explanation.fidelity is None or explanation.fidelity >= _LOW_FIDELITY:
        return explanation
    note = f"Fidelity is low: these terms miss much of what the model does. Try {advice}."
    return replace(explanation, notes=(*explanation.notes, note))


def _scores_to_store(masks: Masks, table: Floats, n_kept: Integers) -> Scored:
    n_players = player_count(table)
    if n_players <= _MAX_STORED_PLAYERS:
        return Scored.from_masks(masks, table, len(table))
    uniform = np.random.default_rng(0).choice(len(table), _N_STORED_SCORES, replace=False)
    stored = np.append(uniform, np.flatnonzero(n_kept >= n_players - _MAX_STORED_REMOVED))
    return Scored.from_masks(masks[stored], table[stored], len(uniform))


def _interactions_of_table(table: Floats, n_kept: Integers) -> Effects:
    """A set's Banzhaf interaction takes the difference along each of its players, and the mean along all others."""
    codes = np.flatnonzero((n_kept == 2) | (n_kept == 3))
    mean_or_difference = ((0.5, 0.5), (-1, 1))
    interactions = transform(table - table[0], mean_or_difference)[codes]
    interactions[np.abs(interactions) <= _ROUNDING_SHARE * np.ptp(table)] = 0
    return _largest(to_members(codes, player_count(table)), interactions)


def _interactions_of_fit(fit: TermEffects) -> Effects:
    """The Banzhaf interaction of k players is 2**k times the Fourier coefficient of their parity."""
    coefficients = parity_coefficients(fit, orders=range(2, 4))
    interactions = np.array([value * 2 ** len(members) for members, value in coefficients.items()])
    return _largest(list(coefficients), interactions)


def _largest(sets: Sequence[Members], interactions: Floats) -> Effects:
    sizes = np.abs(interactions)
    nonzero = np.flatnonzero(sizes > _ROUNDING_SHARE * sizes.max(initial=0))
    largest = nonzero[np.argsort(-sizes[nonzero], kind="stable")[:_MAX_INTERACTIONS]]
    return Effects(tuple(sets[index] for index in largest.tolist()), tuple(interactions[largest].tolist()))
