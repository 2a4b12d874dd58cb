"""Which masks to score when a whole table costs too much."""

from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

from interplay.core.game import Game
from interplay.core.subsets import Masks, to_keys, to_masks
from interplay.methods.fidelity import NEAR

LARGEST_TABLE = 16  # players
MOST_FITTED = 1 << 15


@dataclass(frozen=True)
class Plan:
    """At most `fitted` masks of `draws` each for every run, and the masks that check the first."""

    fitted: int
    draws: int
    held_out: int
    near: int

    def cost(self, game: Game, runs: int) -> tuple[int, float]:
        checking = 2 * runs + self.held_out + self.near
        control = runs * (self.draws < game.n_samples)
        return runs * self.fitted + checking, runs * self.fitted * self.draws + (checking + control) * game.n_samples


def table_is_cheap(game: Game, runs: int) -> bool:
    """Unasked, a small table is worth an allowance for each run. A larger one must fit well inside one, reruns too."""
    n = len(game.players)
    small = 2 ** min(n, 64) <= max(1.05 * game.default_budget / game.n_samples, 64)
    return n <= LARGEST_TABLE and (small or 1.3 * runs * game.table_rows() <= game.default_budget)


def plan(game: Game, budget: int | None, runs: int, screened: int) -> Plan | None:
    """How to spend the budget, or else the game's allowance. None says that a whole table is the better buy."""
    n, affordable, budget = len(game.players), game.default_budget / game.n_samples, budget and budget - screened
    if table_is_cheap(game, runs) if budget is None else n <= LARGEST_TABLE and runs << n <= budget:
        return None
    most = min(MOST_FITTED, max(8192 if game.n_samples == 1 else 4096, 16 * n)) if budget is None else MOST_FITTED
    total = int(min(max(affordable, 256), 4 * MOST_FITTED)) if budget is None else budget
    held_out, near = (
        int(np.clip(total // (8 if game.n_samples == 1 else 5), 16, 1024)),
        int(np.clip(total // 32, 8, 128)),
    )
    held_out, near = min(held_out, 2**n // 8), min(near, 2**n // 8)
    share = (total - held_out - near) // runs - 2
    # A mask with a few draws is noisy, but the noise averages out in the fit, and more masks are seen.
    spread = budget is None and game.n_samples > 1
    fitted = min(share * game.n_samples if spread else share, most, 2**n - 2 * (held_out + near) - 2) // 2 * 2
    least = max(24, n // 2)
    if budget is None:
        fitted = max(fitted, least)
    elif fitted < least or held_out < 8:
        enough = runs * (least + 4) * 5 // 3 + 24 if n > 6 else runs << n
        fewer = ", or skip the churn check with reruns=0" if runs > 1 else ""
        raise ValueError(
            f"A budget of {total + screened:,} masks is too small for {n} players. "
            f"Allow at least {enough + screened:,}{fewer}."
        )
    draws = min(max((share - 1) * game.n_samples // fitted, 1), game.n_samples) if spread else game.n_samples
    return Plan(fitted, draws, held_out, near)


def uniform_masks(n: int, count: int, rng: np.random.Generator, avoid: Masks, paired: bool = False) -> Masks:
    """Distinct random masks that are not in `avoid`; when `paired`, each is followed by its complement."""
    width = 2 if paired else 1
    taken = to_keys(np.concatenate([avoid, ~avoid]) if paired else avoid)
    found = np.zeros((0, n), bool)
    while len(found) * width < count:
        if n <= LARGEST_TABLE:
            drawn = to_masks(rng.permutation(1 << n), n)
        else:
            drawn = rng.integers(2, size=(count, n), dtype=np.bool_)
        found = np.concatenate([found, drawn ^ drawn[:, :1] if paired else drawn])
        keys, first = np.unique(to_keys(found), return_index=True)
        found = found[np.sort(first[~np.isin(keys, taken, assume_unique=False)])]
    found = found[: count // width]
    return np.stack([found, ~found], 1).reshape(-1, n) if paired else found


def near_masks(n: int, count: int, rng: np.random.Generator) -> Masks:
    """A random choice among the masks with one to three players removed."""
    sizes = np.array([comb(n, size) for size in range(1, NEAR + 1)])
    if sizes.sum() <= 4 * count:
        every = [removed for size in range(1, NEAR + 1) for removed in combinations(range(n), size)]
        chosen = [every[place] for place in rng.permutation(len(every))[:count]]
    else:
        chosen = [rng.choice(n, rng.choice(NEAR, p=sizes / sizes.sum()) + 1, replace=False) for _ in range(count)]
    masks = np.ones((len(chosen), n), bool)
    for mask, removed in zip(masks, chosen, strict=True):
        mask[list(removed)] = False
    return masks
