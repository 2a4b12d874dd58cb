"""Masks that keep their distance from each other.

Two random masks are sometimes much alike, and the second then tells little. So each mask here is the best of a few
random ones of its size: the one least like those before it (kernel herding; Chen, Welling and Smola 2010,
"Super-Samples from Kernel Herding").
"""

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks

# This many candidates are judged at once. The masks chosen from them take no account of each other.
_BATCH_SIZE = 256
_MAX_MASKS_PER_BATCH = 32
# Of equally good candidates the first wins by this share, and not by a rounding error that differs between machines.
_TIE_BREAK = 1e-9


def spaced_masks(sizes: Integers, earlier: Masks, n_candidates: int, rng: np.random.Generator) -> Masks:
    """A mask of each size: the candidate least like the others, the `earlier` ones and their complements."""
    n = earlier.shape[1]
    if n_candidates == 1:
        return _random_masks(n, sizes, rng)
    n_at_once = min(_BATCH_SIZE // n_candidates, _MAX_MASKS_PER_BATCH)
    handicaps = 1 + _TIE_BREAK * np.arange(n_candidates)
    masks = np.concatenate([earlier, np.empty((len(sizes), n), bool)])
    directions = np.concatenate([_directions(earlier), np.empty((len(sizes), n))])
    for start in range(0, len(sizes), n_at_once):
        batch = sizes[start : start + n_at_once]
        candidates = _random_masks(n, batch.repeat(n_candidates), rng)
        candidate_directions = _directions(candidates)
        n_chosen = len(earlier) + start
        squared_cosines = np.square(candidate_directions @ directions[:n_chosen].T)
        # The fourth power stands for what a sample cannot tell apart: a single player and an interaction of three.
        likeness = np.einsum("ij,ij->i", squared_cosines, squared_cosines)
        best = (likeness.reshape(len(batch), -1) * handicaps).argmin(1) + n_candidates * np.arange(len(batch))
        masks[n_chosen : n_chosen + len(batch)] = candidates[best]
        directions[n_chosen : n_chosen + len(batch)] = candidate_directions[best]
    return masks[len(earlier) :]


def _random_masks(n: int, sizes: Integers, rng: np.random.Generator) -> Masks:
    """A uniformly random mask of each size, which is under n."""
    keys = rng.random((len(sizes), n))
    return keys < np.sort(keys, axis=1)[np.arange(len(sizes)), sizes, None]


def _directions(masks: Masks) -> Floats:
    """The masks less their means, at a length of 1."""
    shares = masks.mean(1, keepdims=True)
    return (masks - shares) / np.sqrt(masks.shape[1] * shares * (1 - shares))
