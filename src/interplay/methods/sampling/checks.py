"""Checking a sample against its game, for every method that samples."""

from typing import cast

import numpy as np

from interplay.core.game import Game
from interplay.core.protocols import SupportsSamples
from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.context import RunContext
from interplay.methods.sampling.dummies import find_dummies
from interplay.methods.sampling.sample import BlockScorer, Sample, score_sample


def dummies_of(
    game: Game, context: RunContext, sample: Sample, scorer: BlockScorer | None, n_masks: int, rng: np.random.Generator
) -> Masks:
    """The players that the model never reads, found with up to `n_masks` more. `scorer` is the sample's, if any."""

    def score_like(masks: Masks, rows: Integers) -> Floats:
        if sample.blocks is None:
            return context.score(game, masks)[:, None]
        if scorer is not None:
            return scorer.score(masks, ~np.isnan(sample.blocks.scores[rows]))
        blocks = score_sample(game, context, masks).blocks
        assert blocks is not None
        return blocks.scores

    is_tested = np.ones(len(game.players), bool) if scorer is None else scorer.is_tested_at_ends(sample)
    is_dummy = find_dummies(sample, is_tested, score_like, n_masks, rng) & ~sample.is_read_beyond_samples
    return is_dummy | constant_players(game, sample)


def constant_players(game: Game, sample: Sample) -> Masks:
    """The players that equal all of their stand-ins, such as a picture's blank border. No search is needed for them."""
    differs = cast(SupportsSamples, game).sample_differs() if game.n_samples > 1 else None
    if differs is None:
        return np.zeros(len(game.players), bool)
    return ~differs.any(0) & ~sample.is_read_beyond_samples
