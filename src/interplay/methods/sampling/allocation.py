"""Whether to score all 2**n masks, and otherwise how many masks to draw for what.

A *run* is one fit: that of the input, or a rerun on a perturbed input to measure churn. A user's `budget` counts masks.
Without one, the game's `default_budget` applies, which counts rows of model input: `n_samples` for each mask.
"""

import math
from dataclasses import dataclass

import numpy as np

from interplay.core.game import Game
from interplay.methods.sampling import additivity, missed, noise

# The most players for which `Concise` scores a whole table.
MAX_TABLE_PLAYERS = 16
# A table of up to this many masks is always cheap.
_TINY_TABLE_MASKS = 64
# A table is also cheap if it takes at most this many times the default budget, however many runs there are,
_TABLE_OVERRUN = 1.05
# or if the tables of all runs fit into the default budget with this factor to spare.
_TABLE_HEADROOM = 1.3

# The most masks in one fit.
_MAX_FIT_MASKS = 1 << 15
# Without a budget, the most masks in one fit: for scores of one sample, and for scores that are means over samples.
_DEFAULT_FIT_MASKS = 8192
_DEFAULT_FIT_MASKS_OF_MEANS = 4096
# Many players raise those two limits to this many masks for each.
_DEFAULT_FIT_MASKS_PER_PLAYER = 16
_DEFAULT_FIT_MASKS_OF_MEANS_PER_PLAYER = 6
# The fewest masks in one fit. Many players raise it to one mask for every two.
_MIN_FIT_MASKS = 24
# The default budget, converted to masks, is kept within these bounds.
_DEFAULT_TOTAL_BOUNDS = (256, 4 * _MAX_FIT_MASKS)

# One mask in this many is held out to measure fidelity: for scores of one sample, and for means over samples.
_HELD_OUT_ONE_IN = 8
_HELD_OUT_ONE_IN_OF_MEANS = 5
_HELD_OUT_BOUNDS = (16, 1024)
# One mask in this many measures fidelity near the input.
_NEAR_ONE_IN = 32
_NEAR_BOUNDS = (8, 128)
# Neither check takes more than one in this many of all the masks that exist.
_CHECK_ONE_IN_TABLE = 8
# A budget that leaves fewer held-out masks than this is refused.
_MIN_HELD_OUT = 8
# A report shows the score without each one player. Those masks get all samples if they are at most one in this many.
_REMOVALS_ONE_IN = 16

# One in this many of a run's masks is set aside to find dummies, and is spent only if there are suspects.
_DUMMY_ONE_IN = 16
_MAX_DUMMY_MASKS = 128
# At most one in this many of them is scored again to measure noise.
_REPEAT_ONE_IN = 16

# A network's default budget, checks and one rerun included: this many masks, or this many for each player. A table is
# scored whole if it is no larger.
_NETWORK_MASKS = 544
_NETWORK_MASKS_PER_PLAYER = 3.3
# A network's rerun scores one in this many of its masks again, and at least so many.
_RERUN_ONE_IN = 12
_MIN_RERUN_MASKS = 16
# Beyond this many players, a network's gradients at this many points guide the fit.
_MIN_GUIDED_PLAYERS = 32
_GRADIENT_POINTS = 12

# Requests are sent this many at a time or a divisor of it, so a costly game's masks come in multiples of it.
_ROUND = 16
# A costly game's default budget: this many masks, or this many for each of the first players and for each further one.
_COSTLY_MASKS = 64
_COSTLY_MASKS_PER_PLAYER = 6
_COSTLY_FIRST_PLAYERS = 24
_COSTLY_MASKS_PER_FURTHER_PLAYER = 2
# On top of that, one round is repeated to measure noise, and each rerun scores this many masks.
_FEW_RERUN_MASKS = 8
# Of a user's budget that is under the default, one mask in this many is repeated.
_COSTLY_REPEAT_ONE_IN = 8

# Up to this many masks are all fitted, and cross-validated. That takes longer, which a costly game can better afford.
_MAX_CROSS_VALIDATED = 128
_MAX_COSTLY_CROSS_VALIDATED = 320
# It needs this many masks beyond one for each player.
_MIN_SPARE_MASKS = 10

# Every run also scores the full mask and the empty one.
_N_END_MASKS = 2


@dataclass(frozen=True)
class MaskAllocation:
    """How a budget is divided between fitting and checking.

    Attributes:
        n_fit: The most masks that each run fits.
        n_samples: The samples for each of those masks, which may be fewer than the game's.
        n_held_out: The uniformly random masks that measure the fidelity of the first run.
        n_near: The masks that measure its fidelity near the input.
        n_dummy: The most masks that each run spends on finding dummies.
        n_repeats: The most masks that each run scores again to measure noise.
        n_rerun: The masks of a short rerun. With 0, a rerun is a whole run.
        n_gradients: The points at which a network's gradients are taken.
        is_cross_validated: Whether the masks are so few that all are fitted, and fidelity is cross-validated.
        has_removals: Whether each mask that removes one player is scored on all samples, which the fit's are not.
    """

    n_fit: int
    n_samples: int
    n_held_out: int
    n_near: int
    n_dummy: int
    n_repeats: int
    n_rerun: int = 0
    n_gradients: int = 0
    is_cross_validated: bool = False
    has_removals: bool = False

    def subsamples(self, game: Game) -> bool:
        """Whether the fit's scores are noisy estimates from fewer samples than the game's."""
        return self.n_samples < game.n_samples

    def cost(self, game: Game, n_runs: int) -> tuple[int, float]:
        """The most masks and rows of model input that all runs take."""
        if self.n_rerun:
            n_checks = _N_END_MASKS + self.n_held_out + self.n_near + self.n_dummy + self.n_repeats
            n_masks = self.n_fit + n_checks + (n_runs - 1) * self.n_rerun
            return n_masks, n_masks * game.n_samples + self.n_gradients
        n_fit_masks = n_runs * (self.n_fit + self.n_dummy + self.n_repeats)
        n_exact_masks = _N_END_MASKS * n_runs + self.n_held_out + self.n_near
        if self.has_removals:
            n_exact_masks += len(game.players)
        n_rows = n_fit_masks * self.n_samples + n_exact_masks * game.n_samples
        return n_fit_masks + n_exact_masks, n_rows + n_runs * check_rows(game)


def check_rows(game: Game) -> int:
    """The most rows that a run spends on seeing whether the model is additive, and on the background's rare values."""
    return additivity.MAX_ROWS + missed.max_rows(game) if game.n_samples > 1 else 0


def table_repeats(game: Game, budget: int | None, n_runs: int, n_screening_masks: int) -> int:
    """The most masks of each whole table that are scored again to measure noise."""
    if not game.may_be_noisy:
        return 0
    n_masks = 2 ** len(game.players)
    if game.is_costly:
        n_rerun_masks = (n_runs - 1) * table_rerun_masks(game)
        return min(n_masks, _ROUND, _ROUND if budget is None else budget - n_screening_masks - n_rerun_masks - n_masks)
    spare = noise.MAX_REPEATS if budget is None else (budget - n_screening_masks) // n_runs - n_masks
    return min(spare, n_masks, noise.MAX_REPEATS)


def table_is_cheap(game: Game, runs: int) -> bool:
    """Whether, without a budget, to score a whole table for each of `runs` runs."""
    n_players = len(game.players)
    if n_players > MAX_TABLE_PLAYERS:
        return False
    if 2**n_players <= max(_TABLE_OVERRUN * game.default_budget / game.n_samples, _TINY_TABLE_MASKS):
        return True
    return _TABLE_HEADROOM * runs * game.table_rows() <= game.default_budget


def allocate_masks(game: Game, budget: int | None, n_runs: int, n_screening_masks: int) -> MaskAllocation | None:
    """Divide the budget, or else the game's default budget. None says to score whole tables instead.

    Raises:
        ValueError: If the budget, less the masks spent on screening, is too small to fit and check.
    """
    if game.is_costly:
        return _allocate_costly(game, budget, n_runs, n_screening_masks)
    few = None if budget is None else _allocate_few(game, budget - n_screening_masks, n_runs)
    if few is not None:
        return few
    if game.is_network:
        return _allocate_network(game, budget, n_runs, n_screening_masks)
    if budget is None:
        return None if table_is_cheap(game, n_runs) else _allocate_default(game, n_runs)

    n_players = len(game.players)
    n_masks = budget - n_screening_masks
    if n_players <= MAX_TABLE_PLAYERS and n_runs * 2**n_players <= n_masks:
        return None
    n_held_out, n_near = _check_sizes(game, n_masks)
    masks_per_run = (n_masks - n_held_out - n_near) // n_runs - _N_END_MASKS
    n_dummy, n_repeats = run_check_sizes(game, masks_per_run)
    masks_per_run -= n_dummy + n_repeats
    n_fit = _drawable(min(masks_per_run, _MAX_FIT_MASKS), n_players, n_held_out + n_near)
    if n_fit < _min_fit_masks(n_players) or n_held_out < _MIN_HELD_OUT:
        raise _too_small(game, budget, n_runs, n_screening_masks)
    return MaskAllocation(n_fit, game.n_samples, n_held_out, n_near, n_dummy, n_repeats)


def instead_of_table(game: Game) -> MaskAllocation | None:
    """A sample of most of a table that there is no time for, or None if the table is tiny."""
    n_masks = 2 ** len(game.players)
    return None if n_masks <= _TINY_TABLE_MASKS else allocate_masks(game, n_masks - 1, 1, 0)


def table_rerun_masks(game: Game) -> int:
    """The masks that the rerun of a network or a costly game scores after a whole table."""
    n_masks = 2 ** len(game.players)
    if game.is_costly:
        return min(_FEW_RERUN_MASKS, n_masks)
    return min(max(n_masks // _RERUN_ONE_IN, _MIN_RERUN_MASKS), n_masks)


def _too_small(game: Game, budget: int, n_runs: int, n_screening_masks: int) -> ValueError:
    n_players = len(game.players)
    enough = _sufficient_budget(game, n_runs) + n_screening_masks
    alternative = ", or skip the churn check with reruns=0" if n_runs > 1 else ""
    return ValueError(
        f"A budget of {budget:,} masks is too small for {n_players} players. Allow at least {enough:,}{alternative}."
    )


def _allocate_network(game: Game, budget: int | None, n_runs: int, n_screening_masks: int) -> MaskAllocation | None:
    n_players = len(game.players)
    if budget is None:
        n_masks = int(max(_NETWORK_MASKS, _NETWORK_MASKS_PER_PLAYER * n_players))
        if n_players <= MAX_TABLE_PLAYERS and 2**n_players <= n_masks:
            return None
    else:
        n_masks = budget - n_screening_masks
        if n_players <= MAX_TABLE_PLAYERS and 2**n_players + (n_runs - 1) * table_rerun_masks(game) <= n_masks:
            return None
    n_held_out, n_near = _check_sizes(game, n_masks)
    n_rerun = max(n_masks // max(_RERUN_ONE_IN, 2 * n_runs), _MIN_RERUN_MASKS)
    # The default budget does not depend on the reruns, so that the terms do not either.
    n_left = n_masks - n_held_out - n_near - _N_END_MASKS - n_rerun * (1 if budget is None else n_runs - 1)
    n_dummy = max(n_left, 0) // (2 * _DUMMY_ONE_IN)
    n_fit = _drawable(min(n_left - n_dummy, _MAX_FIT_MASKS), n_players, n_held_out + n_near)
    if budget is not None and (n_fit < _min_fit_masks(n_players) or n_held_out < _MIN_HELD_OUT):
        raise _too_small(game, budget, n_runs, n_screening_masks)
    n_gradients = _GRADIENT_POINTS if n_players >= _MIN_GUIDED_PLAYERS else 0
    return MaskAllocation(n_fit, 1, n_held_out, n_near, n_dummy, 0, n_rerun, n_gradients)


def _allocate_costly(game: Game, budget: int | None, n_runs: int, n_screening_masks: int) -> MaskAllocation | None:
    n_players = len(game.players)
    n_repeats = _ROUND if game.may_be_noisy else 0
    if budget is None:
        n_masks = _default_costly_masks(n_players)
    else:
        n_masks = budget - n_screening_masks - (n_runs - 1) * table_rerun_masks(game)
        if n_masks < _COSTLY_MASKS:
            n_repeats = min(n_repeats, n_masks // _COSTLY_REPEAT_ONE_IN)
    if n_players <= MAX_TABLE_PLAYERS and 2**n_players <= n_masks:
        return None
    if budget is not None:
        n_masks -= n_repeats
    if _can_cross_validate(game, n_masks):
        return _cross_validated(n_masks, n_repeats)
    n_held_out, n_near = _check_sizes(game, n_masks)
    n_fit = _drawable(min(n_masks - n_held_out - n_near - _N_END_MASKS, _MAX_FIT_MASKS), n_players, n_held_out + n_near)
    if budget is not None and (n_fit < _min_fit_masks(n_players) or n_held_out < _MIN_HELD_OUT):
        raise _too_small(game, budget, n_runs, n_screening_masks)
    return MaskAllocation(n_fit, game.n_samples, n_held_out, n_near, 0, n_repeats, _FEW_RERUN_MASKS)


def _allocate_few(game: Game, n_masks: int, n_runs: int) -> MaskAllocation | None:
    """The allocation of a budget that is too small to hold masks out, or None if it is not."""
    n_masks -= (n_runs - 1) * _FEW_RERUN_MASKS
    _, n_repeats = run_check_sizes(game, n_masks)
    n_table_masks = 2 ** len(game.players)
    rerun_masks = table_rerun_masks(game) if game.is_network else n_table_masks
    if n_table_masks + (n_runs - 1) * (rerun_masks - _FEW_RERUN_MASKS) <= n_masks:
        return None  # Whole tables fit.
    is_guided = game.is_network and len(game.players) >= _MIN_GUIDED_PLAYERS
    n_distinct = min(n_masks - n_repeats, n_table_masks - 1)
    if is_guided or n_masks > _MAX_CROSS_VALIDATED or not _can_cross_validate(game, n_distinct):
        return None
    return _cross_validated(n_distinct, n_repeats)


def _can_cross_validate(game: Game, n_masks: int) -> bool:
    """Scores that are means over samples need the intervals of a larger sample."""
    return game.n_samples == 1 and len(game.players) + _MIN_SPARE_MASKS <= n_masks <= _MAX_COSTLY_CROSS_VALIDATED


def _cross_validated(n_masks: int, n_repeats: int) -> MaskAllocation:
    return MaskAllocation(n_masks - _N_END_MASKS, 1, 0, 0, 0, n_repeats, _FEW_RERUN_MASKS, is_cross_validated=True)


def _default_costly_masks(n_players: int) -> int:
    n_first = min(n_players, _COSTLY_FIRST_PLAYERS)
    n_masks = _COSTLY_MASKS_PER_PLAYER * n_first + _COSTLY_MASKS_PER_FURTHER_PLAYER * (n_players - n_first)
    return max(_COSTLY_MASKS, _ROUND * math.ceil(n_masks / _ROUND))


def _allocate_default(game: Game, n_runs: int) -> MaskAllocation:
    """Divide the default budget.

    Where a score is a mean over samples, the rows go to more masks with fewer samples each. Such scores are noisy, but
    the noise averages out in the fit, and the fit sees more masks.
    """
    n_players = len(game.players)
    n_masks = int(np.clip(game.default_budget / game.n_samples, *_DEFAULT_TOTAL_BOUNDS))
    n_held_out, n_near = _check_sizes(game, n_masks)
    masks_per_run = (n_masks - n_held_out - n_near) // n_runs - _N_END_MASKS
    rows_per_run = masks_per_run * game.n_samples - check_rows(game)

    if game.n_samples == 1:
        limit = max(_DEFAULT_FIT_MASKS, _DEFAULT_FIT_MASKS_PER_PLAYER * n_players)
    else:
        limit = max(_DEFAULT_FIT_MASKS_OF_MEANS, _DEFAULT_FIT_MASKS_OF_MEANS_PER_PLAYER * n_players)
    limit = min(limit, _MAX_FIT_MASKS)
    if not game.can_subsample:
        limit = min(limit, rows_per_run // game.n_samples * (_DUMMY_ONE_IN - 1) // _DUMMY_ONE_IN)
    n_dummy, n_repeats = run_check_sizes(game, min(rows_per_run, limit))
    n_fit = _drawable(min(rows_per_run - n_dummy - n_repeats, limit), n_players, n_held_out + n_near)
    n_fit = max(n_fit, _min_fit_masks(n_players))
    n_samples = min(max(rows_per_run // (n_fit + n_dummy), 1), game.n_samples)
    if not game.can_subsample:
        n_samples = game.n_samples
    has_removals = 1 < n_samples < game.n_samples and n_players <= n_masks // _REMOVALS_ONE_IN
    if has_removals:
        rows_per_run -= math.ceil(n_players * game.n_samples / n_runs)
        n_samples = max(rows_per_run // (n_fit + n_dummy), 1)
    return MaskAllocation(n_fit, n_samples, n_held_out, n_near, n_dummy, n_repeats, has_removals=has_removals)


def run_check_sizes(game: Game, n_masks: int) -> tuple[int, int]:
    """How many of a run's `n_masks` may go to finding dummies, and how many to measuring noise."""
    n_masks = max(n_masks, 0)
    n_dummy = min(n_masks // _DUMMY_ONE_IN, _MAX_DUMMY_MASKS)
    n_repeats = min(n_masks // _REPEAT_ONE_IN, noise.MAX_REPEATS) if game.may_be_noisy else 0
    return n_dummy, n_repeats


def _check_sizes(game: Game, n_masks: int) -> tuple[int, int]:
    """How many of `n_masks` are held out, and how many are near the input."""
    held_out_one_in = _HELD_OUT_ONE_IN if game.n_samples == 1 else _HELD_OUT_ONE_IN_OF_MEANS
    n_held_out = int(np.clip(n_masks // held_out_one_in, *_HELD_OUT_BOUNDS))
    n_near = int(np.clip(n_masks // _NEAR_ONE_IN, *_NEAR_BOUNDS))
    limit = 2 ** len(game.players) // _CHECK_ONE_IN_TABLE
    return min(n_held_out, limit) // 2 * 2, min(n_near, limit) // 2 * 2  # They come in pairs.


def _drawable(n_wanted: int, n_players: int, n_check_masks: int) -> int:
    """The largest even number of masks, up to `n_wanted`, that can avoid the checks and the ends."""
    n_available = 2**n_players - n_check_masks - _N_END_MASKS
    return min(n_wanted, n_available) // 2 * 2


def _min_fit_masks(n_players: int) -> int:
    return max(_MIN_FIT_MASKS, n_players // 2)


def _sufficient_budget(game: Game, n_runs: int) -> int:
    """A budget that `allocate_masks` accepts, though not always the smallest."""
    n_players = len(game.players)
    n_few = n_players + _MIN_SPARE_MASKS
    if game.n_samples == 1 and n_few < 2**n_players and n_players < _MIN_GUIDED_PLAYERS:
        n_repeats = n_few // (_COSTLY_REPEAT_ONE_IN - 1) if game.may_be_noisy else 0
        return n_few + n_repeats + (n_runs - 1) * _FEW_RERUN_MASKS
    if 2**n_players <= _TINY_TABLE_MASKS:
        return n_runs * 2**n_players
    # Each run needs its two end masks, and two more cover the rounding. The checks take their minimum, or else under
    # half of a budget.
    n_run_masks = n_runs * (_min_fit_masks(n_players) + _N_END_MASKS + 2)
    return 2 * n_run_masks + _HELD_OUT_BOUNDS[0] + _NEAR_BOUNDS[0]
