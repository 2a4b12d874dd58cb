"""Checking a sample against its game, for every method that samples."""

import numpy as np

from interplay.core.game import Game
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

    return find_dummies(sample, score_like, n_masks, rng) & ~sample.is_read_beyond_samples
