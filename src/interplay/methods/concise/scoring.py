"""The scores that `Concise` fits, with what direct checks show about them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from interplay.core.game import Game
from interplay.core.subsets import Floats, Integers, Masks, influences, to_keys
from interplay.methods.context import RunContext
from interplay.methods.fidelity import MAX_NEAR_REMOVED
from interplay.methods.sampling.allocation import MaskAllocation
from interplay.methods.sampling.checks import dummies_of
from interplay.methods.sampling.design import MIDDLE_SHARE, PairStreams, binomial_shares, spread_pairs, to_pair_sizes
from interplay.methods.sampling.noise import Noise, measure_noise
from interplay.methods.sampling.sample import BlockScorer, Sample, score_sample, score_table

_LONG_MIDDLE_SHARE = 0.9  # A fit of any length is there for its fidelity alone.
# A large table is fitted on a quarter of its pairs, within these bounds. They are always the same ones.
_TABLE_PAIR_BOUNDS = (1024, 2048)
_TABLE_MIDDLE_SHARE = 0.7
# The doubling starts from no fewer masks than this, and no fewer than this many for each player.
_MIN_FIRST_MASKS = 512
_MIN_FIRST_MASKS_PER_PLAYER = 8


@dataclass(frozen=True)
class Scores:
    """What a fit is made from, and what is left to judge it by.

    Attributes:
        fitted: The masks to fit.
        players: Those that may matter. The others changed no score.
        noise: That of a score between calls.
        table: The scores of all masks, if they are known, and `whole` the same as a sample.
        held_out: Pairs of uniformly random masks, neither fitted nor scored yet.
        near: The same, for pairs whose first mask removes only a few players.
    """

    fitted: Sample
    players: Integers
    noise: Noise
    table: Floats | None = None
    whole: Sample | None = None
    held_out: Masks = field(default_factory=lambda: np.zeros((0, 0), bool))
    near: Masks = field(default_factory=lambda: np.zeros((0, 0), bool))


def table_scores(game: Game, context: RunContext, max_repeats: int) -> Scores:
    table, whole = score_table(game, context)
    noise = measure_noise(game, context, whole, max_repeats)
    fitted = whole = replace(whole, noise_variance=noise.for_intervals)
    n_players = len(game.players)
    n_pairs = int(np.clip(len(table) // 8, *_TABLE_PAIR_BOUNDS))
    if len(table) > 2 * n_pairs:
        streams = PairStreams(n_players, np.random.default_rng(0))
        masks = streams.take(0, spread_pairs(n_players, n_pairs, _TABLE_MIDDLE_SHARE))
        fitted = whole.take(np.argsort(to_keys(whole.masks))[to_keys(masks)])
    return Scores(fitted, np.flatnonzero((influences(table) != 0) | whole.is_read_beyond_samples), noise, table, whole)


def growing_samples(
    game: Game, context: RunContext, allocated: MaskAllocation, at_once: bool, is_long: bool
) -> Iterator[Scores]:
    """Samples of ever more masks, each twice the one before, up to the allocation."""
    n_players = len(game.players)
    # Each purpose has its own generator, so that a larger budget goes on where a smaller one ended.
    streams_rng, sizes_rng, blocks_rng, dummies_rng = context.rng.spawn(4)
    streams = PairStreams(n_players, streams_rng)
    n_held_out, n_near = _check_pairs(streams, allocated, sizes_rng)
    n_withheld = n_held_out + n_near
    held_out = streams.take(0, n_held_out)
    near = streams.take(n_held_out, n_withheld)

    scorer = BlockScorer(game, context, allocated.n_samples) if allocated.subsamples(game) else None
    middle_share = _LONG_MIDDLE_SHARE if is_long else MIDDLE_SHARE
    noise: Noise | None = None
    is_dummy: Masks | None = None
    for n_masks in [allocated.n_fit] if at_once or scorer else _doublings(n_players, allocated.n_fit):
        masks = streams.take(n_withheld, n_withheld + spread_pairs(n_players, n_masks // 2 + 1, middle_share))
        sample = score_sample(game, context, masks) if scorer is None else scorer.sample(masks, blocks_rng)
        if noise is None or is_dummy is None:
            noise = measure_noise(game, context, sample, allocated.n_repeats)
            is_dummy = dummies_of(game, context, sample, scorer, allocated.n_dummy, dummies_rng)
        sample = replace(sample, noise_variance=noise.for_intervals)
        yield Scores(sample, np.flatnonzero(~is_dummy), noise, held_out=held_out, near=near)


def _check_pairs(
    streams: PairStreams, allocated: MaskAllocation, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """For each size, how many pairs are held out, and how many are near the input.

    The masks that remove one player or none are always fitted, if there are others.
    """
    shares = to_pair_sizes(binomial_shares(streams.n))
    shares[: 2 if len(shares) > 2 else 1] = 0
    n_held_out = rng.multinomial(allocated.n_held_out // 2, shares / shares.sum())
    n_held_out = np.minimum(n_held_out, streams.available // 2).astype(np.int64)

    near_shares = streams.available.copy()
    near_shares[:2] = 0
    near_shares[MAX_NEAR_REMOVED + 1 :] = 0
    n_near = rng.multinomial(allocated.n_near // 2, near_shares / near_shares.sum())
    return n_held_out, np.minimum(n_near, streams.available // 4).astype(np.int64)


def _doublings(n_players: int, n_masks: int) -> list[int]:
    smallest = max(_MIN_FIRST_MASKS, _MIN_FIRST_MASKS_PER_PLAYER * n_players)
    n_doublings = max(int(np.log2(n_masks / smallest)), 0)
    return [n_masks // 2**n_halvings for n_halvings in range(n_doublings, -1, -1)]
