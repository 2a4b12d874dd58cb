"""A guess at a player's partner, for a run that has totals and no pairs."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from interplay.core.subsets import Floats, Integers
from interplay.results.rows import NEGLIGIBLE_SHARE
from interplay.views.plots.runs.columns import Column

_MAX_OWN_GROUPS = 20
_MIN_GROUP_SIZE = 20
_PARTNER_GROUPS = 4
_SIGNIFICANCE = 0.05  # It is shared among the candidates.


def likeliest(column: Column, totals: Floats, candidates: pd.DataFrame) -> str | None:
    """The column that best explains how the totals differ among inputs with a like value of the player's own.

    Without an interaction, a total is a function of its own value. So the totals are freed of a line within each range
    of those values, and each candidate gets an analysis of variance of the rest. None may pass its F-test.
    """
    n_groups = len(column.levels) or int(np.clip(len(totals) // _MIN_GROUP_SIZE, 1, _MAX_OWN_GROUPS))
    groups, _ = column.groups(n_groups)
    residuals = _without_lines(totals, np.where(column.is_known, column.numbers, 0), groups)
    if residuals.std() <= NEGLIGIBLE_SHARE * totals.std() or not totals.std():
        return None
    squares = residuals @ residuals
    n_own = len(np.unique(groups))
    gains = {}
    for name, values in candidates.items():
        levels, labels = Column.of(values).groups(_PARTNER_GROUPS)
        cells = groups * len(labels) + levels
        n_cells = len(np.unique(cells))
        n_fitted, n_free = n_cells - n_own, len(totals) - n_cells
        if min(n_fitted, n_free) < 1:
            continue
        explained = (_means(residuals, cells) ** 2).sum()
        noise = max(squares - explained, np.finfo(float).eps * squares) / n_free
        if fdtrc(n_fitted, n_free, explained / n_fitted / noise) < _SIGNIFICANCE / candidates.shape[1]:
            gains[str(name)] = explained - n_fitted * noise  # Less what so many cells explain by chance.
    return max(gains, key=gains.__getitem__, default=None)


def _means(values: Floats, groups: Integers) -> Floats:
    """For each value, the mean of its group."""
    return np.bincount(groups, values)[groups] / np.bincount(groups)[groups]


def _without_lines(totals: Floats, numbers: Floats, groups: Integers) -> Floats:
    across = numbers - _means(numbers, groups)
    up = totals - _means(totals, groups)
    variances = _means(across**2, groups)
    return up - across * _means(across * up, groups) / np.where(variances > 0, variances, 1)
