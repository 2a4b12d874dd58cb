"""Masking without chance: by a baseline row, or by the row itself moved toward the mean.

Both cost one row of model input for each mask.
"""

from dataclasses import dataclass
from typing import final

import numpy as np

from interplay._utils.types import ModelInput
from interplay._utils.validation import check_float
from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.imputers.base import TableMasker
from interplay.core.subsets import Floats, Masks


@final
@dataclass(frozen=True, eq=False)
class Baseline:
    """A removed column takes its value in one fixed row. Pass it as `imputer=`.

    Args:
        row: That row. By default it holds each column's mean, or its most common value for a category.

    Example:
        The second column is removed. It takes its mean, or its value in the given row.

        >>> import interplay as ip
        >>> import numpy as np
        >>> rows = np.array([[1.0, 10.0], [3.0, 30.0]])
        >>> def total(x):
        ...     return x.sum(axis=1)
        >>> ip.tabular(total, rows[0], rows, imputer=ip.Baseline())([[True, False]]).tolist()
        [21.0]
        >>> ip.tabular(total, rows[0], rows, imputer=ip.Baseline([0, 0]))([[True, False]]).tolist()
        [1.0]
    """

    row: ModelInput = None

    def fit(self, background: Background) -> TableMasker:
        """Make the masker for this background."""
        if self.row is None:
            return _TowardMasker(background, _typical_row(background), np.inf, "the background's mean")
        encoded = background.columns.encode_rows(self.row, "baseline")
        if len(encoded) != 1:
            raise ValueError(f"A baseline is one row, not {len(encoded)}.")
        return _TowardMasker(background, encoded[0], np.inf, "a fixed baseline row")


@final
@dataclass(frozen=True)
class Shift:
    """A removed value moves toward its column's mean, as in the on-manifold paper. Pass it as `imputer=`.

    It never moves past the mean. A category takes its column's most common value, and a missing number the mean.

    Args:
        by: How far a value moves, in standard deviations of its column.

    Example:
        Both columns have the mean 2 and the standard deviation 2. So 10 moves to 9, and 2.5 stops at the mean.

        >>> import interplay as ip
        >>> import numpy as np
        >>> rows = np.array([[0.0, 0.0], [4.0, 4.0]])
        >>> game = ip.tabular(lambda x: x.sum(axis=1), [10.0, 2.5], rows, imputer=ip.Shift(0.5))
        >>> game([[True, True], [False, True], [True, False]]).tolist()
        [12.5, 11.5, 12.0]
    """

    by: float = 0.5

    def __post_init__(self) -> None:
        check_float("by", self.by, minimum=0)

    def fit(self, background: Background) -> TableMasker:
        """Make the masker for this background."""
        name = f"a shift of {self.by:g} standard deviations toward the mean"
        return _TowardMasker(background, _typical_row(background), self.by, name)


class _TowardMasker(TableMasker):
    """Moves each removed value toward its value in `goal`, by at most `max_stds` standard deviations."""

    n_samples = 1

    def __init__(self, background: Background, goal: Floats, max_stds: float, name: str) -> None:
        self.name = name
        self._goal = goal
        self._integer_valued = background.integer_valued
        # How far each column may move, in its own units. A category has no values in between, so it goes all the way.
        self._reach: Floats | float = np.inf
        if max_stds != np.inf:
            _, stds = background.moments
            self._reach = np.where(_has_no_valid_mean(background), np.inf, max_stds * stds)

    def identity(self) -> object:
        return ("toward", tuple(self._goal.tolist()), tuple(np.ravel(self._reach).tolist()))

    def fill(self, original: Floats, removed: Masks, samples: Floats) -> Floats:
        to_goal = self._goal - original
        stops_short = np.isfinite(original) & (np.abs(to_goal) > self._reach)
        moved = original + np.sign(to_goal) * np.where(stops_short, self._reach, 0)
        moved = np.where(self._integer_valued, moved.round(), moved)
        stand_ins = np.where(stops_short, moved, self._goal)
        return np.broadcast_to(stand_ins, removed.shape)


def _has_no_valid_mean(background: Background) -> Masks:
    """Which columns hold codes: categories that are whole numbers, or that are part of a group, as one-hot ones are."""
    group_sizes = np.bincount(background.player_of_column)
    in_group = group_sizes[background.player_of_column] > 1
    return background.discrete & (background.integer_valued | in_group)


def _typical_row(background: Background) -> Floats:
    """Each column's mean, rounded for integers, or its most common value where a mean would not be valid."""
    means, _ = background.moments
    takes_mode = _has_no_valid_mean(background)
    row = np.where(background.integer_valued, means.round(), means)
    # A player's columns take their most common combination, so that a one-hot code stays valid.
    for player in np.unique(background.player_of_column[takes_mode]):
        columns = takes_mode & (background.player_of_column == player)
        combinations, counts = np.unique(background.sample[:, columns], axis=0, return_counts=True)
        row[columns] = combinations[counts.argmax()]
    return row
