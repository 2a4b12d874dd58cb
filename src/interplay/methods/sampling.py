"""Whether to score all 2**n masks, and otherwise how many masks to draw for what, and how to draw them.

A *run* is one fit: that of the input, or a rerun on a perturbed input to measure churn. A user's `budget` counts masks.
Without one, the game's `default_budget` applies, which counts rows of model input: `n_samples` for each mask.
"""

from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

from interplay.core.game import Game
from interplay.core.subsets import Masks, to_keys, to_masks
from interplay.methods.fidelity import MAX_NEAR_REMOVED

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

# Every run also scores the full mask and the empty one.
_N_END_MASKS = 2
# Near masks are drawn from a list of all of them if there are at most this many times as many as wanted.
_MAX_NEAR_LIST_RATIO = 4


@dataclass(frozen=True)
class MaskAllocation:
    """How a budget is divided between fitting and checking.

    Attributes:
        n_fit: The most masks that each run fits.
        n_samples: The samples for each of those masks, which may be fewer than the game's.
        n_held_out: The uniformly random masks that measure the fidelity of the first run.
        n_near: The masks that measure its fidelity near the input.
    """

    n_fit: int
    n_samples: int
    n_held_out: int
    n_near: int

    def subsamples(self, game: Game) -> bool:
        """Whether the fit's scores are noisy estimates from fewer samples than the game's."""
        return self.n_samples < game.n_samples

    def cost(self, game: Game, n_runs: int) -> tuple[int, float]:
        """The most masks and rows of model input that all runs take."""
        n_fit_masks = n_runs * self.n_fit
        n_exact_masks = _N_END_MASKS * n_runs + self.n_held_out + self.n_near
        n_rows = n_fit_masks * self.n_samples + n_exact_masks * game.n_samples
        if self.subsamples(game):
            # The estimates use a control variate, which costs each run the rows of one more mask.
            n_rows += n_runs * game.n_samples
        return n_fit_masks + n_exact_masks, n_rows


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
    if budget is None:
        return None if table_is_cheap(game, n_runs) else _allocate_default(game, n_runs)

    n_players = len(game.players)
    n_masks = budget - n_screening_masks
    if n_players <= MAX_TABLE_PLAYERS and n_runs * 2**n_players <= n_masks:
        return None
    n_held_out, n_near = _check_sizes(game, n_masks)
    masks_per_run = (n_masks - n_held_out - n_near) // n_runs - _N_END_MASKS
    n_fit = _drawable(min(masks_per_run, _MAX_FIT_MASKS), n_players, n_held_out + n_near)
    if n_fit < _min_fit_masks(n_players) or n_held_out < _MIN_HELD_OUT:
        enough = _sufficient_budget(n_players, n_runs) + n_screening_masks
        alternative = ", or skip the churn check with reruns=0" if n_runs > 1 else ""
        raise ValueError(
            f"A budget of {budget:,} masks is too small for {n_players} players. "
            f"Allow at least {enough:,}{alternative}."
        )
    return MaskAllocation(n_fit, game.n_samples, n_held_out, n_near)


def _allocate_default(game: Game, n_runs: int) -> MaskAllocation:
    """Divide the default budget.

    Where a score is a mean over samples, the rows go to more masks with fewer samples each. Such scores are noisy, but
    the noise averages out in the fit, and the fit sees more masks.
    """
    n_players = len(game.players)
    n_masks = int(np.clip(game.default_budget / game.n_samples, *_DEFAULT_TOTAL_BOUNDS))
    n_held_out, n_near = _check_sizes(game, n_masks)
    masks_per_run = (n_masks - n_held_out - n_near) // n_runs - _N_END_MASKS
    rows_per_run = masks_per_run * game.n_samples

    usual_limit = _DEFAULT_FIT_MASKS if game.n_samples == 1 else _DEFAULT_FIT_MASKS_OF_MEANS
    limit = min(max(usual_limit, _DEFAULT_FIT_MASKS_PER_PLAYER * n_players), _MAX_FIT_MASKS)
    n_fit = _drawable(min(rows_per_run, limit), n_players, n_held_out + n_near)
    n_fit = max(n_fit, _min_fit_masks(n_players))

    rows_to_fit = rows_per_run - game.n_samples  # The control variate takes the rows of one mask.
    n_samples = min(max(rows_to_fit // n_fit, 1), game.n_samples)
    return MaskAllocation(n_fit, n_samples, n_held_out, n_near)


def _check_sizes(game: Game, n_masks: int) -> tuple[int, int]:
    """How many of `n_masks` are held out, and how many are near the input."""
    held_out_one_in = _HELD_OUT_ONE_IN if game.n_samples == 1 else _HELD_OUT_ONE_IN_OF_MEANS
    n_held_out = int(np.clip(n_masks // held_out_one_in, *_HELD_OUT_BOUNDS))
    n_near = int(np.clip(n_masks // _NEAR_ONE_IN, *_NEAR_BOUNDS))
    limit = 2 ** len(game.players) // _CHECK_ONE_IN_TABLE
    return min(n_held_out, limit), min(n_near, limit)


def _drawable(n_wanted: int, n_players: int, n_check_masks: int) -> int:
    """The largest even number of masks, up to `n_wanted`, that can avoid the checks, their complements and the ends."""
    n_available = 2**n_players - 2 * n_check_masks - _N_END_MASKS
    return min(n_wanted, n_available) // 2 * 2


def _min_fit_masks(n_players: int) -> int:
    return max(_MIN_FIT_MASKS, n_players // 2)


def _sufficient_budget(n_players: int, n_runs: int) -> int:
    """A budget that `allocate_masks` accepts, though not always the smallest."""
    if 2**n_players <= _TINY_TABLE_MASKS:
        return n_runs * 2**n_players
    # Each run needs its two end masks, and two more cover the rounding. The checks take their minimum, or else under
    # two fifths of a budget.
    n_run_masks = n_runs * (_min_fit_masks(n_players) + _N_END_MASKS + 2)
    return n_run_masks * 5 // 3 + _HELD_OUT_BOUNDS[0] + _NEAR_BOUNDS[0]


def uniform_masks(n_players: int, count: int, rng: np.random.Generator, avoid: Masks) -> Masks:
    """`count` distinct, uniformly random masks that are not in `avoid`."""
    avoided_keys = to_keys(avoid)
    masks = np.zeros((0, n_players), bool)
    while len(masks) < count:
        masks = np.concatenate([masks, _random_masks(n_players, count, rng)])
        masks = _distinct(masks, avoided_keys)
    return masks[:count]


def paired_masks(n_players: int, count: int, rng: np.random.Generator, avoid: Masks) -> Masks:
    """Like `uniform_masks`, but each mask is followed by its complement. An odd `count` is rounded down."""
    avoided_keys = to_keys(np.concatenate([avoid, ~avoid]))
    firsts = np.zeros((0, n_players), bool)
    while 2 * len(firsts) < count:
        drawn = _random_masks(n_players, count, rng)
        # A pair is represented by its mask without player 0, so that it cannot be drawn twice.
        firsts = np.concatenate([firsts, drawn ^ drawn[:, :1]])
        firsts = _distinct(firsts, avoided_keys)
    firsts = firsts[: count // 2]
    return np.stack([firsts, ~firsts], axis=1).reshape(-1, n_players)


def _random_masks(n_players: int, count: int, rng: np.random.Generator) -> Masks:
    """`count` random masks. With few players, repeats would be common, so all masks are shuffled instead."""
    if n_players <= MAX_TABLE_PLAYERS:
        return to_masks(rng.permutation(1 << n_players), n_players)
    return rng.integers(2, size=(count, n_players), dtype=np.bool_)


def _distinct(masks: Masks, avoided_keys: np.ndarray) -> Masks:
    """The masks in their order, less the repeats and those to avoid."""
    keys, first_indices = np.unique(to_keys(masks), return_index=True)
    return masks[np.sort(first_indices[~np.isin(keys, avoided_keys)])]


def near_masks(n_players: int, count: int, rng: np.random.Generator) -> Masks:
    """Up to `count` masks, drawn uniformly from those with 1 to `MAX_NEAR_REMOVED` players removed. Some may repeat."""
    sizes = range(1, MAX_NEAR_REMOVED + 1)
    n_masks_by_size = np.array([comb(n_players, size) for size in sizes])
    if n_masks_by_size.sum() <= _MAX_NEAR_LIST_RATIO * count:
        all_removals = [list(removed) for size in sizes for removed in combinations(range(n_players), size)]
        removals = [all_removals[index] for index in rng.permutation(len(all_removals))[:count]]
    else:
        probabilities = n_masks_by_size / n_masks_by_size.sum()
        removals = []
        for _ in range(count):
            size = rng.choice(MAX_NEAR_REMOVED, p=probabilities) + 1
            removals.append(rng.choice(n_players, size, replace=False).tolist())
    masks = np.ones((len(removals), n_players), bool)
    for mask, removed in zip(masks, removals, strict=True):
        mask[removed] = False
    return masks
