"""Which few masks to score. The choice depends on no score.

After the ends and the masks that remove one player, each mask is the one that most lowers the mean variance of a
Gaussian process over uniformly random masks (Cohn, 1996). Complementary pairs would say less: they spend half of the
masks on the interactions alone.
"""

from functools import lru_cache

import numpy as np

from interplay.core.subsets import Masks, all_masks, end_masks, to_keys

# Every player is removed alone if that takes at most this share of the masks. It is also kept alone, which helps
# the totals, if that takes at most the next share.
_MAX_ONE_REMOVED_SHARE = 0.4
_MAX_ONE_KEPT_SHARE = 0.125
# The masks are chosen among this many.
_N_CANDIDATES = 1024
# The process that they are chosen for: how strong its interactions are, the presence at which they vanish, and its
# noise. A presence over 1/2 expects more to happen where players are missing.
_INTERACTION = 1.25
_CENTRE = 0.6
_NOISE = 0.02


def design(n_players: int, n_masks: int, rng: np.random.Generator) -> Masks:
    """Distinct masks, from the full and the empty one. The generator only shuffles the players in them."""
    return _design(n_players, n_masks).take(rng.permutation(n_players), axis=1)


@lru_cache(maxsize=64)
def _design(n_players: int, n_masks: int) -> Masks:
    given = _given(n_players, n_masks)
    masks = np.vstack([given, _candidates(n_players)])
    masks = masks[np.sort(np.unique(to_keys(masks), return_index=True)[1])]
    centred = masks.astype(np.float32) - np.float32(_CENTRE)
    prior = np.exp(centred @ centred.T * np.float32(4 * _INTERACTION / n_players))

    # The covariance is prior − factors.T @ factors. Scoring a mask gains its row's squared length, over its variance.
    factors = np.zeros((n_masks, len(masks)), np.float32)
    variances = prior.diagonal() + np.float32(_NOISE)
    squared_lengths = np.einsum("ij,ij->i", prior, prior, dtype=float)
    chosen: list[int] = []
    for step in range(n_masks):
        gains = squared_lengths / variances
        gains[chosen] = -np.inf
        best = step if step < len(given) else int(gains.argmax())
        chosen.append(best)
        factor = (prior[best] - factors[:, best] @ factors) / np.sqrt(variances[best])
        overlaps = prior @ factor - (factors @ factor) @ factors
        squared_lengths += factor**2 * (factor @ factor) - 2 * factor * overlaps
        variances = np.maximum(variances - factor**2, np.float32(_NOISE))
        factors[step] = factor

    # The given masks are spread among the others, so that a run which is cut short has some of each.
    places = np.concatenate([[-1, -1], np.linspace(0, 1, len(given) - 2), np.linspace(0, 1, n_masks - len(given))])
    return masks[chosen][np.argsort(places, kind="stable")]


def _given(n_players: int, n_masks: int) -> Masks:
    alone = np.eye(n_players, dtype=bool)
    parts = [end_masks(n_players)]
    if n_players <= _MAX_ONE_REMOVED_SHARE * n_masks:
        parts.append(~alone)
    if n_players <= _MAX_ONE_KEPT_SHARE * n_masks:
        parts.append(alone)
    return np.vstack(parts)


def _candidates(n_players: int) -> Masks:
    rng = np.random.default_rng(0)
    if 2**n_players <= _N_CANDIDATES:
        return rng.permutation(all_masks(n_players))
    if 2**n_players <= _N_CANDIDATES**2 // 16:  # Independent draws would often repeat.
        return all_masks(n_players)[rng.choice(2**n_players, _N_CANDIDATES, replace=False)]
    return rng.random((_N_CANDIDATES, n_players)) < 0.5
