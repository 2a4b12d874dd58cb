"""Shapley values and other indices with 95 % intervals, from a whole table or from a sample."""

from itertools import chain, combinations
from math import comb
from typing import NamedTuple, cast

import numpy as np

from interplay.core.subsets import Floats, Masks, Members, player_count, to_keys, to_members
from interplay.methods.sampling import intervals
from interplay.methods.sampling.sample import Sample
from interplay.methods.shapley.indices import SHAPLEY_VALUE, Index, exact_index, noise_gains
from interplay.methods.shapley.sampled import SampledIndex, min_pairs

# From a sample, all sets of a size are listed if they are at most this many: the pairs of 128 players.
_MAX_LISTED_SETS = 8192


class Values(NamedTuple):
    """Estimates, and how far their 95 % intervals reach to either side, if that is known."""

    values: Floats
    half_widths: Floats | None


class Listing(NamedTuple):
    """The values of some sets, the single players first. `totals` are given only if some sets are left out."""

    sets: list[Members]
    values: Floats
    half_widths: Floats | None
    totals: Floats | None = None


def shapley_values_of(sample: Sample, is_dummy: Masks, rng: np.random.Generator) -> Values | None:
    """Each player's value, which is exactly 0 for a dummy. None says that the sample is too small."""
    if sample.is_table:
        listing = index_of_table(sample.scores[np.argsort(to_keys(sample.masks))], sample, is_dummy, SHAPLEY_VALUE)
        return Values(listing.values, np.zeros(len(is_dummy)) if listing.half_widths is None else listing.half_widths)
    if len(sample.masks) < 2 * min_pairs(len(is_dummy)):
        return None
    listing = index_of_sample(sample, is_dummy, SHAPLEY_VALUE)
    return Values(listing.values, listing.half_widths)


def index_of_table(table: Floats, sample: Sample | None, is_dummy: Masks, index: Index) -> Listing:
    """The values of all sets. They have intervals if the table, as a `sample`, has noise or is from some rows only."""
    n = player_count(table)
    if sample is not None:
        is_dummy = is_dummy & ~sample.is_read_beyond_samples
    codes, values = exact_index(table, index)
    sets = list(to_members(codes, n))
    has_dummy = (codes & to_keys(is_dummy[None])[0]) > 0
    values[has_dummy] = 0
    if sample is None or not (sample.noise_variance or (sample.blocks and sample.blocks.unsampled_share)):
        return Listing(sets, values, None)
    in_table_order = np.argsort(to_keys(sample.masks))

    def linear_map(scores: Floats) -> Floats:
        return exact_index(scores[in_table_order].T, index)[1].T

    variances = sample.noise_variance * noise_gains(index, n)[np.bitwise_count(codes)]
    half_widths = intervals.half_widths(sample, variances, linear_map, np.zeros(len(table)))
    return Listing(sets, values, np.where(has_dummy, 0, half_widths))


def index_of_sample(sample: Sample, is_dummy: Masks, index: Index) -> Listing:
    """The values of all single players, and of the sets that matter if there are too many to list."""
    n = len(is_dummy)
    is_dummy = is_dummy & ~sample.is_read_beyond_samples
    players = np.flatnonzero(~is_dummy)
    sampled = SampledIndex(sample, players, index)
    by_size = [_sets_of_size(sampled, is_dummy, size) for size in range(1, index.order + 1)]
    sets = [members for listing in by_size for members in listing.sets]
    values = np.concatenate([listing.values for listing in by_size])
    half_widths = np.concatenate([cast(Floats, listing.half_widths) for listing in by_size])

    is_whole = len(sets) == index.count_sets(n)
    if is_whole and index.is_banzhaf:
        return Listing(sets, values, half_widths)
    totals = np.zeros(n)
    if len(players):
        totals[players] = sampled.estimate(players[:, None], index.totals) if index.order > 1 else values[players]
    if len(players) and not index.is_banzhaf:
        # The fit misses v(N) − v(∅) by very little. That is shared equally, so that the values add up exactly.
        added_up = values.sum() if is_whole and index.is_efficient else totals.sum()
        missing = (sample.prediction - sample.baseline - added_up) / len(players)
        values[players] += missing
        totals[players] += missing
    return Listing(sets, values, half_widths, None if is_whole else totals)


def _sets_of_size(sampled: SampledIndex, is_dummy: Masks, size: int) -> Listing:
    n = len(is_dummy)
    if size == 1 or comb(n, size) <= _MAX_LISTED_SETS:
        sets = list(combinations(range(n), size))
    else:
        sets = sampled.sets_that_matter(size, _MAX_LISTED_SETS)
    members = np.fromiter(chain.from_iterable(sets), np.int64).reshape(-1, size)
    has_no_dummy = ~is_dummy[members].any(1)
    values = np.zeros(len(sets))
    half_widths = np.zeros(len(sets))
    if has_no_dummy.any():
        values[has_no_dummy], half_widths[has_no_dummy] = sampled.estimate_with_half_widths(members[has_no_dummy])
    return Listing(sets, values, half_widths)
