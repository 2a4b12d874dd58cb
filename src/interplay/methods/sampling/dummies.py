"""Finding the players that the model never reads.

A regression gives such a player a small effect that is only noise. Two masks that differ in nothing else, and that
share their samples, show it exactly.
"""

from collections.abc import Callable

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.sampling.sample import Sample

# Scores count as equal if they differ by this share of their size, which is the rounding of a mean.
_EQUAL_SHARE = 1e-13
# Suspects are switched in this share of the masks that are set aside, and the rest finds those who do matter.
_FIRST_ROUND_SHARE = 0.5
# A player is no suspect if its slope exceeds this many standard errors, and this share of the scores' range. That is
# looked at for up to this many players, and from this many masks for each.
_PLAIN_STANDARD_ERRORS = 6
_PLAIN_SHARE = 1e-6
_MAX_REGRESSED_PLAYERS = 256
_MIN_MASKS_PER_PLAYER = 4

# Scores masks as the sample's masks with these indices were scored, in shape (masks, blocks or 1).
ScoreLike = Callable[[Masks, Integers], Floats]


def find_dummies(
    sample: Sample, is_tested: Masks, score_like: ScoreLike, n_masks: int, rng: np.random.Generator
) -> Masks:
    """Which players changed no score: not alone, not when removed alone, and not when switched in masks of all sizes.

    Args:
        sample: The scored masks. Only players whom it keeps alone and removes alone can be found.
        is_tested: The players for whom those two masks changed the model's input. They say nothing about the others.
        score_like: Scores further masks.
        n_masks: The most masks to spend.
        rng: Picks the masks to switch players in.
    """
    scores = sample.scores[:, None] if sample.blocks is None else sample.blocks.scores
    tolerance = _EQUAL_SHARE * np.nanmax(np.abs(scores))
    suspects = is_tested & _unchanged_at_ends(sample, scores, tolerance)
    if suspects.any():
        suspects &= ~_has_plain_effect(sample)
    n_trials = min(int(_FIRST_ROUND_SHARE * n_masks), len(sample.masks) - 2)
    if not suspects.any() or n_trials < 1:
        return np.zeros_like(suspects)

    def changes(switched: Masks, rows: Integers) -> Masks:
        return (np.abs(score_like(sample.masks[rows] ^ switched, rows) - scores[rows]) > tolerance).any(1)

    trials = 2 + rng.choice(len(sample.masks) - 2, n_trials, replace=False)
    failed = trials[changes(suspects, trials)].tolist()
    n_left = n_masks - n_trials
    while failed and suspects.any():
        # Bisection finds one player who matters in the first mask that failed.
        row = np.array(failed[:1])
        players = np.flatnonzero(suspects)
        n_left -= int(np.ceil(np.log2(len(players))))
        if n_left < 0:
            return np.zeros_like(suspects)
        unchanged, changed = 0, len(players)
        while changed - unchanged > 1:
            middle = (unchanged + changed) // 2
            if changes(np.isin(np.arange(len(suspects)), players[:middle]), row)[0]:
                changed = middle
            else:
                unchanged = middle
        suspects[players[unchanged]] = False
        while failed and suspects.any():
            n_left -= 1
            if n_left < 0:
                return np.zeros_like(suspects)
            if changes(suspects, np.array(failed[:1]))[0]:
                break
            failed.pop(0)
    return suspects


def _has_plain_effect(sample: Sample) -> Masks:
    """The players whose correlation with the scores leaves no doubt, as when a threshold hides them at the ends."""
    n_masks, n_players = sample.masks.shape
    differences = (sample.scores[::2] - sample.scores[1::2]) / (np.ptp(sample.scores) or 1)
    if n_players > _MAX_REGRESSED_PLAYERS or n_masks < _MIN_MASKS_PER_PLAYER * n_players:
        return np.zeros(n_players, bool)
    signs = np.where(sample.masks[::2], 1.0, -1.0)
    inverse = np.linalg.pinv(signs.T @ signs, hermitian=True)
    slopes = inverse @ (differences @ signs)
    errors = np.sqrt(np.mean((differences - signs @ slopes) ** 2) * inverse.diagonal())
    return np.abs(slopes) > _PLAIN_STANDARD_ERRORS * errors + _PLAIN_SHARE


def _unchanged_at_ends(sample: Sample, scores: Floats, tolerance: float) -> Masks:
    n_players = sample.masks.shape[1]
    suspects = np.ones(n_players, bool)
    for end, size in (0, n_players - 1), (1, 1):
        rows = np.flatnonzero(sample.sizes == size)
        is_unchanged = ~(np.abs(scores[rows] - scores[end]) > tolerance).any(1)
        suspects &= (sample.masks[rows[is_unchanged]] ^ sample.masks[end]).any(0)
    return suspects
