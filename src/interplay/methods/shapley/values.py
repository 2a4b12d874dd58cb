"""Shapley values with 95 % intervals, from a whole table or from a sample."""

from typing import NamedTuple

import numpy as np

from interplay.core.subsets import Floats, Masks, shapley_values, to_keys
from interplay.methods.sampling import intervals
from interplay.methods.sampling.sample import Sample
from interplay.methods.shapley import regression

# The regression needs this many more pairs of masks than players, or it could not estimate its errors.
_MIN_SPARE_PAIRS = 4


class Values(NamedTuple):
    """Estimates, and how far their 95 % intervals reach to either side, if that is known."""

    values: Floats
    half_widths: Floats | None


def shapley_values_of(sample: Sample, is_dummy: Masks, rng: np.random.Generator) -> Values | None:
    """Each player's value, which is exactly 0 for a dummy. None says that the sample is too small."""
    n = sample.masks.shape[1]
    if sample.is_table:
        in_table_order = np.argsort(to_keys(sample.masks))

        def estimate(scores: Floats) -> Floats:
            return np.stack([shapley_values(column - column[0]) for column in scores[in_table_order].T], axis=1)

        values = estimate(sample.scores[:, None])[:, 0]
        half_widths = intervals.half_widths(sample, np.zeros(n), estimate, np.zeros(len(sample.scores)))
        return Values(np.where(is_dummy, 0, values), np.where(is_dummy, 0, half_widths))
    if len(sample.masks) // 2 < n + _MIN_SPARE_PAIRS:
        return None
    sizes = np.arange(n + 1)
    weights = sample.weights(1 / np.maximum(sizes * (n - sizes), 1))[::2].copy()
    weights /= weights[1:].mean()
    weights[0] = 1e6
    design = regression.Design(sample.masks[::2], weights, sample.unsampled_share[::2])
    values, errors = regression.estimate_shapley_values(design, (sample.scores[::2] - sample.scores[1::2]) / 2, rng)
    values[is_dummy] = 0
    values[~is_dummy] += (sample.prediction - sample.baseline - values.sum()) / max((~is_dummy).sum(), 1)
    return Values(values, np.where(is_dummy, 0, intervals.Z_95 * errors))
