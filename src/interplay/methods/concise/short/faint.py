"""Telling the strongest of very many players from the faint ones, by a linear fit of them all.

The two masks of a pair share every interaction of an even number of players, so the fit is of their difference.
"""

from typing import NamedTuple

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.sampling.least_squares import conjugate_gradients

# Many models turn strange near the empty mask. A pair is fitted only if each mask keeps this share of the players.
_MIN_KEPT_SHARE = 0.03
# These powers of a mask's size take up what depends on the size alone.
_SIZE_POWERS = np.array([1, 3, 5])
# One pair in this many is held out, to see how far the faint weights can be believed.
_HELD_OUT_ONE_IN = 8
# They are kept if they predict those pairs, or else if their mean differs from 0, by this many standard errors.
_MIN_Z_SCORE = 2.5
# The fit takes at most this many steps, each of which must gain this share.
_MAX_STEPS = 30
_MIN_GAIN = 0.005


class Split(NamedTuple):
    """The strongest players in their own order, and what is known of the others.

    Attributes:
        faint_weights: One for each player, with 0 for the strongest. None says that they are no more than noise.
        shrunk_weights: The same, drawn toward their mean as far as they are noise. These predict other masks better.
    """

    strongest: Integers
    faint_weights: Floats | None = None
    shrunk_weights: Floats | None = None


def split_players(masks: Masks, scores: Floats, n_strongest: int) -> Split:
    """Each of the masks is followed by its complement."""
    kept_shares = masks[::2].mean(1)
    firsts = 2 * np.flatnonzero(np.minimum(kept_shares, 1 - kept_shares) >= _MIN_KEPT_SHARE)
    weights = _linear_fit(_Pairs(masks, scores, firsts))
    is_faint = _is_faint(weights, n_strongest)
    strongest = np.flatnonzero(~is_faint)

    mean = weights[is_faint].mean()
    spread = is_faint * (weights - mean)
    believed_share = _believed_share(masks, scores, firsts, n_strongest)
    if believed_share:
        return Split(strongest, is_faint * weights, is_faint * mean + believed_share * spread)
    if abs(mean) > _MIN_Z_SCORE * np.linalg.norm(spread) / np.count_nonzero(is_faint):
        return Split(strongest, is_faint * mean, is_faint * mean)
    return Split(strongest)


class _Pairs:
    """Pairs of masks as a regression, without what depends on a mask's size alone.

    Args:
        masks: All of the sample's, with their `scores`.
        firsts: The index of the first mask of each pair to take.
    """

    def __init__(self, masks: Masks, scores: Floats, firsts: Integers) -> None:
        self.features = masks[firsts].astype(np.float32)
        kept_shares = self.features.mean(1, keepdims=True)
        self.features -= kept_shares
        self.differences = (scores[firsts] - scores[firsts + 1]) / 2
        self.by_size = (kept_shares.astype(float) - 0.5) ** _SIZE_POWERS
        self.to_size_coefficients = np.linalg.pinv(self.by_size)
        self.targets = self._without_size(self.differences)

    def predict(self, weights: Floats) -> Floats:
        return self._without_size((self.features @ weights.astype(np.float32)).astype(float))

    def correlate(self, residuals: Floats) -> Floats:
        return (residuals.astype(np.float32) @ self.features).astype(float)

    def _without_size(self, values: Floats) -> Floats:
        return values - self.by_size @ (self.to_size_coefficients @ values)


def _linear_fit(pairs: _Pairs) -> Floats:
    """Each player's weight. The features are centred, so what all players have in common is the slope by size."""
    weights, _ = conjugate_gradients(pairs.predict, pairs.correlate, pairs.targets, _MAX_STEPS, _MIN_GAIN)
    slope_by_size = pairs.to_size_coefficients[0] @ (pairs.differences - pairs.features @ weights.astype(np.float32))
    return weights + slope_by_size / len(weights)


def _is_faint(weights: Floats, n_strongest: int) -> Masks:
    is_faint = np.ones(len(weights), bool)
    is_faint[np.argsort(-np.abs(weights), kind="stable")[:n_strongest]] = False
    return is_faint


def _believed_share(masks: Masks, scores: Floats, firsts: Integers, n_strongest: int) -> float:
    """How much of the differences among the faint weights holds on pairs that they were not fitted to, from 0 to 1."""
    is_held_out = np.arange(len(firsts)) % _HELD_OUT_ONE_IN == 0
    weights = _linear_fit(_Pairs(masks, scores, firsts[~is_held_out]))
    is_faint = _is_faint(weights, n_strongest)
    spread = is_faint * (weights - weights[is_faint].mean())

    held_out = _Pairs(masks, scores, firsts[is_held_out])
    predicted = held_out.predict(spread)
    observed = held_out.targets - held_out.predict(weights - spread)
    products = predicted * observed
    if products.sum() <= _MIN_Z_SCORE * np.linalg.norm(products):
        return 0.0
    return min(float(products.sum() / (predicted @ predicted)), 1.0)
