"""95 % intervals for estimates that are linear in a sample's scores, or nearly so.

An interval covers three things: the choice of masks, the noise between calls, and the choice of background rows.
"""

from collections.abc import Callable

import numpy as np

from interplay.core.subsets import Floats
from interplay.methods.sampling.sample import Sample

Z_95 = 1.959964
# A sampled estimate is never more exact than this share of the scores' range, which is the rounding in its solve.
_ROUNDING_SHARE = 1e-8


def t_95(degrees_of_freedom: int) -> float:
    """Student's factor for a two-sided 95 % interval."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, 0.975))


def mask_variances(sample: Sample, sensitivities: Floats, residuals: Floats) -> Floats:
    """The variance of each estimate from the choice of masks and from noise (the sandwich estimator, by pairs).

    Args:
        sample: The scored masks.
        sensitivities: Shape (estimates, masks): how each estimate changes with each score.
        residuals: What the fit would miss of each score if it had not seen it.
    """
    influences = sensitivities * residuals
    pair_influences = influences[:, ::2] + influences[:, 1::2]
    variances = pair_influences**2 @ sample.unsampled_share[::2]
    if sample.noise_variance:
        variances += sample.noise_variance * (sensitivities**2 @ (1 - sample.unsampled_share))
    return variances


def half_widths(sample: Sample, variances: Floats, estimate: Callable[[Floats], Floats], residuals: Floats) -> Floats:
    """How far each interval reaches to either side.

    Args:
        sample: The scored masks.
        variances: Those from the masks and from noise.
        estimate: The linear map from scores (masks, k) to estimates (estimates, k).
        residuals: What the fit misses of each score.
    """
    squares = Z_95**2 * variances
    blocks = sample.blocks
    if blocks is not None and blocks.unsampled_share:
        n_blocks = blocks.scores.shape[1]
        between = estimate(blocks.deviations).var(1, ddof=1) / n_blocks
        if sample.is_estimated.any():
            # What the modelled deviations miss is in the residuals of the masks that each block has scored.
            is_used = ~np.isnan(blocks.scores)
            own_residuals = is_used * (residuals * n_blocks / is_used.sum(1))[:, None]
            with_residuals = estimate(blocks.deviations + own_residuals).var(1, ddof=1) / n_blocks
            between = np.maximum(between, with_residuals - variances)
        squares = squares + t_95(n_blocks - 1) ** 2 * blocks.unsampled_share * between
    rounding = 0 if sample.is_table else _ROUNDING_SHARE * np.ptp(sample.scores)
    return np.maximum(np.sqrt(squares), rounding)
