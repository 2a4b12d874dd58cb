"""Which masks to score for sampled Shapley values, and what each weighs in the regression.

Masks come in pairs of a mask and its complement. A pair's size is that of its smaller mask, from 1 to n/2. The pairs
are spread evenly over the sizes, and drawn without replacement within each.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from math import comb

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks, to_keys

# The full mask weighs this many times as much as the average one, so that the fit all but passes through it.
_FULL_MASK_WEIGHT = 1e6

# The pairs of a size are listed and then picked from if a quarter or more of them are wanted, or if their masks have
# at most this many entries. Otherwise repeats are rare, and it is faster to draw masks and reject the repeats.
_MAX_PAIRS_LISTED_PER_PICK = 4
_MAX_ENTRIES_LISTED = 100_000

# From this many players on, binomial coefficients are slow to compute and soon overflow a float. Where n**size has
# this many bits, a size has far more pairs than any sample takes, and a huge number stands in for their count.
_MANY_PLAYERS = 200
_MAX_COUNTED_BITS = 60
_HUGE_COUNT = 1e18

# Added before rounding down, so that a count that is whole but for a rounding error does not lose a pair.
_ROUNDING_SLACK = 1e-6


@dataclass(frozen=True)
class Design:
    """A sample of pairs of masks.

    Attributes:
        masks: One mask of each pair, in shape (pairs, players). The first is the full mask.
        weights: Each pair's weight in the regression.
        unsampled_share: For each pair, the share of the pairs of its size that are not in the sample. It scales the
            variance, which is 0 for a size that is sampled in full (the finite population correction).
    """

    masks: Masks
    weights: Floats
    unsampled_share: Floats


def sample_design(n: int, n_pairs: int, rng: np.random.Generator) -> Design:
    """Sample `n_pairs` pairs of masks of n players, counting that of the full and the empty mask."""
    sizes = np.arange(1, n // 2 + 1)
    available, counts = _allocate_pairs(n, n_pairs - 1)
    masks = [np.ones((1, n), bool)]
    for size, count, n_available in zip(sizes.tolist(), counts.tolist(), available.tolist(), strict=True):
        if n_available <= max(_MAX_PAIRS_LISTED_PER_PICK * count, _MAX_ENTRIES_LISTED / n):
            picks = rng.choice(int(n_available), count, replace=False)
            masks.append(_all_pairs_of_size(n, size)[picks])
        else:
            masks.append(_draw_distinct_pairs(n, size, count, rng))

    # The Shapley kernel gives the masks of size s a total weight of 1 / (s · (n − s)), which the sampled ones share.
    size_weights = _pairs_per_mask(n, sizes) / (sizes * (n - sizes))
    weights = (size_weights / np.maximum(counts, 1)).repeat(counts)
    unsampled_share = (1 - counts / available).repeat(counts)
    return Design(
        masks=np.concatenate(masks),
        weights=np.append(_FULL_MASK_WEIGHT, weights / weights.mean()),
        unsampled_share=np.append(0, unsampled_share),
    )


def _pairs_per_mask(n: int, sizes: Integers) -> Floats:
    """1 for each size, but 1/2 for the size n/2, whose masks pair with each other."""
    return np.where(2 * sizes == n, 0.5, 1)


@lru_cache(maxsize=16)
def _allocate_pairs(n: int, n_pairs: int) -> tuple[Floats, Integers]:
    """For each size, how many pairs are available and how many to take.

    This is water-filling: every size gets the same number, or all its pairs if it has fewer.
    """
    sizes = np.arange(1, n // 2 + 1)
    shares = _pairs_per_mask(n, sizes)
    available = shares * [_count_masks(n, size) for size in sizes.tolist()]
    # For each size, the level at which it and the larger ones share what is left once the smaller are taken in full.
    in_smaller_sizes = available.cumsum() - available
    shares_from_here_on = shares[::-1].cumsum()[::-1]
    levels = (n_pairs - in_smaller_sizes) / shares_from_here_on
    wanted = np.minimum(available, levels.max(initial=0) * shares)
    # Rounding the running total, and not each count, keeps the sum.
    running_total = np.floor(wanted.cumsum() + _ROUNDING_SLACK)
    return available, np.diff(running_total, prepend=0).astype(np.intp)


def _count_masks(n: int, size: int) -> float:
    if n >= _MANY_PLAYERS and size * np.log2(n) >= _MAX_COUNTED_BITS:
        return _HUGE_COUNT
    return float(comb(n, size))


@lru_cache(maxsize=64)
def _all_pairs_of_size(n: int, size: int) -> Masks:
    """One mask for each pair. Of two masks of size n/2, it is the one that keeps player 0."""
    members = np.array([subset for subset in combinations(range(n), size) if 2 * size < n or subset[0] == 0])
    masks = np.zeros((len(members), n), bool)
    np.put_along_axis(masks, members, True, axis=1)
    return masks


def _draw_distinct_pairs(n: int, size: int, count: int, rng: np.random.Generator) -> Masks:
    """`count` random rows of `_all_pairs_of_size`, without listing them."""
    first_players_kept = np.arange(n) < size
    masks = np.zeros((0, n), bool)
    while len(masks) < count:
        drawn = rng.permuted(np.tile(first_players_kept, (count - len(masks), 1)), axis=1)
        if 2 * size == n:
            drawn ^= ~drawn[:, :1]  # A mask without player 0 becomes its complement.
        masks = np.concatenate([masks, drawn])
        _, distinct = np.unique(to_keys(masks), return_index=True)
        masks = masks[distinct]
    return masks
