"""How estimates with 95 % intervals are judged."""

import numpy as np

from benchmarks.constants.harness import Figures
from interplay.core.subsets import Floats

# Halving both the error and the interval score lowers the loss by 1, and 0.05 is a change of 3.5 %.
DOUBLINGS = {"error": 0.5, "interval score": 0.5}
MARGIN = 0.05

_MISSED_SHARE = 0.05
_ROUNDING = 1e-6


def judged(estimates: Floats, lows: Floats, highs: Floats, truth: Floats) -> Figures:
    """The interval score is the width plus 40 times any miss, which the true 2.5 % and 97.5 % quantiles minimise.

    It and the error are shares of the truth's root mean square.
    """
    scale = np.sqrt(np.mean(truth**2))
    misses = np.maximum(np.maximum(lows - truth, truth - highs), 0) / scale
    return {
        "error": np.sqrt(np.mean((estimates - truth) ** 2)) / scale + _ROUNDING,
        "interval score": np.mean((highs - lows) / scale + 2 / _MISSED_SHARE * misses) + _ROUNDING,
        "covered": np.mean(misses <= _ROUNDING),
    }
