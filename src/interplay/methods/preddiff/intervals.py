"""Intervals for means over a few dozen draws, which may be skewed and may have missed a rare value altogether.

Student's interval is corrected for skewness by Hall's cubic transformation of the t statistic. Each bound then moves
out by what the background's rare values could add on its side.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from interplay.core.subsets import Floats, Masks

# An error under this share of an effect of the probes is rounding.
_ROUNDING_SHARE = 1e-9


class SampledEffects(NamedTuple):
    """Some effects, and all that bears on their error. The first two axes of each array are (sets, effects).

    Attributes:
        estimates: The effects.
        influences: What each draw adds to them, with the mean 0 along the last axis.
        probed: For each probe of a rare value, what its share of the background adds. For one of a common value,
            what its least likely share would add if no draw had it.
        is_common: Shape (sets, 1, probes): which probes are of the second kind.
    """

    estimates: Floats
    influences: Floats
    probed: Floats
    is_common: Masks


def with_bounds(sampled: SampledEffects, confidence: float) -> Floats:
    """Shape (3, sets, effects): the estimates, their low bounds and their high bounds."""
    estimates, influences, probed, is_common = sampled
    n_draws = influences.shape[-1]
    # Dividing by the largest first keeps the cubes from overflowing or vanishing.
    scales = np.abs(influences).max(-1)
    scaled = influences / np.where(scales > 0, scales, 1)[..., None]
    squares = scaled * scaled
    sums_of_squares = squares.sum(-1)
    errors = scales * np.sqrt(sums_of_squares / (n_draws * (n_draws - 1)))
    skews = (squares * scaled).sum(-1) / np.maximum(sums_of_squares, 1) ** 1.5

    sides = np.array([-1.0, 1.0])[:, None, None]
    reaches = errors * _hall_factor(_t_factor(confidence, n_draws - 1), sides * skews / 3)
    if probed.size:
        rare = np.maximum(sides[..., None] * np.where(is_common, 0, probed), 0).sum(-1)
        common = np.where(is_common, np.abs(probed), 0).max(-1)
        # Draws that all agree say nothing of their spread. A value that the row makes rare may still change the mean.
        reaches = np.hypot(reaches, rare + np.where(errors <= _ROUNDING_SHARE * common, common, 0))
    return np.concatenate([estimates[None], estimates + sides * reaches])


def with_noise_bounds(estimates: Floats, deviations: Floats, confidence: float) -> Floats:
    """The same shape, for effects whose errors are normal with known standard deviations."""
    from scipy.special import ndtri

    reaches = ndtri((1 + confidence) / 2) * deviations
    return np.stack([estimates, estimates - reaches, estimates + reaches])


@lru_cache(maxsize=16)
def _t_factor(confidence: float, degrees_of_freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, (1 + confidence) / 2))


def _hall_factor(t_factor: float, a: Floats) -> Floats:
    """How many standard errors the high bound lies above the mean, where `a` is a third of that mean's skewness.

    It is −T for the T that solves T + a·T² + a²·T³/3 + a/2 = −t, in a form that is also right for a = 0.
    """
    shifted = t_factor + a / 2
    root = np.cbrt(1 - 3 * a * shifted)
    return 3 * shifted / (root**2 + root + 1)
