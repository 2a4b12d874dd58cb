"""Which masks to score.

Masks come in pairs of a mask and its complement, and a pair's size is that of its smaller mask. Uniformly random masks
nearly all keep about half the players. They never show a wide OR, the ends of a curve or the neighbourhood of the
input, on which Shapley values depend as much as on the middle. So the pairs are spread over all sizes, and drawn
without replacement within each. The first pairs also keep their distance from each other (`spacing`), since a seed
only shuffles the players in them.
"""

import math
from functools import lru_cache
from itertools import combinations

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks, to_keys
from interplay.methods.sampling.spacing import spaced_masks

# This share of a sample is spread over the sizes as uniformly random masks are, and the rest evenly.
MIDDLE_SHARE = 0.3

# The spaced pairs are made in these stages, as far as they are needed, and for up to this many players.
_STAGE_PAIRS = (64, 128, 256, 512, 1024, 2048)
_MAX_SPACED_PLAYERS = 256
# A stage's pairs × players × candidates for each pair, and the most candidates.
_STAGE_WORK = 1 << 18
_MAX_CANDIDATES = 32
# Spacing helps once the pairs are dense: log(pairs sampled) / log(all pairs). The gains are the least of real models.
_SPACING_DENSITIES = (0.4, 0.6)
_SPACING_GAINS = (1.0, 0.8)
# The pairs of a size are listed and shuffled if there are at most this many. Others are drawn, less the repeats.
_MAX_LISTED_PAIRS = 2048
# Every player is removed alone, and kept alone, if that takes at most this share of the pairs.
_MAX_SINGLES_SHARE = 0.4
# A size with more pairs than this has far more than any sample takes.
_HUGE_COUNT = 1e18
# Added before rounding down, so that a count that is whole but for a rounding error does not lose a pair.
_ROUNDING_SLACK = 1e-6
_BISECTION_STEPS = 60


@lru_cache(maxsize=64)
def log_masks_of_size(n: int) -> Floats:
    """log C(n, size) for each size from 0 to n."""
    sizes = np.arange(1, n + 1)
    return np.append(0, np.log((n + 1 - sizes) / sizes).cumsum())


def masks_of_size(n: int) -> Floats:
    """How many masks there are of each size from 0 to n."""
    return np.exp(np.minimum(log_masks_of_size(n), math.log(_HUGE_COUNT))).round()


def binomial_shares(n: int) -> Floats:
    """The share of all masks that each size has."""
    return np.exp(log_masks_of_size(n) - n * math.log(2))


def to_pair_sizes(by_size: Floats) -> Floats:
    """Turn a number of masks for each size into one of pairs for each size up to n/2."""
    n = len(by_size) - 1
    pairs = by_size[: n // 2 + 1].copy()
    if n % 2 == 0:
        pairs[-1] /= 2  # These masks pair with each other.
    return pairs


@lru_cache(maxsize=64)
def spread_pairs(n: int, n_pairs: int, middle_share: float, max_singles_share: float = _MAX_SINGLES_SHARE) -> Integers:
    """How many of `n_pairs` each size from 0 gets. A size that runs out leaves its share to the others.

    Args:
        n: The number of players.
        n_pairs: These include the pair of the full and the empty mask.
        middle_share: The share that is spread as uniformly random masks are. The rest is even over the sizes.
        max_singles_share: Every player is kept alone and removed alone if that takes at most this share.
    """
    available = to_pair_sizes(masks_of_size(n))
    shares = to_pair_sizes((1 - middle_share) / (n + 1) + middle_share * binomial_shares(n))
    required = np.zeros(len(available))
    n_whole_sizes = 2 if n <= max_singles_share * n_pairs else 1
    required[:n_whole_sizes] = available[:n_whole_sizes]

    low, high = 0.0, 4.0 * (n + 1) * n_pairs
    for _ in range(_BISECTION_STEPS):
        level = (low + high) / 2
        if np.clip(level * shares, required, available).sum() < n_pairs:
            low = level
        else:
            high = level
    # Rounding the running total, and not each count, keeps the sum.
    running_total = np.floor(np.clip(high * shares, required, available).cumsum() + _ROUNDING_SLACK)
    return np.diff(running_total, prepend=0).astype(np.int64)


def spacing_gain(n: int, n_pairs: int) -> float:
    """The variance of an estimate from spaced pairs, as a share of that from independent ones."""
    return float(np.interp(math.log2(n_pairs) / max(n - 1, 1), _SPACING_DENSITIES, _SPACING_GAINS))


class PairStreams:
    """For each size, an endless random order of its pairs. So a larger sample begins with a smaller one.

    Args:
        n: The number of players.
        rng: Seeds the orders.
    """

    def __init__(self, n: int, rng: np.random.Generator) -> None:
        self.n = n
        self.available = to_pair_sizes(masks_of_size(n))
        self._seed = int(rng.integers(2**63))
        self._player_order = np.random.default_rng(self._seed).permutation(n)

    def take(self, start: Integers | int, stop: Integers) -> Masks:
        """Of each size, the pairs from `start` to before `stop`, as masks that are each followed by their complement.

        The pair of size 0 has the full mask first.
        """
        starts = np.broadcast_to(start, stop.shape)
        stops = np.minimum(stop, self.available).astype(np.int64)
        parts = [
            self._first_pairs(size, stops[size])[starts[size] :] for size in np.flatnonzero(stops > starts).tolist()
        ]
        smaller = np.concatenate([np.zeros((0, self.n), bool), *parts]).take(self._player_order, axis=1)
        return np.stack([~smaller, smaller], axis=1).reshape(-1, self.n)

    def _first_pairs(self, size: int, count: int) -> Masks:
        if size <= 1:
            return np.eye(count, self.n, dtype=bool) & bool(size)  # The order of the players makes these random.
        if self.n > _MAX_SPACED_PLAYERS:
            return self._random_pairs(size, count)
        for stage in range(len(_STAGE_PAIRS)):
            spaced = _spaced_pairs(self.n, stage)[size]
            if len(spaced) >= count:
                return spaced[:count]
        return _distinct(np.concatenate([spaced, self._random_pairs(size, count)]))[:count]

    def _random_pairs(self, size: int, count: int) -> Masks:
        rng = np.random.default_rng([self._seed, size])
        if self.available[size] <= _MAX_LISTED_PAIRS:
            members = _members_of_size(self.n, size)
            masks = np.zeros((count, self.n), bool)
            np.put_along_axis(masks, members[rng.permutation(len(members))[:count]], True, axis=1)
            return masks
        masks = np.zeros((0, self.n), bool)
        while len(masks) < count:
            drawn = rng.permuted(np.tile(np.arange(self.n) < size, (count, 1)), axis=1)
            masks = _distinct(np.concatenate([masks, drawn]))
        return masks[:count]


@lru_cache(maxsize=256)
def _spaced_pairs(n: int, stage: int) -> list[Masks]:
    """For each size from 0, the smaller masks of the pairs up to this stage. Those under 2 are given."""
    if stage:
        earlier = _spaced_pairs(n, stage - 1)
    else:
        earlier = [np.eye(n, dtype=bool) if size == 1 else np.zeros((0, n), bool) for size in range(n // 2 + 1)]
    n_pairs = _STAGE_PAIRS[stage]
    wanted = np.minimum(spread_pairs(n, n_pairs, MIDDLE_SHARE, 0) + 1, to_pair_sizes(masks_of_size(n)))
    counts = np.maximum(wanted - [len(masks) for masks in earlier], 0).astype(np.int64)
    counts[:2] = 0
    rng = np.random.default_rng([n, stage])
    sizes = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    n_candidates = int(np.clip(_STAGE_WORK // (n_pairs * n), 1, _MAX_CANDIDATES))
    new = spaced_masks(sizes, np.concatenate(earlier), n_candidates, rng)
    return [
        _distinct(np.concatenate([masks, new[sizes == size]])) if counts[size] else masks
        for size, masks in enumerate(earlier)
    ]


def _distinct(masks: Masks) -> Masks:
    """The first of each pair among some masks of one size."""
    if 2 * masks[0].sum() == masks.shape[1]:
        masks = masks ^ ~masks[:, :1]  # Such a pair is known by its mask with player 0.
    return masks[np.sort(np.unique(to_keys(masks), return_index=True)[1])]


@lru_cache(maxsize=64)
def _members_of_size(n: int, size: int) -> Integers:
    """The players in one mask of each pair."""
    subsets = [subset for subset in combinations(range(n), size) if 2 * size < n or subset[0] == 0]
    return np.array(subsets, np.int64).reshape(len(subsets), size)
