"""How closely terms follow the model, and what the scores show beyond the terms."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from interplay.core.subsets import (
    Floats,
    Integers,
    Members,
    all_masks,
    orders,
    player_count,
    shapley_values,
    to_members,
    transform,
)
from interplay.methods.concise.fitting import Term, parities
from interplay.results.explanation import Explanation, Scored
from interplay.results.terms import Effects

NEAR = 3  # players removed, at most, in a mask near the input
_LOW_FIDELITY, _MOST_JOINT = 0.7, 100
_KEPT_WHOLE = 12  # players, up to which a result holds every score


def r_squared(scores: Floats, implied: Floats, scale: float) -> float:
    """1 − misfit / variance. Where scores do not vary at all, the misfit is held against `scale`² instead."""
    scale = max(scale, np.abs(scores - implied).max(), np.ptp(scores))
    if not scale:
        return 1.0
    variance = (scores / scale).var()
    return float(1 - np.mean(((scores - implied) / scale) ** 2) / (variance if variance > 1e-14 else 1))


def judged_on_table(explanation: Explanation, table: Floats) -> Explanation:
    n = player_count(table)
    masks, kept = all_masks(n), orders(n)
    implied, near = explanation.predict(masks), kept >= n - NEAR
    sample = (
        np.arange(len(table)) if n <= _KEPT_WHOLE else np.random.default_rng(0).choice(len(table), 1024, replace=False)
    )
    held = np.append(sample, np.flatnonzero((kept >= n - 2) & (n > _KEPT_WHOLE)))
    near[-1] = False
    return replace(
        explanation,
        joint=_joint_of_table(table, kept),
        scored=Scored.of(masks[held], table[held], len(sample)),
        fidelity=r_squared(table, implied, np.ptp(table)),
        near_fidelity=r_squared(table[near], implied[near], np.ptp(table)),
        shapley=tuple(shapley_values(table - table[0]).tolist()),
    )


def _strongest(sets: Sequence[Members], effects: Floats) -> Effects:
    kept = np.flatnonzero(np.abs(effects) > 1e-9 * np.abs(effects).max(initial=0))
    kept = kept[np.argsort(-np.abs(effects[kept]), kind="stable")[:_MOST_JOINT]]
    return Effects(tuple(sets[place] for place in kept.tolist()), tuple(effects[kept].tolist()))


def _joint_of_table(table: Floats, sizes: Integers) -> Effects:
    codes = np.flatnonzero((sizes == 2) | (sizes == 3))
    effects = transform(table - table[0], ((0.5, 0.5), (-1, 1)))[codes]
    return _strongest(to_members(codes, player_count(table)), effects * (np.abs(effects) > 1e-9 * np.ptp(table)))


def joint_of_terms(terms: dict[Term, float]) -> Effects:
    found = parities(terms, range(2, 4))
    return _strongest(list(found), np.array([size * 2 ** len(members) for members, size in found.items()]))


def with_fidelity_note(explanation: Explanation, advice: str) -> Explanation:
    if explanation.fidelity >= _LOW_FIDELITY:
        return explanation
    note = f"Fidelity is low: these terms miss much of what the model does. Try {advice}."
    return replace(explanation, notes=(*explanation.notes, note))
