"""Finding the player that each feature comes from, where a pipeline's steps make the features from the columns."""

from collections.abc import Callable

import numpy as np

from interplay.adapters.tabular.background import Background
from interplay.core.subsets import Floats, Integers

NO_PLAYER = -1
# The rows, besides those with a feature's extremes, on which the steps are traced.
TRACED_ROWS = 32


def trace_features(rows: Floats, background: Background, features_of: Callable[[Floats], Floats]) -> Integers | None:
    """Change one player at a time, by handing its values on to the next row.

    Args:
        rows: Encoded rows.
        background: It knows each player's columns.
        features_of: Gives the features of such rows, dense or sparse, and without NaN.

    Returns:
        The player of each feature, or `NO_PLAYER` for one that none changes. None if several change the same one.
    """
    features = features_of(rows)
    changed = []
    for player in range(len(background.players)):
        swapped = np.where(background.player_of_column == player, np.roll(rows, 1, axis=0), rows)
        changed.append(np.asarray((features_of(swapped) != features).sum(axis=0)) > 0)
    n_owners = np.sum(changed, axis=0)
    return None if n_owners.max() > 1 else np.where(n_owners == 1, np.argmax(changed, axis=0), NO_PLAYER)
