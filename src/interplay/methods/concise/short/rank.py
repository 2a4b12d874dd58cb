"""A lower bound on the interactions that a table has, which saves searching for an exact fit that cannot exist.

Write the table as a matrix, with a row for each mask of half the players and a column for each mask of the others.
Centring the rows and the columns removes a straight sum, and leaves of each AND or OR term at most rank 1. So the
table has at least as many interactions as any part of that matrix has rank.
"""

from functools import lru_cache

import numpy as np

from interplay.core.subsets import Floats, Integers, codes_within, player_count
from interplay.methods.concise.short.selection import EXACT_MISFIT

# Only this many rows and columns are looked at.
_MAX_SIDE = 32
# A fit's error may be this many times larger on those masks than on all.
_ERROR_MARGIN = 100


def min_interactions(table: Floats) -> int:
    """No straight sum with fewer AND and OR terms beside it fits the table exactly."""
    score_range = np.ptp(table)
    if not score_range or len(table) < 4:
        return 0
    shares = (table - table[0]) / score_range
    matrix = shares[_codes(player_count(table))]
    matrix -= matrix.mean(0)
    matrix -= matrix.mean(1, keepdims=True)
    # What the best matrix of each rank leaves, from the highest rank down (Eckart and Young, 1936).
    errors = (np.linalg.svd(matrix, compute_uv=False)[::-1] ** 2).cumsum() / matrix.size
    return int(np.count_nonzero(errors > _ERROR_MARGIN * EXACT_MISFIT * shares.var()))


@lru_cache(maxsize=16)
def _codes(n_players: int) -> Integers:
    """The part of the matrix, as codes. Neighbouring players tend to interact, so they go to different halves."""
    rng = np.random.default_rng(0)
    rows, columns = (rng.permutation(codes_within(np.arange(first, n_players, 2)))[:_MAX_SIDE] for first in (0, 1))
    return rows[:, None] | columns
