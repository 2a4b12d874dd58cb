"""95 % intervals for estimates that are linear in a sample's scores, or nearly so.

An interval covers three things: the choice of masks, the noise between calls, and the choice of background rows.
The last has two parts: how the estimate differs between the rows (`balance`), and what none of them holds (`missed`).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from interplay.core.subsets import Floats
from interplay.methods.sampling.balance import MeanError, mean_error
from interplay.methods.sampling.sample import Blocks, Sample

Z_95 = 1.959964
_Z_90 = 1.644854
# A sampled estimate is never more exact than this share of the scores' range, which is the rounding in its solve.
_ROUNDING_SHARE = 1e-8
# The noise in the blocks' own estimates is measured on this many of them.
_NOISE_BLOCKS = 25


def t_95(degrees_of_freedom: float) -> float:
    """Student's factor for a two-sided 95 % interval."""
    return float(_t_factors(np.array(degrees_of_freedom, float)))


def _t_factors(degrees_of_freedom: Floats) -> Floats:
    from scipy.special import stdtrit

    return stdtrit(degrees_of_freedom, 0.975)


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
    blocks = sample.blocks
    if blocks is None or not blocks.unsampled_share:
        widths = Z_95 * np.sqrt(variances)
    else:
        error = _background_error(sample, blocks, variances, estimate, residuals)
        spreads = np.sqrt(Z_95**2 * variances + _t_factors(error.degrees_of_freedom) ** 2 * error.variances)
        widths = _reach(np.abs(error.shifts), spreads)
        if sample.missed_errors is not None:
            widths = np.sqrt(widths**2 + (estimate(sample.missed_errors) ** 2).sum(1))
    rounding = 0 if sample.is_table else _ROUNDING_SHARE * np.ptp(sample.scores)
    return np.maximum(widths, rounding)


def baseline_half_width(sample: Sample | None) -> float | None:
    """How far the interval of the empty mask's score reaches, or None unless it is from a part of the background."""
    if sample is None or sample.blocks is None or not sample.blocks.unsampled_share:
        return None
    # The ends are scored on every block, so their deviations need no model.
    scores = sample.blocks.scores[:2]
    blocks = replace(sample.blocks, scores=scores, deviations=scores - sample.scores[:2, None], missed=None)
    ends = Sample(sample.masks[:2], sample.scores[:2], is_table=True, blocks=blocks)
    [width] = half_widths(ends, np.array([sample.noise_variance]), lambda scores: scores[1:], np.zeros(2))
    # Each player's rare values are a separate error. In `missed_errors` many share a column, and would add up here.
    missed = 0.0 if sample.blocks.missed is None else np.linalg.norm(sample.blocks.missed.amounts)
    return float(np.hypot(width, missed))


def _background_error(
    sample: Sample, blocks: Blocks, variances: Floats, estimate: Callable[[Floats], Floats], residuals: Floats
) -> MeanError:
    """How far each estimate may be from that of the whole background, by how it differs between the blocks."""
    if not sample.is_estimated.any():
        error = mean_error(estimate(blocks.deviations), blocks.balance)
        return error._replace(variances=blocks.unsampled_share * error.variances)
    # What the modelled deviations miss of a block is in its residuals, on the masks that it has scored.
    counts, within_masks = sample.unmodelled
    own_residuals = within_masks + counts * residuals[:, None]
    error = mean_error(estimate(blocks.deviations + own_residuals), blocks.balance)
    # They also hold the noise from scoring few blocks, which the masks' variance has. Random signs leave only that.
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(residuals) // 2).repeat(2)
    signed = signs[:, None] * own_residuals[:, :: -(-counts.shape[1] // _NOISE_BLOCKS)]
    noise = np.minimum((estimate(signed) ** 2).mean(1) / counts.shape[1], variances)
    return error._replace(variances=blocks.unsampled_share * np.maximum(error.variances - noise, 0))


def _reach(shifts: Floats, spreads: Floats) -> Floats:
    """The 95th percentile of the size of a normal error, from the size of its mean and 1.96 times its deviation."""
    deviations = spreads / Z_95
    ratios = np.divide(shifts, deviations, out=np.full(len(shifts), np.inf), where=deviations > 0)
    # With a large shift only one tail counts, and the factor falls from 1.96 to 1.645.
    return shifts + deviations * (_Z_90 + (Z_95 - _Z_90) * np.exp(-ratios / (Z_95 - _Z_90)))
