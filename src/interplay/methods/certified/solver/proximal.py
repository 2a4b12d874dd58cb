"""The objective's half of an iteration: the reflection 2·prox(z) − z through its proximal operator.

The objective is a sorted-L1 norm across tables for each effect, plus box constraints on the slacks. The kernels work in
place on arrays of shape (parts × tables, 2**n), and handle WIDTH sets at a time without branching on their values.

The sorted-L1 norm and its proximal operator are from Bogdan, van den Berg, Sabatti, Su and Candès (2015), "SLOPE –
adaptive variable selection via convex optimization", Annals of Applied Statistics 9(3), 1103–1140.
"""

from typing import NamedTuple

import numpy as np

from interplay._utils.numba import inner_kernel, kernel
from interplay.methods.certified.solver.simd import WIDTH, broadcast, load, maximum, minimum, store

# `OnManifold` has this many tables by default.
_USUAL_TABLES = 4


class ProxSettings(NamedTuple):
    """The arguments of the proximal step. The two bounds are multiplied by the slack weight."""

    n_tables: int
    step: float
    top: int
    rest: float
    noise_bound: float
    split_bound: float


@inner_kernel
def _reflect_effects(z: np.ndarray, scratch: np.ndarray, n_tables: int, step: float, top: int, rest: float) -> None:
    """Reflect the AND and OR rows, where the `top` largest have weight 1 and the others `rest`.

    In general the prox sorts the magnitudes, subtracts step × weights, and fits a decreasing sequence to the result
    (isotonic regression). With only two different weights, one fitted value determines the others: the *level* at rank
    `top`. Each magnitude shrinks towards that level, by at least rest·step and at most step, and never past zero.
    """
    n_subsets = z.shape[1]
    zero = broadcast(z, 0)
    max_shrink = broadcast(z, step)
    min_shrink = broadcast(z, rest * step)
    extra_shrink = broadcast(z, (1 - rest) * step)
    for kind in range(2):  # AND, then OR
        first_table = kind * n_tables * n_subsets
        for start in range(first_table, first_table + n_subsets, WIDTH):
            # 1. Sort the tables' magnitudes into `scratch`, largest first, by insertion.
            for table in range(n_tables):
                value = load(z, start + table * n_subsets)
                magnitude = maximum(value, zero - value)
                for rank in range(table):
                    held = load(scratch, rank * WIDTH)
                    store(scratch, rank * WIDTH, maximum(held, magnitude))
                    magnitude = minimum(held, magnitude)
                store(scratch, table * WIDTH, magnitude)

            # 2. Find the level by the min-max formula of isotonic regression: the minimum over first < top of the
            # maximum over last ≥ top − 1 of the mean of the shrunken magnitudes from rank first to rank last.
            level = load(scratch, 0)
            top_sum = zero
            for first in range(top - 1, -1, -1):
                top_sum += load(scratch, first * WIDTH) - extra_shrink
                total = top_sum
                max_mean = top_sum * broadcast(z, 1 / (top - first))
                for last in range(top, n_tables):
                    total += load(scratch, last * WIDTH)
                    max_mean = maximum(max_mean, total * broadcast(z, 1 / (last - first + 1)))
                level = minimum(level, max_mean)
            level = maximum(level - min_shrink, zero)

            # 3. The prox takes `shrink` off each value, so the reflection takes it off twice.
            for table in range(n_tables):
                value = load(z, start + table * n_subsets)
                magnitude = maximum(value, zero - value)
                threshold = minimum(maximum(magnitude - level, min_shrink), max_shrink)
                shrink = maximum(minimum(value, threshold), zero - threshold)
                store(z, start + table * n_subsets, value - shrink - shrink)


@inner_kernel
def _reflect_slacks(z: np.ndarray, noise_bound: float, split_bound: float) -> None:
    """Reflect the p and q rows, whose prox clips them to the box |p + q| ≤ noise_bound and |p − q| ≤ 2·split_bound."""
    part_size = z.size // 4
    zero = broadcast(z, 0)
    max_sum = broadcast(z, noise_bound)
    max_difference = broadcast(z, 2 * split_bound)
    for i in range(2 * part_size, 3 * part_size, WIDTH):
        p = load(z, i)
        q = load(z, i + part_size)
        clipped_sum = maximum(minimum(p + q, max_sum), zero - max_sum)
        clipped_difference = maximum(minimum(p - q, max_difference), zero - max_difference)
        # Twice the clipped p is sum + difference, and twice the clipped q is sum − difference.
        store(z, i, clipped_sum + clipped_difference - p)
        store(z, i + part_size, clipped_sum - clipped_difference - q)


@kernel
def reflect_through_objective(z: np.ndarray, scratch: np.ndarray, settings: ProxSettings) -> None:
    """Replace z by 2·prox(z) − z. `scratch` has the shape (2 × tables, WIDTH)."""
    n_tables, step, top, rest, noise_bound, split_bound = settings
    # The empty set's effects are free, and its slacks are 0. Its results are set aside while the vectors pass over it.
    for row in range(len(z)):
        part, table = divmod(row, n_tables)
        scratch[n_tables + table, part] = z[row, 0] if part < 2 else -z[row, 0]
    if n_tables == _USUAL_TABLES and top == 1:
        # A kernel that is called with constants is compiled for them, with its short loops unrolled.
        _reflect_effects(z, scratch, _USUAL_TABLES, step, 1, rest)
    else:
        _reflect_effects(z, scratch, n_tables, step, top, rest)
    if len(z) == 4 * n_tables:
        _reflect_slacks(z, noise_bound, split_bound)
    for row in range(len(z)):
        part, table = divmod(row, n_tables)
        z[row, 0] = scratch[n_tables + table, part]
