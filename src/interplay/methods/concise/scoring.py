"""The scores that `Concise` fits, with what direct checks show about them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from interplay.core.game import Game
from interplay.core.subsets import Floats, Integers, Masks, has_influence, to_keys
from interplay.methods.concise.stages import stages
from interplay.methods.context import RunContext
from interplay.methods.fidelity import MAX_NEAR_REMOVED
from interplay.methods.interruption import Clock
from interplay.methods.sampling.allocation import MaskAllocation
from interplay.methods.sampling.checks import constant_players, dummies_of
from interplay.methods.sampling.design import MIDDLE_SHARE, PairStreams, binomial_shares, spread_pairs, to_pair_sizes
from interplay.methods.sampling.noise import Noise, measure_noise
from interplay.methods.sampling.sample import BlockScorer, Sample, score_sample, score_table, table_codes

# More of the masks are spread as uniformly random ones are for a fit of any length, which is there for its fidelity
# alone, and where a network gets fewer than this many masks for each player.
_HIGH_MIDDLE_SHARE = 0.85
_SCARCE_MASKS_PER_PLAYER = 5
# A large table is fitted on one pair for this many of its masks, within these bounds. They are always the same ones.
_TABLE_MASKS_PER_PAIR = 8
_TABLE_PAIR_BOUNDS = (1024, 2048)
_TABLE_MIDDLE_SHARE = 0.7
# An early stage is judged on at least this many pairs of each kind.
_MIN_CHECK_PAIRS = 4


@dataclass(frozen=True)
class Scores:
    """What a fit is made from, and what is left to judge it by.

    Attributes:
        fitted: The masks to fit.
        players: Those that may matter. The others changed no score.
        noise: That of a score between calls.
        table: The scores of all masks, if they are known, and `whole` the same as a sample.
        held_out: Pairs of uniformly random masks, which are not fitted.
        near: The same, for pairs whose first mask removes only a few players.
        slopes: The mean of a network's gradients, for each player.
        is_checkpoint: Whether to see if the answer is settled. Other stages serve only if they turn out to be the last.
        is_complete: Whether the allocation is spent.
        is_cross_validated: Whether these are a few masks that come in no pairs, and of which none is held out.
        has_removals: Whether the budget has room to score each mask that removes one player on all samples.
    """

    fitted: Sample
    players: Integers
    noise: Noise
    table: Floats | None = None
    whole: Sample | None = None
    held_out: Masks = field(default_factory=lambda: np.zeros((0, 0), bool))
    near: Masks = field(default_factory=lambda: np.zeros((0, 0), bool))
    slopes: Floats | None = None
    is_checkpoint: bool = True
    is_complete: bool = True
    is_cross_validated: bool = False
    has_removals: bool = False


def table_scores(game: Game, context: RunContext, max_repeats: int) -> Scores:
    table, whole = score_table(game, context)
    noise = measure_noise(game, context, whole, max_repeats)
    fitted = whole = replace(whole, noise_variance=noise.for_intervals + context.rounding_error**2)
    n_pairs = int(np.clip(len(table) // _TABLE_MASKS_PER_PAIR, *_TABLE_PAIR_BOUNDS))
    if len(table) > 2 * n_pairs:
        fitted = whole.take(_fitted_rows(len(game.players), n_pairs))
    return Scores(fitted, np.flatnonzero(has_influence(table) | whole.is_read_beyond_samples), noise, table, whole)


@lru_cache(maxsize=16)
def _fitted_rows(n_players: int, n_pairs: int) -> Integers:
    """The part of a large table that is fitted, as rows of its sample."""
    streams = PairStreams(n_players, np.random.default_rng(0))
    masks = streams.take(0, spread_pairs(n_players, n_pairs, _TABLE_MIDDLE_SHARE))
    return np.argsort(table_codes(n_players))[to_keys(masks)]


def growing_samples(
    game: Game, context: RunContext, allocated: MaskAllocation, clock: Clock | None, is_long: bool
) -> Iterator[Scores]:
    """Samples of ever more masks, up to the allocation or until the clock would run out."""
    n_players = len(game.players)
    # Each purpose has its own generator, so that a larger budget goes on where a smaller one ended.
    streams_rng, sizes_rng, blocks_rng, dummies_rng, points_rng = context.rng.spawn(5)
    streams = PairStreams(n_players, streams_rng)
    n_held_out, n_near = _check_pairs(streams, allocated, sizes_rng)
    n_withheld = n_held_out + n_near
    held_out = _shuffled_pairs(streams.take(0, n_held_out), sizes_rng)
    near = streams.take(n_held_out, n_withheld)
    slopes = _mean_slopes(game, context, allocated.n_gradients, points_rng) if clock is None else None

    scorer = BlockScorer(game, context, allocated.n_samples) if allocated.subsamples(game) else None
    middle_share = _HIGH_MIDDLE_SHARE if is_long or has_scarce_masks(game, allocated.n_fit, n_players) else MIDDLE_SHARE
    most_pairs = spread_pairs(n_players, allocated.n_fit // 2 + 1, middle_share)
    noise: Noise | None = None
    is_dummy = np.zeros(n_players, bool)
    has_sought_dummies = game.is_costly  # That search would make its masks depend on its scores.
    for n_masks, is_checkpoint in stages(game, context, allocated, clock):
        # Rounding could give a size more pairs in one stage than in the last, which the budget does not cover.
        n_pairs = np.minimum(spread_pairs(n_players, n_masks // 2 + 1, middle_share), most_pairs)
        masks = streams.take(n_withheld, n_withheld + n_pairs)
        if game.is_costly and clock is None:
            # One call shares the most prefixes of a local model's prompts, and keeps an endpoint busy.
            context.score(game, np.concatenate([masks, held_out, near]))
        sample = score_sample(game, context, masks) if scorer is None else scorer.sample(masks, blocks_rng)
        if noise is None:
            noise = measure_noise(game, context, sample, allocated.n_repeats)
            is_dummy = constant_players(game, sample)
        if not has_sought_dummies and np.count_nonzero(sample.sizes == 1) == n_players:
            is_dummy = dummies_of(game, context, sample, scorer, allocated.n_dummy, dummies_rng)
            has_sought_dummies = True
        # The checks grow with the stages, so that a result can be judged whenever it has to end.
        share = 1 if is_checkpoint and not game.is_network and clock is None else n_masks / allocated.n_fit
        checks = [pairs[: 2 * max(int(share * len(pairs) / 2), _MIN_CHECK_PAIRS)] for pairs in (held_out, near)]
        if game.is_network or clock is not None:
            context.score(game, np.concatenate(checks))
        sample = replace(sample, noise_variance=noise.for_intervals + context.rounding_error**2)
        yield Scores(
            sample,
            np.flatnonzero(~is_dummy),
            noise,
            held_out=checks[0],
            near=checks[1],
            slopes=slopes,
            is_checkpoint=is_checkpoint,
            is_complete=n_masks == allocated.n_fit,
            has_removals=allocated.has_removals and clock is None,
        )


def has_scarce_masks(game: Game, n_masks: int, n_players: int) -> bool:
    """Whether masks are so dear and so few that most go to the middle sizes. Totals then come from the fit."""
    return (game.is_network or game.is_costly) and n_masks < _SCARCE_MASKS_PER_PLAYER * n_players


def _shuffled_pairs(masks: Masks, rng: np.random.Generator) -> Masks:
    return rng.permutation(masks.reshape(-1, 2, masks.shape[1])).reshape(masks.shape)


def _mean_slopes(game: Game, context: RunContext, n_points: int, rng: np.random.Generator) -> Floats | None:
    """Between stand-in and player, a slope says about what the player adds. At either end it says much less."""
    if not n_points:
        return None
    # Each player takes each stretch of the way once (a Latin hypercube).
    strata = rng.permuted(np.tile(np.arange(n_points)[:, None], len(game.players)), axis=0)
    slopes = context.slopes(game, (strata + rng.random(strata.shape)) / n_points)
    return None if slopes is None or not slopes.any() else slopes.mean(0)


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
