"""Telling the strongest of very many players from the faint ones, by a linear fit of them all.

The two masks of a pair share every interaction of an even number of players, so the fit is of their difference.

So many weights also follow the noise and the interactions of the masks that they are fitted to. A later fit would take
that for the truth, and list terms that only undo it. So what the faint players add to a mask is always predicted from
other masks (cross-fitting).
"""

from typing import NamedTuple

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.sampling.least_squares import conjugate_gradients

# Many models turn strange near the empty mask. A pair is fitted only if each mask keeps this share of the players.
_MIN_KEPT_SHARE = 0.03
# These powers of a mask's size take up what depends on the size alone.
_SIZE_POWERS = np.array([1, 3, 5])
_N_FOLDS = 5
# The faint weights count if they predict other masks, or else if their mean differs from 0, by this many standard
# errors.
_MIN_Z_SCORE = 2.5
# A fit takes at most this many steps, each of which must gain this share.
_MAX_STEPS = 30
_MIN_GAIN = 0.005


class Split(NamedTuple):
    """The strongest players in their own order, and what is known of the others.

    Attributes:
        faint_weights: One for each player, with 0 for the strongest. None says that they are no more than noise.
        faint_sums: What the faint players add to each mask, by weights that were not fitted to it.
    """

    strongest: Integers
    faint_weights: Floats | None = None
    faint_sums: Floats | None = None


def split_players(masks: Masks, scores: Floats, n_strongest: int) -> Split:
    """Each of the masks is followed by its complement."""
    pairs = _Pairs(masks, scores)
    by_fold = np.array([pairs.fit(pairs.is_usable & (pairs.folds != fold)) for fold in range(_N_FOLDS)])
    weights = by_fold.mean(0)
    is_faint = np.ones(len(weights), bool)
    is_faint[np.argsort(-np.abs(weights), kind="stable")[:n_strongest]] = False
    strongest = np.flatnonzero(~is_faint)

    # The faint weights are drawn toward their mean, as far as their differences fail on other masks.
    mean = weights[is_faint].mean()
    spreads = is_faint * (by_fold - by_fold[:, is_faint].mean(1, keepdims=True))
    predicted = pairs.cross_predict(spreads)
    observed = pairs.without_size(pairs.differences - pairs.cross_predict(by_fold - spreads), pairs.is_usable)
    share = _believed_share(predicted, observed)
    spread = spreads.mean(0)
    if not share and abs(mean) <= _MIN_Z_SCORE * np.linalg.norm(spread) / np.count_nonzero(is_faint):
        return Split(strongest)

    # The spreads add up to 0, so a mask's complement gets the opposite sum.
    of_spread = np.column_stack([predicted, -predicted]).ravel()
    n_faint_kept = masks.sum(1) - masks[:, strongest].sum(1)
    return Split(strongest, is_faint * mean + share * spread, mean * n_faint_kept + share * of_spread)


class _Pairs:
    """The pairs of masks as a regression of their scores' differences. The features are centred on a mask's size."""

    def __init__(self, masks: Masks, scores: Floats) -> None:
        self._features = masks[::2].astype(np.float32)
        kept_shares = self._features.mean(1)
        self._features -= kept_shares[:, None]
        self._by_size = (kept_shares[:, None].astype(float) - 0.5) ** _SIZE_POWERS
        self.differences = (scores[::2] - scores[1::2]) / 2
        self.is_usable = np.minimum(kept_shares, 1 - kept_shares) >= _MIN_KEPT_SHARE
        self.folds = np.arange(len(kept_shares)) % _N_FOLDS

    def fit(self, is_fitted: Masks) -> Floats:
        """Each player's weight. What all players have in common is the slope by size."""

        def predict(weights: Floats) -> Floats:
            return self.without_size(self._predict(weights), is_fitted)

        def correlate(residuals: Floats) -> Floats:
            return (residuals.astype(np.float32) @ self._features).astype(float)

        targets = self.without_size(self.differences, is_fitted)
        weights, _ = conjugate_gradients(predict, correlate, targets, _MAX_STEPS, _MIN_GAIN)
        slope_by_size = self._size_coefficients(self.differences - self._predict(weights), is_fitted)[0]
        return weights + slope_by_size / len(weights)

    def cross_predict(self, by_fold: Floats) -> Floats:
        """Each pair's difference under the weights of its own fold, of shape (folds, players)."""
        return (self._features @ by_fold.T.astype(np.float32))[np.arange(len(self.folds)), self.folds].astype(float)

    def without_size(self, values: Floats, is_used: Masks) -> Floats:
        """What the masks' sizes do not explain of the values, and 0 for the pairs that are not used."""
        return is_used * (values - self._by_size @ self._size_coefficients(values, is_used))

    def _predict(self, weights: Floats) -> Floats:
        return (self._features @ weights.astype(np.float32)).astype(float)

    def _size_coefficients(self, values: Floats, is_used: Masks) -> Floats:
        return np.linalg.lstsq(self._by_size[is_used], values[is_used])[0]


def _believed_share(predicted: Floats, observed: Floats) -> float:
    """The slope of the observed on the predicted, up to 1, or 0 if chance could account for it."""
    products = predicted * observed
    # Each two folds predict each other, which doubles the variance of the sum.
    if products.sum() <= _MIN_Z_SCORE * np.sqrt(2 * products @ products):
        return 0.0
    return min(float(products.sum() / (predicted @ predicted)), 1.0)
