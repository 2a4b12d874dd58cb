"""The constraints' half of an iteration: the reflection through the linear equations that tie effects to scores.

Eliminating the shared split from the equations in `problem` leaves, with a bar for the mean over tables and a prime
for the deviation from it,

    Z_and ā + Z_or ō − p̄ − q̄ = v̄        Z_and a′ − p′ = v′/2        Z_or o′ − q′ = v′/2

So the mean and the deviations can be reflected separately, and no 2ⁿ × 2ⁿ matrix is ever built. An equation of the
deviations has only one of the two matrices, which `kronecker` makes diagonal. That of the mean has both. They commute
with every permutation of the players, so in the basis of `schur` its reflection is a small matrix for each block size.

This module reflects through the null space, as if v were 0. `splitting` adds the offset that v contributes.
"""

from functools import cache, lru_cache
from math import comb, sqrt
from typing import NamedTuple

import numpy as np

from interplay._utils.numba import aligned_zeros, inner_kernel, kernel
from interplay.core.subsets import Floats, Integers, orders
from interplay.methods.certified.solver import kronecker, schur
from interplay.methods.certified.solver.simd import WIDTH, Vector, broadcast, load, store

# The equation of the mean has only the sum of the slacks, so its parts are ā, ō and, with slacks, (p̄ + q̄)/√2.
_MAX_MEAN_PARTS = 3
_SQRT_HALF = sqrt(0.5)


class Reflection(NamedTuple):
    """The operands of `reflect`."""

    plan: schur.Plan
    vector_orders: Integers  # see `kronecker.reflect_table`
    means: np.ndarray  # (parts of the mean, 2**n)
    slack_difference: np.ndarray  # (2**n,): (p̄ − q̄)/2, which no constraint touches
    transformed: np.ndarray  # (parts of the mean, padded size), for the means in the Schur basis
    scratch: np.ndarray  # for the Schur transform's steps
    mean_matrices: np.ndarray  # [block size, output row, input part and row, output part]
    deviation_matrices: np.ndarray  # see `kronecker.reflection_matrices`


class Constraints:
    """The buffers for reflecting points of one shape and precision."""

    def __init__(self, n_players: int, has_slacks: bool, dtype: type[np.floating]) -> None:
        plan = schur.make_plan(n_players)
        n_mean_parts = _MAX_MEAN_PARTS if has_slacks else 2
        self._n_players = n_players
        self._has_slacks = has_slacks
        self._dtype = np.dtype(dtype)
        self._plan = plan._replace(weights=plan.weights.astype(dtype))
        self._vector_orders = orders(n_players)[::WIDTH].copy()
        self._buffers = (
            aligned_zeros((n_mean_parts, 1 << n_players), dtype),
            aligned_zeros((1 << n_players,), dtype),
            aligned_zeros((n_mean_parts, plan.padded_size), dtype),
            aligned_zeros((2, plan.padded_size), dtype),
        )

    def reflection(self, slack_weight: float) -> Reflection:
        """The reflection for points whose slacks are stored multiplied by `slack_weight`."""
        matrices = _reflection_matrices(self._n_players, slack_weight if self._has_slacks else None, self._dtype)
        return Reflection(self._plan, self._vector_orders, *self._buffers, *matrices)


def _subset_sum_block(size: int) -> Floats:
    """The block of Z_and. Subset sums are the exponential of "add one player", whose block has a closed form."""
    block = np.zeros((size, size))
    for row in range(size):
        for column in range(row + 1):
            block[row, column] = sqrt(comb(row, column) * comb(size - 1 - column, size - 1 - row))
    return block


@cache
def _constraint_blocks(n_players: int) -> list[tuple[Floats, Floats]]:
    """The blocks of Z_and and Z_or in the Schur basis, for each block size."""
    blocks = []
    for size in schur.make_plan(n_players).blocks[:, 0].tolist():
        subset_sums = _subset_sum_block(size)
        # Z_or is minus the subset sums of the complement. Taking complements reverses a block's rows, up to a sign.
        complement_sign = (-1) ** ((n_players + 1 - size) // 2)
        blocks.append((subset_sums, -complement_sign * subset_sums[::-1]))
    return blocks


@lru_cache(maxsize=128)
def _reflection_matrices(n_players: int, slack_weight: float | None, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """The two fields of matrices in a `Reflection`. Without slacks there is no `slack_weight`."""
    blocks = _constraint_blocks(n_players)
    n_rows = n_players + 1
    mean_matrices = np.zeros((len(blocks), n_rows, _MAX_MEAN_PARTS * n_rows, _MAX_MEAN_PARTS), dtype)
    for padded, (and_block, or_block) in zip(mean_matrices, blocks, strict=True):
        size = len(and_block)
        slack_blocks = [] if slack_weight is None else [np.eye(size) / (-_SQRT_HALF * slack_weight)]
        normals = np.linalg.qr(np.hstack([and_block, or_block, *slack_blocks]).T).Q
        width = len(normals)
        reflection = np.eye(width) - 2 * normals @ normals.T
        padded[:size, :width, : width // size] = reflection.reshape(-1, size, width).transpose(1, 2, 0)

    exact_matrices = kronecker.reflection_matrices(n_players, slack_weight or 1.0)
    deviation_matrices = aligned_zeros(exact_matrices.shape, dtype)
    deviation_matrices[:] = exact_matrices
    return mean_matrices, deviation_matrices


@inner_kernel
def _reflect_blocks(x: np.ndarray, scratch: np.ndarray, blocks: Integers, matrices: np.ndarray) -> None:
    """Multiply the parts of the mean, given in the Schur basis, by their matrices. A vector holds WIDTH blocks."""
    n_parts, padded_size = x.shape
    zero = broadcast(x, 0)
    for b in range(len(blocks)):
        size = blocks[b, 0]
        stride = blocks[b, 3]
        for start in range(blocks[b, 2], blocks[b, 2] + blocks[b, 1], WIDTH):
            # The result overwrites x, so the inputs are copied first.
            for part in range(n_parts):
                for row in range(size):
                    store(scratch, (part * size + row) * WIDTH, load(x, part * padded_size + start + row * stride))
            for row in range(size):
                and_effect = or_effect = slack = zero
                for column in range(n_parts * size):
                    value = load(scratch, column * WIDTH)
                    and_effect += broadcast(x, matrices[b, row, column, 0]) * value
                    or_effect += broadcast(x, matrices[b, row, column, 1]) * value
                    slack += broadcast(x, matrices[b, row, column, 2]) * value
                store(x, start + row * stride, and_effect)
                store(x, padded_size + start + row * stride, or_effect)
                if n_parts == _MAX_MEAN_PARTS:
                    store(x, 2 * padded_size + start + row * stride, slack)


@inner_kernel
def _take_mean(x: np.ndarray, start: int, n_tables: int) -> Vector:
    """Subtract from one vector of each table their mean, and return it. The last table's is not kept."""
    n_subsets = x.shape[1]
    total = load(x, start)
    for table in range(1, n_tables):
        total += load(x, start + table * n_subsets)
    mean = total * broadcast(x, 1 / n_tables)
    for table in range(n_tables - 1):
        store(x, start + table * n_subsets, load(x, start + table * n_subsets) - mean)
    return mean


@inner_kernel
def _add_mean(x: np.ndarray, start: int, n_tables: int, mean: Vector) -> None:
    """The inverse of `_take_mean`. The deviations sum to zero, which gives the last table's."""
    n_subsets = x.shape[1]
    last = mean
    for table in range(n_tables - 1):
        deviation = load(x, start + table * n_subsets)
        store(x, start + table * n_subsets, mean + deviation)
        last = last - deviation
    store(x, start + (n_tables - 1) * n_subsets, last)


@kernel
def reflect(x: np.ndarray, reflection: Reflection) -> None:
    """Reflect `x` (parts × tables, 2**n) in place."""
    plan, vector_orders, means, slack_difference, transformed, scratch, mean_matrices, deviation_matrices = reflection
    has_slacks = len(means) == _MAX_MEAN_PARTS
    n_tables = len(x) // (4 if has_slacks else 2)
    n_subsets = x.shape[1]
    part_size = n_tables * n_subsets
    sqrt_half = broadcast(x, _SQRT_HALF)

    # 1. Separate the means from the deviations. Going part by part keeps the rows from crowding the processor's cache.
    for kind in range(2):
        for i in range(0, n_subsets, WIDTH):
            store(means, kind * n_subsets + i, _take_mean(x, kind * part_size + i, n_tables))
    if has_slacks:
        for i in range(0, n_subsets, WIDTH):
            p = _take_mean(x, 2 * part_size + i, n_tables)
            q = _take_mean(x, 3 * part_size + i, n_tables)
            store(means, 2 * n_subsets + i, (p + q) * sqrt_half)
            store(slack_difference, i, (p - q) * broadcast(x, 0.5))

    # 2. Reflect the means. Numba would compile the transform once for each constant value of `inverse`.
    for direction in range(2):
        inverse = direction == 1
        if inverse:
            _reflect_blocks(transformed, scratch, plan.blocks, mean_matrices)
        schur.transform(means, transformed, scratch, plan, inverse)

    # 3. Reflect the deviations.
    for kind in range(2):
        for row in range(kind * n_tables, (kind + 1) * n_tables - 1):
            kronecker.reflect_table(x, row, row + 2 * n_tables, kind, deviation_matrices, vector_orders)

    # 4. Put them together again.
    for kind in range(2):
        for i in range(0, n_subsets, WIDTH):
            _add_mean(x, kind * part_size + i, n_tables, load(means, kind * n_subsets + i))
    if has_slacks:
        for i in range(0, n_subsets, WIDTH):
            half_sum = load(means, 2 * n_subsets + i) * sqrt_half
            _add_mean(x, 2 * part_size + i, n_tables, half_sum + load(slack_difference, i))
            _add_mean(x, 3 * part_size + i, n_tables, half_sum - load(slack_difference, i))
