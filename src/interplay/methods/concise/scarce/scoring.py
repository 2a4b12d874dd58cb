"""Scoring a design, and what a rerun would have scored."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from interplay.core.game import Game
from interplay.methods.concise.scarce.design import design
from interplay.methods.concise.scarce.surrogate import Surrogate, with_ends_in_reach
from interplay.methods.concise.scoring import Scores
from interplay.methods.concise.stages import stages
from interplay.methods.context import RunContext
from interplay.methods.interruption import Clock
from interplay.methods.sampling.allocation import MaskAllocation
from interplay.methods.sampling.noise import Noise, measure_noise
from interplay.methods.sampling.sample import Sample


def scarce_samples(game: Game, context: RunContext, allocated: MaskAllocation, clock: Clock | None) -> Iterator[Scores]:
    """The whole design from one call or, under a limit on time, ever more of it."""
    n_players = len(game.players)
    all_masks = design(n_players, 2 + allocated.n_fit, context.rng.spawn(1)[0])
    noise: Noise | None = None
    for n_masks, _ in stages(game, context, allocated, clock):
        masks = all_masks[: 2 + n_masks]
        sample = Sample(masks, context.score(game, masks))
        if noise is None:
            noise = measure_noise(game, context, sample, allocated.n_repeats)
        yield Scores(
            replace(sample, noise_variance=noise.for_intervals + context.rounding_error**2),
            np.arange(n_players),
            noise,
            is_checkpoint=False,
            is_complete=n_masks == allocated.n_fit,
            is_cross_validated=True,
        )


def redrawn(sample: Sample, rng: np.random.Generator) -> Sample:
    """Another seed's masks, with scores that they might have (the parametric bootstrap)."""
    if not np.ptp(sample.scores[2:]):
        return sample
    masks = sample.masks.take(rng.permutation(sample.masks.shape[1]), axis=1)
    scores = Surrogate(with_ends_in_reach(sample)).draw(masks, rng)
    scores += rng.normal(0, np.sqrt(sample.noise_variance), len(scores))
    scores[:2] = sample.scores[:2]
    return replace(sample, masks=masks, scores=scores)
