"""Picks the imputer that best predicts removed values in held-out background rows.

Each candidate is fitted to part of the background and judged by the energy score, a proper scoring rule: it is least
for draws from the true conditional distribution, so neither too narrow nor too wide a guess wins.
"""

from dataclasses import dataclass
from typing import final

import numpy as np

from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.imputers.base import RandomImputer, TableMasker
from interplay.adapters.tabular.imputers.gaussian import Copula, Gaussian
from interplay.adapters.tabular.imputers.marginal import Marginal
from interplay.adapters.tabular.imputers.neighbours import Neighbours
from interplay.adapters.tabular.imputers.trees import Trees
from interplay.core.subsets import Floats, Masks

# A smaller background cannot show how columns depend on each other, so its masking is marginal.
_MIN_BACKGROUND_ROWS = 20
# For the comparison, candidates are fitted to at most this many rows. The winner is then fitted to the background.
_MAX_TRAINING_ROWS = 4000
# One row in this many is held out, up to the limit.
_HELD_OUT_ONE_IN = 4
_MAX_HELD_OUT_ROWS = 64
# The comparison removes at most this many players: each alone, and a random half of them in some further masks.
_MAX_TESTED_PLAYERS = 12
_N_RANDOM_MASKS = 2
# How many draws estimate the energy score of one row under one mask.
_N_TEST_DRAWS = 16
# A distance counts up to this many standard deviations, so that one outlier does not decide the comparison.
_MAX_DISTANCE = 5


@final
@dataclass(frozen=True)
class Conditional(RandomImputer):
    """Removed columns are drawn given the kept ones, by the imputer that suits the data. Pass it as `imputer=`.

    It is the one of `Trees`, `Neighbours`, `Copula`, `Gaussian` and `Marginal` with the least error on held-out
    background rows. The result names it, with all errors. Under 20 background rows, it is `Marginal`.

    Args:
        draws: How many draws a score averages.

    Example:
        The second column is the square of the first. They are uncorrelated, so a Gaussian would guess the mean, 1.3.

        >>> import interplay as ip
        >>> import numpy as np
        >>> x = np.linspace(-2, 2, 1000)
        >>> rows = np.column_stack([x, x**2])
        >>> game = ip.tabular(lambda rows: rows[:, 1], [-1.73, 3.0], rows, imputer=ip.Conditional())
        >>> round(game([[True, False]]).item())
        3
    """

    def fit(self, background: Background) -> TableMasker:
        """Make the masker for this background."""
        if len(background.rows) < _MIN_BACKGROUND_ROWS:
            return Marginal(self.draws).fit(background)
        candidates = self._candidates(background)

        rows = background.shuffled(_MAX_TRAINING_ROWS + _MAX_HELD_OUT_ROWS)
        n_held_out = min(_MAX_HELD_OUT_ROWS, len(rows) // _HELD_OUT_ONE_IN)
        held_out = rows[:n_held_out]
        training = background.with_rows(rows[n_held_out:])
        masks = _test_masks(background)
        errors = {
            name: _energy_score(imputer.fit(training), held_out, masks, background)
            for name, imputer in candidates.items()
        }

        ranked = sorted(errors, key=lambda name: errors[name])
        masker = candidates[ranked[0]].fit(background)
        masker.held_out_errors = {name: errors[name] for name in ranked}
        return masker

    def _candidates(self, background: Background) -> dict[str, RandomImputer]:
        """The imputers that can draw every kind of value that the background has. The first wins a tie."""
        candidates: dict[str, RandomImputer] = {
            "trees": Trees(self.draws),
            "neighbours": Neighbours(self.draws),
            "marginal": Marginal(self.draws),
        }
        # The copula and the Gaussian draw only numbers, and never a missing one.
        if background.columns.numeric.all() and np.isfinite(background.sample).all():
            candidates["copula"] = Copula(self.draws)
            if not background.discrete.any():
                candidates["gaussian"] = Gaussian(self.draws)
        return candidates


def _test_masks(background: Background) -> Masks:
    """The columns that each test removes: those of some players alone, then those of random halves of them."""
    rng = np.random.default_rng(0)
    players = rng.permutation(len(background.players))[:_MAX_TESTED_PLAYERS]
    columns_of_players = background.player_of_column == players[:, None]
    halves = rng.random((_N_RANDOM_MASKS, len(players))) < 0.5
    columns_of_halves = halves @ columns_of_players
    return np.vstack([columns_of_players, columns_of_halves])


def _energy_score(masker: TableMasker, held_out: Floats, masks: Masks, background: Background) -> float:
    """The mean over all removed values of E|draw − truth| − E|draw − draw′|/2, for independent draws."""
    tested = np.flatnonzero(masks.any(axis=0))
    numeric = background.columns.numeric[tested]
    scales = background.distance_scales()[tested]

    def distance(a: Floats, b: Floats) -> Floats:
        """Numbers differ in standard deviations. Two categories differ by 1, as do a value and a missing one."""
        distances = np.where(numeric, np.abs(a - b) / scales, a != b)
        one_is_missing = np.isnan(a) != np.isnan(b)
        return np.where(np.isfinite(distances), np.minimum(distances, _MAX_DISTANCE), one_is_missing)

    rng = np.random.default_rng(0)
    removed = masks.repeat(_N_TEST_DRAWS, axis=0)
    total = 0.0
    for row in held_out:
        samples = masker.draw(len(removed), rng)
        filled = np.where(removed, masker.fill(row, removed, samples), row)
        draws = filled[:, tested].reshape(len(masks), _N_TEST_DRAWS, -1)
        other_draws = np.roll(draws, 1, axis=1)
        # A kept value equals the truth in every draw, so it adds nothing.
        total += (distance(draws, row[tested]) - distance(draws, other_draws) / 2).sum()
    return float(total / (len(held_out) * removed.sum()))
