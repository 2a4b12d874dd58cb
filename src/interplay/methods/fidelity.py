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
from interplay.results.explanation import MAX_JOINT, Explanation, Scored
from interplay.results.quality import LOW_FIDELITY
from interplay.results.terms import Effects

# A mask near the input removes at most this many players.
MAX_NEAR_REMOVED = 3
# Scores count as constant if their variance is at most this share of their squared scale.
_CONSTANT_VARIANCE = 1e-14

# An interaction below this share of the largest, or of the scores' range, is rounding.
_ROUNDING_SHARE = 1e-9

# A result holds every score of a table of up to this many players.
_MAX_STORED_PLAYERS = 12
# Of a larger table it holds this many random scores, and those of the masks that remove at most this many players.
_N_STORED_SCORES = 1024
_MAX_STORED_REMOVED = 2


def r_squared(scores: Floats, implied: Floats, score_range: float = 0.0, optimism: float = 0.0) -> float | None:
    """1 − mean squared error / variance, or None if the scores do not vary.

    Args:
        scores: The model's.
        implied: The explanation's.
        score_range: That of all the game's scores. Variation far below it is rounding.
        optimism: Added to the mean squared error, for noise that the explanation was fitted to.
    """
    if not len(scores) or not np.ptp(scores):
        return None
    # Working in units of the range keeps the squares from overflowing or vanishing.
    scale = max(score_range, np.ptp(scores))
    variance = ((scores - scores[0]) / scale).var()
    if variance <= _CONSTANT_VARIANCE:
        return None
    return float(1 - (np.mean(((scores - implied) / scale) ** 2) + optimism / scale / scale) / variance)


def judged_on_table(explanation: Explanation, table: Floats, optimism: float = 0.0) -> Explanation:
    """The explanation with its exact fidelities, Shapley values and interactions, from the scores of all masks."""
    n_players = player_count(table)
    masks = all_masks(n_players)
    n_kept = orders(n_players)
    implied = explanation.predict(masks)
    is_near = n_kept >= n_players - MAX_NEAR_REMOVED
    is_near[-1] = False  # The input itself is no test, since the effects are made to sum to its score.
    score_range = np.ptp(table)
    fidelity = r_squared(table, implied, score_range, optimism)
    return replace(
        explanation,
        joint=interactions_of_table(table),
        scored=_scores_to_store(masks, table, n_kept),
        fidelity=fidelity,
        scores_vary=fidelity is not None,
        near_fidelity=r_squared(table[is_near], implied[is_near], score_range, optimism),
        shapley=tuple(shapley_values(table - table[0]).tolist()),
    )


def with_fidelity_note(explanation: Explanation, advice: str) -> Explanation:
    """The explanation, with a note that says what to try if its fidelity is low."""
    if explanation.fidelity is None or explanation.fidelity >= LOW_FIDELITY:
        return explanation
    note = f"This explanation misses much of what the model does. Try {advice}."
    return replace(explanation, notes=(*explanation.notes, note))


def _scores_to_store(masks: Masks, table: Floats, n_kept: Integers) -> Scored:
    n_players = player_count(table)
    if n_players <= _MAX_STORED_PLAYERS:
        return Scored.from_masks(masks, table, len(table))
    uniform = np.random.default_rng(0).choice(len(table), _N_STORED_SCORES, replace=False)
    stored = np.append(uniform, np.flatnonzero(n_kept >= n_players - _MAX_STORED_REMOVED))
    return Scored.from_masks(masks[stored], table[stored], len(uniform))


def interactions_of_table(table: Floats) -> Effects:
    """A set's Banzhaf interaction takes the difference along each of its players, and the mean along all others."""
    n_kept = orders(player_count(table))
    codes = np.flatnonzero((n_kept == 2) | (n_kept == 3))
    mean_or_difference = ((0.5, 0.5), (-1, 1))
    interactions = transform(table - table[0], mean_or_difference)[codes]
    interactions[np.abs(interactions) <= _ROUNDING_SHARE * np.ptp(table)] = 0
    return largest_interactions(to_members(codes, player_count(table)), interactions)


def largest_interactions(sets: Sequence[Members], interactions: Floats) -> Effects:
    sizes = np.abs(interactions)
    nonzero = np.flatnonzero(sizes > _ROUNDING_SHARE * sizes.max(initial=0))
    largest = nonzero[np.argsort(-sizes[nonzero], kind="stable")[:MAX_JOINT]]
    return Effects(tuple(sets[index] for index in largest.tolist()), tuple(interactions[largest].tolist()))
