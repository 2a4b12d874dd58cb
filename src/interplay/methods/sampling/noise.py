"""Measuring how much a game's scores differ between calls, as those of a hosted or a sampling model do."""

from typing import NamedTuple

import numpy as np

from interplay.core.game import Game
from interplay.methods.context import RunContext
from interplay.methods.sampling.intervals import Z_95, t_95
from interplay.methods.sampling.sample import Sample

# This many masks are scored again. If any score differs, so are more, up to the second number in all.
FIRST_REPEATS = 4
MAX_REPEATS = 48
# Noisy scores of a few values, such as votes or ratings, often agree by chance, so more of those are repeated at first.
_MAX_DISCRETE_VALUES = 11
_FIRST_REPEATS_IF_DISCRETE = 40
# A difference under this share of the scores' range is rounding, as from another batch size.
_ROUNDING_SHARE = 1e-5


class Noise(NamedTuple):
    """The variance of a score between calls. `for_intervals` is larger, by what so few repeats leave in doubt."""

    variance: float = 0.0
    for_intervals: float = 0.0


def measure_noise(game: Game, context: RunContext, sample: Sample, max_repeats: int) -> Noise:
    """Score a few of the sample's masks again. A game whose adapter has checked that it repeats costs nothing."""
    if not game.may_be_noisy or max_repeats < 1:
        return Noise()
    order = np.random.default_rng(0).permutation(len(sample.scores))
    if not game.is_costly:  # A costly game repeats the same masks whatever its scores are, and all at once.
        # A score at an extreme is often a certain one, so those nearest the mean are repeated first.
        central = np.argsort(np.abs(sample.scores - sample.scores.mean()), kind="stable")[: FIRST_REPEATS // 2]
        order = context.shared_choice(np.append(central, order[~np.isin(order, central)]))
    rows = order[: min(max_repeats, MAX_REPEATS)]

    def differences(chosen: np.ndarray) -> np.ndarray:
        again = context.repeat(game, sample.masks[chosen])
        return np.zeros(0) if again is None else again - sample.scores[chosen]

    is_discrete = len(np.unique(sample.scores)) <= _MAX_DISCRETE_VALUES
    n_first = _FIRST_REPEATS_IF_DISCRETE if is_discrete else FIRST_REPEATS
    if game.is_costly:
        n_first = len(rows)
    first = differences(rows[:n_first])
    is_noisy = bool((np.abs(first) > _ROUNDING_SHARE * np.ptp(sample.scores)).any())
    if not is_noisy:
        return Noise()
    every = np.append(first, differences(rows[n_first:])) if len(rows) > n_first else first
    variance = float(np.mean(every**2) / 2)
    return Noise(variance, variance * (t_95(len(every)) / Z_95) ** 2)
