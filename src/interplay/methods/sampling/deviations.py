"""What each block of samples adds to a mask's score, where the mask was scored on some of the blocks only.

It is modelled as a sum over the removed players. Taking it out is a control variate. For an additive model it leaves
no noise that could pass for an interaction.
"""

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks

# A block's own effects are fitted only if it has this many pairs for each player.
_MIN_PAIRS_PER_PLAYER = 1.5
# These keep the regression solvable, and a divisor from being 0.
_JITTER = 1e-10
_MIN_DIVISOR = 1e-6


def modelled_deviations(masks: Masks, block_scores: Floats, shares: Floats, group_of_block: Integers) -> Floats:
    """How each block's score differs from the mean, for all masks.

    Args:
        masks: Pairs of masks, the first of which are the ends.
        block_scores: Shape (masks, blocks), with NaN where a mask was not scored on a block.
        shares: Each block's share of the samples.
        group_of_block: The blocks of a group are consecutive, and have scored the same masks.
    """
    at_empty = block_scores[1] - block_scores[1] @ shares
    removed_shares = 1 - masks.mean(1)
    deviations = removed_shares[:, None] * at_empty

    # That is exact for the sum of a pair. The difference within a pair has a slope for each player in each block.
    signs = np.where(masks[::2], 0.5, -0.5)
    differences = (block_scores[::2] - block_scores[1::2] - deviations[::2] + deviations[1::2]) / 2
    is_used = ~np.isnan(differences)
    if is_used.sum(0).min() < _MIN_PAIRS_PER_PLAYER * masks.shape[1]:
        return deviations
    groups = np.split(differences, np.flatnonzero(np.diff(group_of_block)) + 1, axis=1)
    predicted = np.hstack([_predict_unseen(signs, group) for group in groups])
    common = predicted @ shares
    own = predicted - common[:, None]
    # The slopes are noisy, so they count only as far as they predict pairs that they were not fitted to.
    expected = (own * is_used)[1:] @ shares
    observed = np.where(is_used, differences - common[:, None], 0)[1:] @ shares
    own *= np.clip(observed @ expected / max(expected @ expected, np.finfo(float).tiny), 0, 1)
    own[0] = 0  # The ends are exact already.
    deviations[::2] += own
    deviations[1::2] -= own
    return deviations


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
