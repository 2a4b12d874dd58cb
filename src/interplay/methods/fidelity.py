"""How closely terms follow the model."""

import numpy as np
from msgspec.structs import replace

from interplay.results.explanation import Explanation, Scored
from interplay.subsets import Floats, all_masks, orders, player_count, shapley_values

NEAR = 3  # players removed, at most, in a mask near the input
_LOW_FIDELITY = 0.7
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
        scored=Scored.of(masks[held], table[held], len(sample)),
        fidelity=r_squared(table, implied, np.ptp(table)),
        near_fidelity=r_squared(table[near], implied[near], np.ptp(table)),
        shapley=tuple(shapley_values(table - table[0]).tolist()),
    )


def with_fidelity_note(explanation: Explanation, advice: str) -> Explanation:
    if explanation.fidelity >= _LOW_FIDELITY:
        return explanation
    note = f"Fidelity is low: these terms miss much of what the model does. Try {advice}."
    return replace(explanation, notes=(*explanation.notes, note))
