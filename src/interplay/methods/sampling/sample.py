"""Scored masks, and what is known of the error in their scores.

Where a score is a mean over samples, such as background rows, the samples are split into blocks. How an estimate
differs between the blocks tells how far it may be from that of the whole background. To see more masks for the same
rows, a pair of masks may be scored on some of the blocks only.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from interplay.core.game import Game
from interplay.core.protocols import N_BLOCKS, SupportsSamples, blocks_of
from interplay.core.subsets import Floats, Integers, Masks, player_count, to_masks
from interplay.methods.context import RunContext
from interplay.methods.sampling.design import masks_of_size

# A block's own effects are fitted only if it has this many pairs for each player.
_MIN_BLOCK_PAIRS_PER_PLAYER = 1.5
# These keep the block's regression solvable, and a divisor from being 0.
_JITTER = 1e-10
_MIN_DIVISOR = 1e-6


@dataclass(frozen=True)
class Blocks:
    """The scores of some masks under each block of samples.

    Attributes:
        scores: Shape (masks, blocks), with NaN where a mask was not scored on a block.
        deviations: How each block's scores differ from the mean: measured where all blocks were scored, and otherwise
            modelled as a sum over the players.
        unsampled_share: The share of the background that is in no block. It is 1 for an endless one.
    """

    scores: Floats
    deviations: Floats
    unsampled_share: float


@dataclass(frozen=True)
class Sample:
    """Masks with their scores. Each mask is followed by its complement, and the first is the full one.

    Attributes:
        masks: Shape (masks, players).
        scores: One for each mask.
        is_table: Whether these stand for all masks, so that another seed would not change them.
        blocks: For scores that are means over samples.
        noise_variance: That of a score between calls, as an upper estimate for intervals; 0 if there is none.
    """

    masks: Masks
    scores: Floats
    is_table: bool = False
    blocks: Blocks | None = None
    noise_variance: float = 0.0

    @property
    def prediction(self) -> float:
        return float(self.scores[0])

    @property
    def baseline(self) -> float:
        return float(self.scores[1])

    @cached_property
    def sizes(self) -> Integers:
        return self.masks.sum(1)

    @cached_property
    def _n_of_same_size(self) -> Integers:
        return np.bincount(self.sizes)[self.sizes]

    def weights(self, size_weights: Floats) -> Floats:
        """Weights that sum to 1, with which the masks of each size from 0 to n together weigh as `size_weights`."""
        weights = size_weights[self.sizes] / self._n_of_same_size
        return weights / weights.sum()

    @cached_property
    def is_estimated(self) -> Masks:
        """Which scores come from some of the blocks only."""
        if self.blocks is None:
            return np.zeros(len(self.scores), bool)
        return np.isnan(self.blocks.scores.sum(1))

    @cached_property
    def unsampled_share(self) -> Floats:
        """For each mask, the share of its size that is left to chance (the finite population correction)."""
        if self.is_table:
            return np.zeros(len(self.scores))
        available = masks_of_size(self.masks.shape[1])[self.sizes]
        return np.where(self.is_estimated, 1, 1 - self._n_of_same_size / available)

    def take(self, rows: Integers) -> "Sample":
        blocks = self.blocks
        if blocks is not None:
            blocks = replace(blocks, scores=blocks.scores[rows], deviations=blocks.deviations[rows])
        return replace(self, masks=self.masks[rows], scores=self.scores[rows], blocks=blocks)


def score_sample(game: Game, context: RunContext, masks: Masks) -> Sample:
    """Score pairs of masks on all of the game's samples."""
    scores = context.score(game, masks)
    if game.n_samples == 1:
        return Sample(masks, scores)
    source = cast(SupportsSamples, game)
    block_scores = source.block_scores(masks)
    return Sample(masks, scores, blocks=Blocks(block_scores, block_scores - scores[:, None], source.unsampled_share))


def table_codes(n: int) -> Integers:
    """The codes of all masks, in the order of a `Sample`."""
    lower_half = np.arange(2 ** (n - 1))
    return np.stack([2**n - 1 - lower_half, lower_half], axis=1).ravel()


def score_table(game: Game, context: RunContext) -> tuple[Floats, Sample]:
    """Score all masks, and return them both as a table and as a sample."""
    table = context.table(game)
    n = player_count(table)
    return table, replace(score_sample(game, context, to_masks(table_codes(n), n)), is_table=True)


class BlockScorer:
    """Scores each pair of masks on a few blocks of samples, which the pairs take in turn.

    Args:
        game: One whose scores are means over samples.
        context: Counts the rows.
        n_samples: The most samples for one mask.
    """

    def __init__(self, game: Game, context: RunContext, n_samples: int) -> None:
        self._game = game
        self._context = context
        self._block_of_sample, self._blocks_per_mask = split_into_blocks(game.n_samples, n_samples)
        self._block_sizes = np.bincount(self._block_of_sample)

    def score(self, masks: Masks, is_used: Masks) -> Floats:
        """The scores (masks, blocks) where `is_used`, and NaN elsewhere."""
        mask_of_row, sample_of_row = np.nonzero(is_used[:, self._block_of_sample])
        scores = self._context.sample_scores(self._game, masks, mask_of_row, sample_of_row)
        cells = mask_of_row * is_used.shape[1] + self._block_of_sample[sample_of_row]
        sums = np.bincount(cells, scores, is_used.size).reshape(is_used.shape)
        return np.where(is_used, sums / self._block_sizes, np.nan)

    def sample(self, masks: Masks, rng: np.random.Generator) -> Sample:
        """Score pairs of masks, the first of which are the ends. Those get every block."""
        n_blocks = len(self._block_sizes)
        first_blocks = np.arange(len(masks) // 2) * self._blocks_per_mask + rng.integers(n_blocks)
        is_used = ((np.arange(n_blocks) - first_blocks[:, None]) % n_blocks < self._blocks_per_mask).repeat(2, 0)
        is_used[:2] = True
        block_scores = self.score(masks, is_used)

        shares = self._block_sizes / self._block_sizes.sum()
        deviations = _block_deviations(masks, block_scores, shares)
        scores = np.nansum((block_scores - deviations) * shares, axis=1) / (is_used @ shares)
        scores[:2] = block_scores[:2] @ shares
        unsampled_share = cast(SupportsSamples, self._game).unsampled_share
        return Sample(masks, scores, blocks=Blocks(block_scores, deviations, unsampled_share))


def split_into_blocks(n_samples: int, samples_per_mask: int) -> tuple[Integers, int]:
    """The block of each sample, and how many blocks a mask can afford."""
    n_blocks = max(min(n_samples, N_BLOCKS), -(-n_samples // samples_per_mask))
    largest_block = -(-n_samples // n_blocks)
    return blocks_of(n_samples, n_blocks), samples_per_mask // largest_block


def _block_deviations(masks: Masks, block_scores: Floats, shares: Floats) -> Floats:
    """What each block adds to each mask's score, modelled as a sum over the removed players.

    Taking it out is a control variate. For an additive model it leaves no noise that could pass for an interaction.
    """
    n_blocks = len(shares)
    at_empty = block_scores[1] - block_scores[1] @ shares
    deviations = (1 - masks.mean(1))[:, None] * at_empty

    # That is exact for the sum of a pair. The difference within a pair has a slope for each player in each block.
    signs = np.where(masks[::2], 0.5, -0.5)
    adjusted = block_scores - deviations
    differences = (adjusted[::2] - adjusted[1::2]) / 2
    is_used = ~np.isnan(differences)
    if is_used.sum(0).min() < _MIN_BLOCK_PAIRS_PER_PLAYER * masks.shape[1]:
        return deviations
    predicted = np.stack([_predict_unseen(signs, differences[:, block]) for block in range(n_blocks)], axis=1)
    common = predicted @ shares
    own = predicted - common[:, None]
    # The slopes are noisy, so they count only as far as they predict pairs that they were not fitted to.
    observed = (differences - common[:, None])[is_used]
    trust = np.clip(observed @ own[is_used] / max(own[is_used] @ own[is_used], np.finfo(float).tiny), 0, 1)
    own[0] = 0  # The ends are exact already.
    deviations[::2] += trust * own
    deviations[1::2] -= trust * own
    return deviations


def _predict_unseen(features: Floats, targets: Floats) -> Floats:
    """Linear regression on the targets that are not NaN. Each of those is predicted from the others alone."""
    is_seen = ~np.isnan(targets)
    seen = features[is_seen]
    directions = np.linalg.solve(seen.T @ seen + _JITTER * np.eye(features.shape[1]), seen.T)
    predicted = features @ (directions @ targets[is_seen])
    leverages = np.einsum("mi,im->m", seen, directions)
    residuals = targets[is_seen] - predicted[is_seen]
    predicted[is_seen] = targets[is_seen] - residuals / np.maximum(1 - leverages, _MIN_DIVISOR)
    return predicted


def joined(first: Sample, second: Sample) -> Sample:
    """Two samples of the same game as one. If only the first was scored in part, the second adds little and is left."""
    if first.is_estimated.any():
        return first
    blocks = first.blocks
    if blocks is not None and second.blocks is not None:
        scores = np.vstack([blocks.scores, second.blocks.scores])
        blocks = replace(blocks, scores=scores, deviations=np.vstack([blocks.deviations, second.blocks.deviations]))
    masks = np.vstack([first.masks, second.masks])
    return replace(first, masks=masks, scores=np.append(first.scores, second.scores), blocks=blocks)
