"""The scores that `Shapley` works on, with the same direct checks for noise and for dummies as `Concise` has."""

from dataclasses import replace

import numpy as np

from interplay.core.game import Game
from interplay.core.subsets import Floats, Integers, Masks, influences, player_count, to_masks
from interplay.methods.context import RunContext
from interplay.methods.sampling import allocation
from interplay.methods.sampling.checks import dummies_of
from interplay.methods.sampling.design import MIDDLE_SHARE, PairStreams, spread_pairs
from interplay.methods.sampling.noise import MAX_REPEATS, measure_noise
from interplay.methods.sampling.sample import Sample, joined, score_sample, score_table
from interplay.methods.shapley.indices import Index
from interplay.methods.shapley.sampled import min_pairs

# Every player is kept alone and removed alone if that takes at most this share of the pairs.
_MAX_SINGLES_SHARE = 0.6
# With more players than this, no masks are added in the middle. Each player is then taken alone only if that takes at
# most this share, or if there seems to be a dummy among so many.
_MAX_FEW_PLAYERS = 150
_CHEAP_SINGLES_SHARE = 0.1
_N_TRIED_ALONE = 32
# An index that leans on the ends has this share of its masks in the middle.
_LEANING_MIDDLE_SHARE = 0.15
# A change under this share of the largest score may be a rounding error.
_SUSPECT_SHARE = 1e-12
# A smaller share of the pairs is not worth another round of calls.
_MIN_SPARE_SHARE = 0.005
# The checks take at most one mask in eight, so a budget must be this much larger than the smallest sample.
_CHECKS_FACTOR = 8 / 7


def min_masks(n: int) -> int:
    """The smallest budget for a sample of n players."""
    return int(np.ceil(2 * min_pairs(n) * _CHECKS_FACTOR))


def checked_table(game: Game, context: RunContext, max_repeats: int) -> tuple[Floats, Sample | None, Masks]:
    """The table; the same as a sample, unless its scores are exact; and which players are dummies."""
    table = context.table(game)
    is_dummy = _dummies_of_table(table)
    noise_variance = 0.0
    if max_repeats:
        # The ends come first. A table of a million masks is slow to handle as a sample, so few stand for the rest.
        codes = np.append([len(table) - 1, 0], np.random.default_rng(0).integers(len(table), size=2 * MAX_REPEATS))
        some = Sample(to_masks(codes, len(game.players)), table[codes])
        noise_variance = measure_noise(game, context, some, max_repeats).for_intervals
    if game.n_samples == 1 and not noise_variance:
        return table, None, is_dummy
    whole = replace(score_table(game, context)[1], noise_variance=noise_variance)
    return table, whole, is_dummy & ~whole.is_read_beyond_samples


def _dummies_of_table(table: Floats) -> Masks:
    # Most tables need no pass over all masks, since every player changes the score of the input.
    without_one = table[-1 - (1 << np.arange(player_count(table)))]
    may_be_dummy = np.abs(without_one - table[-1]) <= _SUSPECT_SHARE * np.abs(table).max()
    return influences(table) == 0 if may_be_dummy.any() else may_be_dummy


def checked_sample(game: Game, context: RunContext, n_masks: int, index: Index) -> tuple[Sample, Masks]:
    """A sample that takes up to `n_masks` with its checks, and which players are dummies."""
    n = len(game.players)
    n_dummy, n_repeats = allocation.run_check_sizes(game, n_masks)
    n_pairs = (n_masks - n_dummy - n_repeats) // 2
    streams = PairStreams(n, context.rng)
    counts = _counts_by_size(game, context, streams, n_pairs, index)
    sample = score_sample(game, context, streams.take(0, counts))

    n_masks_before = context.n_masks
    noise = measure_noise(game, context, sample, n_repeats)
    is_dummy = dummies_of(game, context, sample, None, n_dummy, context.rng)

    # What the checks have not spent buys more pairs. All targets of a game buy the same ones, as far as they can.
    n_spare = (n_masks - len(sample.masks) - (context.n_masks - n_masks_before)) // 2
    n_spare = min(n_spare, context.shared_choice(n_spare))
    if n_spare > _MIN_SPARE_SHARE * n_pairs:
        extra = streams.take(counts, counts + _more_pairs(counts, streams.available, n_spare))
        sample = joined(sample, score_sample(game, context, extra))
    return replace(sample, noise_variance=noise.for_intervals), is_dummy


def _counts_by_size(game: Game, context: RunContext, streams: PairStreams, n_pairs: int, index: Index) -> Integers:
    n = streams.n
    if index.is_banzhaf:
        return spread_pairs(n, n_pairs, middle_share=1.0)
    if n <= _MAX_FEW_PLAYERS:
        middle_share = _LEANING_MIDDLE_SHARE if index.leans_on_ends else MIDDLE_SHARE
        return spread_pairs(n, n_pairs, middle_share, _MAX_SINGLES_SHARE)

    # Among many players, each alone tells little unless it shows a dummy. So a few are tried first.
    with_singles = spread_pairs(n, n_pairs, 0.0, _MAX_SINGLES_SHARE)
    if with_singles[1] < n or n <= _CHEAP_SINGLES_SHARE * n_pairs:
        return with_singles
    counts = spread_pairs(n, n_pairs - _N_TRIED_ALONE, 0.0, max_singles_share=0).copy()
    counts[1] += _N_TRIED_ALONE
    scores = context.score(game, streams.take(0, counts * (np.arange(len(counts)) < 2))).reshape(-1, 2)
    has_suspect = (np.abs(scores[1:] - scores[0]) <= _SUSPECT_SHARE * np.abs(scores).max()).all(1).any()
    return with_singles if context.shared_choice(bool(has_suspect)) else counts


def _more_pairs(counts: Integers, available: Floats, n_pairs: int) -> Integers:
    """Share out more pairs among the sizes that have not run out, in proportion to their `counts`."""
    shares = np.where(counts < available, counts, 0)
    return np.diff(shares.cumsum() * n_pairs // max(shares.sum(), 1), prepend=0)
