"""Any index of any set, with its interval, from the surrogates of a sample."""

from functools import cached_property
from itertools import combinations
from math import comb

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks, Members
from interplay.methods.sampling import intervals
from interplay.methods.sampling.design import binomial_shares, spacing_gain, to_pair_sizes
from interplay.methods.sampling.sample import Sample
from interplay.methods.shapley.indices import Index
from interplay.methods.shapley.regression import Rows
from interplay.methods.shapley.surrogate import Surrogate, fit_even, fit_odd

# The fewest pairs of masks that give honest intervals: this many, or so many more than there are few
# players, and this many for each player.
_MIN_PAIRS = 16
_MIN_SPARE_PAIRS = 4
_MIN_PAIRS_PER_PLAYER = 0.5
# One in this many of the pairs that chance has chosen is held out, but no fewer than this many, or half of them.
_HELD_OUT_ONE_IN = 8
_MIN_HELD_OUT = 10
# The weight of the full and the empty mask for a Shapley index, where a usual weight is 1.
_END_WEIGHT = 1e4
# The weights of pairs' indices have a factor of size − 1, which is taken for this at a size of 1.
_SINGLES_FACTOR = 0.2
# That would leave a small sample's fit to a few masks. So the factor's power rises with the pairs for each index.
_LEANING_PAIRS = (1, 5)
_LEANING_POWERS = (0.2, 1.0)


def min_pairs(n: int) -> int:
    """The fewest pairs of masks that n players take."""
    return max(min(_MIN_PAIRS, n + _MIN_SPARE_PAIRS), int(_MIN_PAIRS_PER_PLAYER * n))


class SampledIndex:
    """Estimates one index. It fits the even part of the game only if the index depends on it.

    Args:
        sample: The scored masks.
        players: Those who are not dummies. No set that is asked for has another.
        index: What to estimate.
    """

    def __init__(self, sample: Sample, players: Integers, index: Index) -> None:
        self._sample = sample
        self._players = players
        self._index = index
        self._order, self._n_held_out = _held_out_last(sample.unsampled_share[::2], len(players))
        self._masks = sample.masks[2 * self._order]
        if len(players) < sample.masks.shape[1]:
            self._masks = self._masks.take(players, axis=1)
        # No choice of masks helps against noise.
        is_noisy = sample.noise_variance or sample.is_estimated.any()
        self._spacing_gain = 1.0 if is_noisy else spacing_gain(sample.masks.shape[1], len(self._order))
        # The regressions work on scores whose mean is 0 and whose size is 1.
        self._scale = float(sample.scores.std()) or 1.0
        self._scores = (sample.scores - sample.scores.mean()) / self._scale

    def estimate(self, sets: Integers, index: Index) -> Floats:
        """The values of sets (sets, size), under this index or another of its family."""
        parts = self._maps(np.searchsorted(self._players, sets), index)
        return self._scale * sum((maps @ part.regression.coefficients for part, maps in parts), np.zeros(len(sets)))

    def estimate_with_half_widths(self, sets: Integers) -> tuple[Floats, Floats]:
        sets = np.searchsorted(self._players, sets)
        parts = self._maps(sets, self._index)
        values = np.zeros(len(sets))
        variances = np.zeros(len(sets))
        residuals = np.zeros((len(self._order), 2))
        for part, maps in parts:
            values += maps @ part.regression.coefficients
            variances += self._spacing_gain * part.uncertainty.variances(maps) + part.missed_variances(
                self._index, sets
            )
            residuals[self._order] += np.outer(part.regression.residuals, [1, -1 if part.is_odd else 1])

        def linear_map(scores: Floats) -> Floats:
            estimates = np.zeros((len(sets), scores.shape[1]))
            for part, maps in parts:
                estimates += maps @ part.regression.coefficients_for(self._part_of(scores, part.is_odd))
            return estimates

        scale = self._scale
        return scale * values, intervals.half_widths(
            self._sample, scale**2 * variances, linear_map, scale * residuals.ravel()
        )

    def sets_that_matter(self, size: int, max_sets: int) -> list[Members]:
        """All sets of a size, or else the largest parities' subsets and then the sets of the most important players."""
        n = len(self._players)
        if comb(n, size) <= max_sets:
            return list(combinations(self._players.tolist(), size))
        part = self._odd if size % 2 else self._even
        coefficients = part.regression.coefficients[len(part.regression.coefficients) - len(part.parities) :]
        groups = [np.flatnonzero(members) for members in part.parities[np.argsort(-np.abs(coefficients))]]
        n_important = max(count for count in range(n) if comb(count, size) <= max_sets // 2)
        groups.append(np.sort(np.argsort(-part.importances)[:n_important]))
        sets = dict.fromkeys(
            members for group in groups for members in combinations(self._players[group].tolist(), size)
        )
        return list(sets)[:max_sets]

    def _maps(self, sets: Integers, index: Index) -> list[tuple[Surrogate, Floats]]:
        size = sets.shape[1]
        parts = [self._odd if is_odd else self._even for is_odd in (True, False) if index.depends_on(size, is_odd)]
        return [(part, part.index_map(index, sets)) for part in parts]

    @cached_property
    def _odd(self) -> Surrogate:
        return fit_odd(self._rows(is_odd=True), self._index, self._part_of(self._scores, is_odd=False))

    @cached_property
    def _even(self) -> Surrogate:
        return fit_even(self._rows(is_odd=False), self._index, self._odd)

    def _rows(self, is_odd: bool) -> Rows:
        return Rows(
            masks=self._masks,
            slope_factors=np.ones(len(self._order)),
            weights=_pair_weights(self._sample, self._index, is_odd)[self._order],
            targets=self._part_of(self._scores, is_odd),
            unsampled_shares=self._sample.unsampled_share[2 * self._order],
            n_held_out=self._n_held_out,
            repeat_variance=self._sample.noise_variance / 2 / self._scale**2,
        )

    def _part_of(self, scores: Floats, is_odd: bool) -> Floats:
        own = scores[2 * self._order]
        of_complements = scores[2 * self._order + 1]
        return (own - of_complements if is_odd else own + of_complements) / 2


def _held_out_last(unsampled_shares: Floats, n_players: int) -> tuple[Integers, int]:
    """An order of the pairs, and how many at its end are held out. They are spread evenly over the sample."""
    by_chance = np.flatnonzero(unsampled_shares > 0)
    # Where the pairs just suffice for the slopes, few can be spared.
    n_spare = max(len(unsampled_shares) - n_players - _MIN_SPARE_PAIRS, _MIN_SPARE_PAIRS)
    count = max(len(by_chance) // _HELD_OUT_ONE_IN, min(_MIN_HELD_OUT, len(by_chance) // 2, n_spare))
    is_held_out: Masks = np.zeros(len(unsampled_shares), bool)
    is_held_out[by_chance[(2 * np.arange(count) + 1) * len(by_chance) // max(2 * count, 1)]] = True
    return np.argsort(is_held_out, kind="stable"), count


def _size_weights(n: int, n_pairs: int, index: Index, is_odd: bool) -> Floats:
    """What all masks of each size weigh together, in the regression whose coefficients are the index."""
    if index.is_banzhaf:
        return binomial_shares(n)
    sizes = np.arange(n + 1)
    weights = 1 / np.maximum(sizes * (n - sizes), 1)
    if is_odd or not index.leans_on_ends:
        return weights
    # Fumagalli et al. 2024, "KernelSHAP-IQ: Weighted Least Square Optimization for Shapley Interactions".
    leaning = np.maximum(sizes - 1, _SINGLES_FACTOR) * np.maximum(n - sizes - 1, _SINGLES_FACTOR)
    return weights / leaning ** np.interp(n_pairs / comb(n, 2), _LEANING_PAIRS, _LEANING_POWERS)


def _pair_weights(sample: Sample, index: Index, is_odd: bool) -> Floats:
    """Weights of about 1, under which the pairs stand for all masks as the index weighs them."""
    n = sample.masks.shape[1]
    of_size = to_pair_sizes(_size_weights(n, len(sample.masks) // 2, index, is_odd))
    pair_sizes = np.minimum(sample.sizes, n - sample.sizes)[::2]
    counts = np.bincount(pair_sizes, minlength=len(of_size))

    # A size with no pair leaves its weight to the nearest one that is not complete.
    incomplete = np.unique(pair_sizes[sample.unsampled_share[::2] > 0])
    missing = np.flatnonzero(counts == 0)
    if len(incomplete):
        nearest = incomplete[np.abs(missing[:, None] - incomplete).argmin(1)]
        of_size += np.bincount(nearest, of_size[missing], len(of_size))
    weights = of_size[pair_sizes] / counts[pair_sizes]
    weights /= weights[pair_sizes > 1].mean()
    if not index.is_banzhaf:
        weights[0] = _END_WEIGHT
    return weights
