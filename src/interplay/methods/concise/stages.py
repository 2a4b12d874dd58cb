"""How many masks have been scored at each point where `Concise` may stop."""

import math
from collections.abc import Iterator

from interplay.core.game import Game
from interplay.methods.context import RunContext
from interplay.methods.interruption import Clock
from interplay.methods.sampling.allocation import MaskAllocation

# Where masks are cheap, each stage has twice the masks of the one before. The first has at least this many, and this
# many for each player.
_MIN_FIRST_MASKS = 512
_MIN_FIRST_MASKS_PER_PLAYER = 8
# Where scores need no model, as from a tree's leaves, fits take all the time. So there is only one up to this size.
FREE_MASKS = 2048
# Where people wait for them, stages grow by this factor from a few masks, so that there is soon something to show.
_GROWTH = 1.5
_FEW_MASKS = 32
# Scores from some blocks only cannot be extended, so under a limit on time those stages grow by this factor.
_BLOCKS_GROWTH = 4
# Only this many of the last of a network's stages are fitted to see whether the answer is settled.
_N_NETWORK_FITS = 3
# Under a limit on time, this share of it is planned for scoring, and a stage must add this share of masks.
_SCORING_SHARE = 0.8
_MIN_STAGE_GROWTH = 1.1


def stages(
    game: Game, context: RunContext, allocated: MaskAllocation, clock: Clock | None
) -> Iterator[tuple[int, bool]]:
    """The masks of each stage, and whether it is a checkpoint."""
    n_fit = allocated.n_fit
    is_one_quick_fit = n_fit <= FREE_MASKS and not game.table_rows()
    if clock is not None:
        yield from _timed_stages(game, context, allocated, clock)
    elif allocated.subsamples(game) or game.is_costly or allocated.is_cross_validated or is_one_quick_fit:
        yield n_fit, True
    elif game.is_network:
        n_stages = 1 + max(int(math.log(n_fit / _FEW_MASKS, _GROWTH)), 0)
        for n_to_come in reversed(range(n_stages)):
            yield round(n_fit / _GROWTH**n_to_come), n_to_come < _N_NETWORK_FITS
    else:
        smallest = max(_MIN_FIRST_MASKS, _MIN_FIRST_MASKS_PER_PLAYER * len(game.players))
        for n_to_come in reversed(range(1 + max(int(math.log2(n_fit / smallest)), 0))):
            yield n_fit // 2**n_to_come, True


def _timed_stages(
    game: Game, context: RunContext, allocated: MaskAllocation, clock: Clock
) -> Iterator[tuple[int, bool]]:
    """Each stage is planned from how long the one before took."""
    starts_anew = allocated.subsamples(game)
    n_done = 0
    n_masks = min(_FEW_MASKS, allocated.n_fit)
    while True:
        seconds_before = clock.seconds_left
        yield n_masks, False
        seconds_per_mask = max(seconds_before - clock.seconds_left, 1e-9) / (n_masks - n_done)
        n_done = 0 if starts_anew else n_masks
        affordable = n_done + _SCORING_SHARE * clock.seconds_left / seconds_per_mask
        planned = n_masks * (_BLOCKS_GROWTH if starts_anew else _GROWTH)
        n_next = context.shared_choice(int(min(planned, affordable, allocated.n_fit)))
        if n_next <= n_masks or (n_next < _MIN_STAGE_GROWTH * n_masks and n_next < allocated.n_fit):
            return
        n_masks = n_next
