"""What each block of samples adds to a mask's score, where the mask was scored on some of the blocks only.

It is modelled as a sum over the removed players. Taking it out is a control variate. For an additive model it leaves
no noise that could pass for an interaction.

With many pairs of masks, each block has a slope of its own for every player. Wide tables have too few for that. There,
a player's slope in a block is taken to be in proportion to the block's value for it, as in a linear model. Only the
players for whom that is clearly wrong have slopes of their own.
"""

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.sampling.least_squares import conjugate_gradients

# All players have slopes of their own if a block has this many pairs for each.
_MIN_PAIRS_PER_PLAYER = 1.5
# Otherwise those have, whose slopes differ between the blocks more than most players' do, by this many times the
# distance from the median to the upper quartile, and at most one player for so many pairs.
_OWN_SLOPE_SPREADS = 8
_PAIRS_PER_OWN_SLOPE = 5
# The linear model is fitted in at most this many steps, each of which must gain this share.
_MAX_LINEAR_STEPS = 12
_MIN_LINEAR_GAIN = 0.02
# These keep the regression solvable, and a divisor from being 0.
_JITTER = 1e-10
_MIN_DIVISOR = 1e-6
_TINY = float(np.finfo(float).tiny)


def modelled_deviations(
    masks: Masks, block_scores: Floats, shares: Floats, group_of_block: Integers, block_values: Floats | None
) -> Floats:
    """How each block's score differs from the mean, for all masks.

    Args:
        masks: Pairs of masks, the first of which are the ends.
        block_scores: Shape (masks, blocks), with NaN where a mask was not scored on a block.
        shares: Each block's share of the samples.
        group_of_block: The blocks of a group are consecutive, and have scored the same masks.
        block_values: Shape (blocks, players): what each block puts in place of each player, if that is known.
    """
    at_empty = block_scores[1] - block_scores[1] @ shares
    removed_shares = 1 - masks.mean(1)
    deviations = removed_shares[:, None] * at_empty

    # That is exact for the sum of a pair. The difference within a pair has a slope for each player in each block.
    differences = (block_scores[::2] - block_scores[1::2] - deviations[::2] + deviations[1::2]) / 2
    n_pairs = int((~np.isnan(differences)).sum(0).min())
    if n_pairs >= _MIN_PAIRS_PER_PLAYER * masks.shape[1]:
        own = _from_own_slopes(np.where(masks[::2], 0.5, -0.5), differences, shares, group_of_block)
    else:
        own = _from_few_pairs(masks[::2], differences, shares, group_of_block, block_values, n_pairs)
    own[0] = 0  # The ends are exact already.
    deviations[::2] += own
    deviations[1::2] -= own
    return deviations


def _from_few_pairs(
    masks: Masks,
    differences: Floats,
    shares: Floats,
    group_of_block: Integers,
    block_values: Floats | None,
    n_pairs: int,
) -> Floats:
    """What each block adds to each pair's difference, where a block has too few pairs to fit all of its slopes."""
    scale = np.nanmax(np.abs(differences))  # Single precision has too small a range for some scores.
    if not scale:
        return np.zeros(differences.shape)
    differences = differences / scale
    # The share of the players that a mask keeps is accounted for, so the features are centred on it.
    features = masks - masks.mean(1, keepdims=True, dtype=np.float32)

    def linear_part(targets: Floats) -> Floats:
        if block_values is None:
            return np.zeros(targets.shape)
        return _from_values(features, targets, block_values - shares @ block_values)

    linear = linear_part(differences)
    players = _players_with_own_slopes(features, differences - linear)[: n_pairs // _PAIRS_PER_OWN_SLOPE]
    if not len(players):
        return scale * linear
    own_features = np.column_stack([features[:, players], masks.mean(1) - 0.5])
    own = _from_own_slopes(own_features, differences - linear, shares, group_of_block)
    # Those players' slopes were noise to the linear model, so both parts are fitted once more (backfitting).
    linear += linear_part(differences - linear - own)
    return scale * (linear + _from_own_slopes(own_features, differences - linear, shares, group_of_block))


def _from_values(features: np.ndarray, differences: Floats, block_values: Floats) -> Floats:
    """What each block adds under a linear model, which has one weight for each player."""
    is_used = ~np.isnan(differences)
    spreads = block_values.std(0)
    standardised = (block_values / np.where(spreads > 0, spreads, np.inf)).T.astype(np.float32)

    def for_all_blocks(weights: Floats) -> Floats:
        return features @ (weights.astype(np.float32)[:, None] * standardised)

    def predict(weights: Floats) -> Floats:
        return _contrasts(for_all_blocks(weights), is_used)

    def correlate(residuals: Floats) -> Floats:
        return ((features.T @ residuals.astype(np.float32)) * standardised).sum(1, dtype=float)

    targets = _contrasts(differences, is_used)
    weights, _ = conjugate_gradients(predict, correlate, targets, _MAX_LINEAR_STEPS, _MIN_LINEAR_GAIN)
    return for_all_blocks(weights).astype(float)


def _contrasts(values: Floats, is_used: Masks) -> Floats:
    """How a pair's blocks differ from each other, and 0 for the others. What all blocks share drops out of that."""
    values = np.where(is_used, values, 0)
    means = values.sum(1, keepdims=True) / is_used.sum(1, keepdims=True)
    return is_used * (values - means)


def _players_with_own_slopes(features: np.ndarray, differences: Floats) -> Integers:
    """Those whose slopes clearly differ between the blocks, the clearest first."""
    contrasts = _contrasts(differences, ~np.isnan(differences)).astype(np.float32)
    by_chance = np.square(contrasts).sum(1) @ np.square(features)
    ratios = np.square(features.T @ contrasts).sum(1, dtype=float) / (by_chance.astype(float) + _TINY)
    # Most players' slopes do not differ, so the quartiles show how far chance spreads the ratios.
    median, upper_quartile = np.quantile(ratios, [0.5, 0.75])
    is_clear = ratios > median + _OWN_SLOPE_SPREADS * (upper_quartile - median)
    return np.argsort(-ratios, kind="stable")[: np.count_nonzero(is_clear)]


def _from_own_slopes(features: Floats, differences: Floats, shares: Floats, group_of_block: Integers) -> Floats:
    """What each block adds to each pair's difference, by a regression for each block."""
    is_used = ~np.isnan(differences)
    groups = np.split(differences, np.flatnonzero(np.diff(group_of_block)) + 1, axis=1)
    predicted = np.hstack([_predict_unseen(features, group) for group in groups])
    common = predicted @ shares
    own = predicted - common[:, None]
    # The slopes are noisy, so they count only as far as they predict pairs that they were not fitted to.
    expected = (own * is_used)[1:] @ shares
    observed = np.where(is_used, differences - common[:, None], 0)[1:] @ shares
    return own * np.clip(observed @ expected / max(float(expected @ expected), _TINY), 0, 1)


def _predict_unseen(features: Floats, targets: Floats) -> Floats:
    """Linear regression on the rows of `targets` that are not NaN. Each of those is predicted from the others alone."""
    is_seen = ~np.isnan(targets[:, 0])
    seen = features[is_seen]
    directions = np.linalg.solve(seen.T @ seen + _JITTER * np.eye(features.shape[1]), seen.T)
    predicted = features @ (directions @ targets[is_seen])
    leverages = np.einsum("mi,im->m", seen, directions)
    residuals = targets[is_seen] - predicted[is_seen]
    predicted[is_seen] = targets[is_seen] - residuals / np.maximum(1 - leverages, _MIN_DIVISOR)[:, None]
    return predicted
