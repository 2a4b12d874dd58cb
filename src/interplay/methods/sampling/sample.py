"""Scored masks, and what is known of the error in their scores.

Where a score is a mean over samples, such as background rows, it is kept for each block: one sample, or several
if they are many. How an estimate differs between the blocks tells how far it may be from that of the whole background.
To see more masks for the same rows, a pair of masks may be scored on some of the blocks only.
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
from interplay.methods.sampling.deviations import modelled_deviations
from interplay.methods.sampling.missed import Missed, measure_missed

# Masks that are scored in part take the samples in at least this many groups.
_MIN_GROUPS = 10


@dataclass(frozen=True)
class Blocks:
    """The scores of some masks under each block of samples.

    Attributes:
        scores: Shape (masks, blocks), with NaN where a mask was not scored on a block.
        deviations: How each block's scores differ from the mean: measured where all blocks were scored, and otherwise
            modelled as a sum over the players.
        unsampled_share: The share of the background that is in no block. It is 1 for an endless one.
        balance: Shape (blocks, features), with the mean 0 over the background, if the samples were matched to it.
        missed: What the background's rare values may add to the scores, if it has any.
    """

    scores: Floats
    deviations: Floats
    unsampled_share: float
    balance: Floats | None = None
    missed: Missed | None = None


@dataclass(frozen=True)
class Sample:
    """Masks with their scores. The first two are the full and the empty one.

    Each mask is followed by its complement, except in the few masks that `Concise` cross-validates on.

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

    @property
    def is_exact(self) -> bool:
        """Whether nothing is left to chance: no mask, no sample and no noise."""
        return self.is_table and self.blocks is None and not self.noise_variance

    @cached_property
    def sizes(self) -> Integers:
        return np.einsum("mn->m", self.masks, dtype=np.int64)  # Quicker than `sum` along a short axis.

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

    @property
    def is_read_beyond_samples(self) -> Masks:
        """The players that the model reads on the background's rare values. They are no dummies."""
        if self.blocks is None or self.blocks.missed is None:
            return np.zeros(self.masks.shape[1], bool)
        return self.blocks.missed.is_read

    @cached_property
    def missed_errors(self) -> Floats | None:
        """Shape (masks, k): the errors that the background's rare values may leave in the scores, if any."""
        if self.blocks is None or self.blocks.missed is None or not self.is_read_beyond_samples.any():
            return None
        return self.blocks.missed.errors(self.masks)

    @cached_property
    def unmodelled(self) -> tuple[Floats, Floats]:
        """For each mask and block: how many blocks its score stands for, and that times what the deviations miss."""
        assert self.blocks is not None
        is_used = ~np.isnan(self.blocks.scores)
        counts = is_used * (is_used.shape[1] / is_used.sum(1, keepdims=True))
        misses = self.blocks.scores - self.blocks.deviations - self.scores[:, None]
        return counts, np.where(is_used, counts * misses, 0)

    def removals(self) -> tuple[Masks, Floats]:
        """Those of its masks that remove one player and were scored on all samples, and their scores."""
        is_removal = (self.sizes == self.masks.shape[1] - 1) & ~self.is_estimated
        return self.masks[is_removal], self.scores[is_removal]

    def take(self, rows: Integers) -> "Sample":
        blocks = self.blocks
        if blocks is not None:
            blocks = replace(blocks, scores=blocks.scores[rows], deviations=blocks.deviations[rows])
        return replace(self, masks=self.masks.take(rows, axis=0), scores=self.scores[rows], blocks=blocks)


def score_sample(game: Game, context: RunContext, masks: Masks) -> Sample:
    """Score pairs of masks on all of the game's samples."""
    scores = context.score(game, masks)
    if game.n_samples == 1:
        return Sample(masks, scores)
    block_scores = cast(SupportsSamples, game).block_scores(masks)
    return Sample(masks, scores, blocks=_blocks(game, context, masks, block_scores, block_scores - scores[:, None]))


def table_codes(n: int) -> Integers:
    """The codes of all masks, in the order of a `Sample`."""
    lower_half = np.arange(2 ** (n - 1))
    return np.stack([2**n - 1 - lower_half, lower_half], axis=1).ravel()


def score_table(game: Game, context: RunContext) -> tuple[Floats, Sample]:
    """Score all masks, and return them both as a table and as a sample."""
    table = context.table(game)
    n = player_count(table)
    codes = table_codes(n)
    masks = to_masks(codes, n)
    sample = Sample(masks, table[codes]) if game.n_samples == 1 else score_sample(game, context, masks)
    return table, replace(sample, is_table=True)


class BlockScorer:
    """Scores each pair of masks on a few groups of blocks, which the pairs take in turn.

    Args:
        game: One whose scores are means over samples.
        context: Counts the rows.
        n_samples: The most samples for one mask.
    """

    def __init__(self, game: Game, context: RunContext, n_samples: int) -> None:
        self._game = game
        self._context = context
        group_of_sample, self._groups_per_mask = split_into_groups(game.n_samples, n_samples)
        self._n_groups = int(group_of_sample[-1]) + 1
        self._block_of_sample = blocks_of(game.n_samples, self._n_groups * -(-N_BLOCKS // self._n_groups))
        _, starts, self._block_sizes = np.unique(self._block_of_sample, return_index=True, return_counts=True)
        self._group_of_block = group_of_sample[starts]
        values = cast(SupportsSamples, game).sample_values()
        self._block_values = None if values is None else np.add.reduceat(values, starts) / self._block_sizes[:, None]

    def score(self, masks: Masks, is_used: Masks) -> Floats:
        """The scores (masks, blocks) where `is_used`, and NaN elsewhere."""
        mask_of_row, sample_of_row = np.nonzero(is_used[:, self._block_of_sample])
        scores = self._context.sample_scores(self._game, masks, mask_of_row, sample_of_row)
        cells = mask_of_row * is_used.shape[1] + self._block_of_sample[sample_of_row]
        sums = np.bincount(cells, scores, is_used.size).reshape(is_used.shape)
        return np.where(is_used, sums / self._block_sizes, np.nan)

    def is_tested_at_ends(self, sample: Sample) -> Masks:
        """The players that differ from a stand-in which they had when they were removed alone, or kept alone."""
        is_tested = np.ones(sample.masks.shape[1], bool)
        differs = cast(SupportsSamples, self._game).sample_differs()
        if differs is None or sample.blocks is None:
            return is_tested
        rows = np.flatnonzero(sample.sizes == 1)
        players = sample.masks[rows].argmax(1)
        is_used = ~np.isnan(sample.blocks.scores[rows])[:, self._block_of_sample]
        is_tested[players] = (is_used & differs.T[players]).any(1)
        return is_tested

    def sample(self, masks: Masks, rng: np.random.Generator) -> Sample:
        """Score pairs of masks, the first of which are the ends. Those get every block."""
        n_groups = self._n_groups
        first_groups = np.arange(len(masks) // 2) * self._groups_per_mask + rng.integers(n_groups)
        uses_group = (np.arange(n_groups) - first_groups[:, None]) % n_groups < self._groups_per_mask
        uses_group[0] = True
        is_used = uses_group.repeat(2, 0)[:, self._group_of_block]
        block_scores = self.score(masks, is_used)

        shares = self._block_sizes / self._block_sizes.sum()
        deviations = modelled_deviations(masks, block_scores, shares, self._group_of_block, self._block_values)
        scores = np.where(is_used, block_scores - deviations, 0) @ shares / (is_used @ shares)
        scores[:2] = block_scores[:2] @ shares
        return Sample(masks, scores, blocks=_blocks(self._game, self._context, masks, block_scores, deviations))


def split_into_groups(n_samples: int, samples_per_mask: int) -> tuple[Integers, int]:
    """The group of each sample, and how many groups a mask can afford."""
    n_groups = max(min(n_samples, _MIN_GROUPS), -(-n_samples // samples_per_mask))
    largest_group = -(-n_samples // n_groups)
    return blocks_of(n_samples, n_groups), samples_per_mask // largest_group


def _blocks(game: Game, context: RunContext, masks: Masks, scores: Floats, deviations: Floats) -> Blocks:
    source = cast(SupportsSamples, game)
    balance = source.balance()
    if balance is not None and len(balance) > scores.shape[1]:
        _, starts, sizes = np.unique(blocks_of(len(balance), scores.shape[1]), return_index=True, return_counts=True)
        balance = np.add.reduceat(balance, starts) / sizes[:, None]
    missed = context.once((Missed, game), lambda: measure_missed(game, context, masks, scores))
    return Blocks(scores, deviations, source.unsampled_share, balance, missed)


def joined(first: Sample, second: Sample) -> Sample:
    """Two samples of the same game as one. If only the first was scored in part, the second adds little and is left."""
    if first.is_estimated.any():
        return first
    blocks = first.blocks
    if blocks is not None and second.blocks is not None:
        if blocks.scores.shape[1] != second.blocks.scores.shape[1]:
            return first  # It is so large that it has fewer blocks.
        scores = np.vstack([blocks.scores, second.blocks.scores])
        blocks = replace(blocks, scores=scores, deviations=np.vstack([blocks.deviations, second.blocks.deviations]))
    masks = np.vstack([first.masks, second.masks])
    return replace(first, masks=masks, scores=np.append(first.scores, second.scores), blocks=blocks)
