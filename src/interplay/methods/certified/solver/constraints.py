"""The constraints' half of an iteration: the reflection through the linear equations that tie effects to scores.

Eliminating the shared split from the equations in `problem` leaves, with a bar for the mean over tables and a prime
for the deviation from it,

    Z_and ā + Z_or ō − p̄ − q̄ = v̄        Z_and a′ − p′ = v′/2        Z_or o′ − q′ = v′/2

So the mean and the deviations can be reflected separately. Z_and and Z_or commute with every permutation of the
players, so in the basis of `schur` each reflection is one small matrix for each block size, and no 2ⁿ × 2ⁿ matrix is
ever built.

This module reflects through the null space, as if v were 0. `splitting` adds the offset that v contributes.
"""

from functools import cache, lru_cache
from math import comb, sqrt
from typing import NamedTuple

import numpy as np

from interplay._utils.numba import aligned_zeros, kernel
from interplay.core.subsets import Floats, Integers
from interplay.methods.certified.solver import schur
from interplay.methods.certified.solver.simd import WIDTH, broadcast, load, store

# Up to this many players, two rows fit in the fastest processor cache and go through the Schur transform at once.
_MAX_PLAYERS_FOR_ROW_PAIRS = 10


class Reflection(NamedTuple):
    """The operands of `reflect`. In the Schur basis, table k becomes own·x_k + shared·x̄.

    `own` is the reflection of the deviations, and `shared` is the reflection of the mean less `own`.
    """

    plan: schur.Plan
    row_batch: tuple[int, ...]  # see `schur.transform`
    transformed: np.ndarray  # (parts × tables, padded size), for the argument in the Schur basis
    scratch: np.ndarray  # holds nothing between calls, so other kernels may use it
    shared: np.ndarray  # [block size, output part, output row, input part, input row]
    own: np.ndarray  # [block size, AND or OR, output effect or slack, output row, input effect or slack, input row]


class Constraints:
    """The buffers for reflecting points of one shape and precision."""

    def __init__(self, n_players: int, n_parts: int, n_tables: int, dtype: type[np.floating]) -> None:
        plan = schur.make_plan(n_players)
        self._n_players = n_players
        self._n_parts = n_parts
        self._dtype = np.dtype(dtype)
        self._plan = plan._replace(weights=plan.weights.astype(dtype))
        self._row_batch = (0, 0) if n_players <= _MAX_PLAYERS_FOR_ROW_PAIRS else (0,)
        self._transformed = aligned_zeros((n_parts * n_tables, plan.padded_size), dtype)
        self._scratch = aligned_zeros((2 * len(self._row_batch), plan.padded_size), dtype)

    def reflection(self, slack_weight: float) -> Reflection:
        """The reflection for points whose slacks are stored multiplied by `slack_weight`."""
        if self._n_parts == 2:
            slack_weight = 1.0  # Without slacks the weight has no effect, so one cached result serves for all.
        shared, own = _reflection_matrices(self._n_players, self._n_parts, slack_weight, self._dtype)
        return Reflection(self._plan, self._row_batch, self._transformed, self._scratch, shared, own)


def _subset_sum_block(size: int) -> Floats:
    """The block of Z_and. Subset sums are the exponential of "add one player", whose block has a closed form."""
    block = np.zeros((size, size))
    for row in range(size):
        for column in range(row + 1):
            block[row, column] = sqrt(comb(row, column) * comb(size - 1 - column, size - 1 - row))
    return block


@cache
def _constraint_blocks(n_players: int) -> Floats:
    """The coefficients of a, o, p and q in the Schur basis: the blocks of Z_and, Z_or, −I and −I.

    The result is indexed [block size, part, row, column], and padded with zeros to n + 1 rows and columns.
    """
    sizes = schur.make_plan(n_players).blocks[:, 0].tolist()
    blocks = np.zeros((len(sizes), 4, n_players + 1, n_players + 1))
    for block, size in zip(blocks, sizes, strict=True):
        subset_sums = _subset_sum_block(size)
        # Z_or is the matrix of ones less the subset sums of the complement. Taking complements reverses a block's
        # rows, up to a sign.
        complement_sign = (-1) ** ((n_players + 1 - size) // 2)
        block[0, :size, :size] = subset_sums
        block[1, :size, :size] = -complement_sign * subset_sums[::-1]
        block[2:, :size, :size] = -np.eye(size)

    # The largest block holds the constant tables, so the matrix of ones lies wholly within it.
    largest = blocks[-1]
    ones = largest[0, :, 0]
    largest[1] += np.outer(ones, ones)
    # Its row 0 is the empty set, which has no constraint and no effect.
    largest[:, 0] = 0
    largest[:, :, 0] = 0
    return blocks


def _null_space_reflections(matrices: Floats) -> Floats:
    """I − 2P for each of a stack of matrices, where P projects on the row space. Non-zero rows must be independent."""
    n_rows, n_columns = matrices.shape[-2:]
    # QR needs independent rows, so each zero row gets a 1 in an extra column, which is cut off again afterwards.
    is_zero_row = ~matrices.any(axis=-1, keepdims=True)
    extra_columns = np.where(is_zero_row, np.eye(n_rows), 0.0)
    full_rank = np.concatenate([matrices, extra_columns], axis=-1)
    basis = np.linalg.qr(full_rank.swapaxes(-1, -2)).Q[..., :n_columns, :]
    return np.eye(n_columns) - 2 * (basis @ basis.swapaxes(-1, -2))


@lru_cache(maxsize=128)
def _reflection_matrices(
    n_players: int, n_parts: int, slack_weight: float, dtype: np.dtype
) -> tuple[np.ndarray, np.ndarray]:
    """The fields `shared` and `own` of a `Reflection`. Without slacks there is one table, and `own` is empty."""
    n_rows = n_players + 1
    part_weights = np.array([1, 1, slack_weight, slack_weight])
    blocks = (_constraint_blocks(n_players) / part_weights[:, None, None])[:, :n_parts]

    # The mean has one constraint on all parts: [Z_and, Z_or, −I, −I].
    mean_constraint = np.concatenate([blocks[:, part] for part in range(n_parts)], axis=-1)
    shared = _null_space_reflections(mean_constraint).reshape(-1, n_parts, n_rows, n_parts, n_rows)
    if n_parts == 2:
        return shared.astype(dtype), np.zeros((0,) * 6, dtype)

    # A deviation has one constraint for each kind: [Z_and, −I] on (a, p), and [Z_or, −I] on (o, q).
    deviation_constraints = np.concatenate([blocks[:, :2], blocks[:, 2:]], axis=-1)
    own = _null_space_reflections(deviation_constraints).reshape(-1, 2, 2, n_rows, 2, n_rows)
    # `own` is applied to x_k and not to x_k − x̄, so `shared` takes own·x̄ off again.
    for kind in range(2):
        shared[:, kind::2, :, kind::2] -= own[:, kind]
    return shared.astype(dtype), own.astype(dtype)


@kernel
def _reflect_blocks(x: np.ndarray, scratch: np.ndarray, blocks: Integers, shared: np.ndarray, own: np.ndarray) -> None:
    """Replace each table x_k, given in the Schur basis, by own·x_k + shared·x̄. A vector holds WIDTH blocks."""
    n_parts = shared.shape[1]
    n_tables = len(x) // n_parts
    padded_size = x.shape[1]
    zero = broadcast(x, 0)
    mean_weight = broadcast(x, 1 / n_tables)
    for b in range(len(blocks)):
        size = blocks[b, 0]
        stride = blocks[b, 3]
        shared_start = n_parts * size * WIDTH  # where shared·x̄ goes in `scratch`, after x̄
        for start in range(blocks[b, 2], blocks[b, 2] + blocks[b, 1], WIDTH):
            # 1. Average over the tables.
            for part in range(n_parts):
                for row in range(size):
                    total = zero
                    for table in range(part * n_tables, (part + 1) * n_tables):
                        total += load(x, table * padded_size + start + row * stride)
                    store(scratch, (part * size + row) * WIDTH, total * mean_weight)

            # 2. Multiply the mean by `shared`. Without slacks that is the whole result, and `slack` is an unused copy
            # of `effect`, which avoids a branch in the inner loop.
            for kind in range(2):
                slack_part = kind + n_parts - 2
                for row in range(size):
                    effect = zero
                    slack = zero
                    for part in range(n_parts):
                        for column in range(size):
                            mean = load(scratch, (part * size + column) * WIDTH)
                            effect += broadcast(x, shared[b, kind, row, part, column]) * mean
                            slack += broadcast(x, shared[b, slack_part, row, part, column]) * mean
                    if n_parts == 2:
                        store(x, kind * padded_size + start + row * stride, effect)
                    else:
                        store(scratch, shared_start + (kind * size + row) * WIDTH, effect)
                        store(scratch, shared_start + ((kind + 2) * size + row) * WIDTH, slack)
            if n_parts == 2:
                continue

            # 3. Add own·x_k for the AND side (a, p) of every table, then for the OR side (o, q).
            for side in range(2 * n_tables):
                kind = int(side >= n_tables)
                effects_start = side * padded_size + start
                slacks_start = (side + 2 * n_tables) * padded_size + start
                # The result overwrites x, so the inputs are copied to where the mean was.
                for column in range(size):
                    store(scratch, 2 * column * WIDTH, load(x, effects_start + column * stride))
                    store(scratch, (2 * column + 1) * WIDTH, load(x, slacks_start + column * stride))
                for row in range(size):
                    effect = load(scratch, shared_start + (kind * size + row) * WIDTH)
                    slack = load(scratch, shared_start + ((kind + 2) * size + row) * WIDTH)
                    for column in range(size):
                        old_effect = load(scratch, 2 * column * WIDTH)
                        old_slack = load(scratch, (2 * column + 1) * WIDTH)
                        effect += (
                            broadcast(x, own[b, kind, 0, row, 0, column]) * old_effect
                            + broadcast(x, own[b, kind, 0, row, 1, column]) * old_slack
                        )
                        slack += (
                            broadcast(x, own[b, kind, 1, row, 0, column]) * old_effect
                            + broadcast(x, own[b, kind, 1, row, 1, column]) * old_slack
                        )
                    store(x, effects_start + row * stride, effect)
                    store(x, slacks_start + row * stride, slack)


@kernel
def reflect(x: np.ndarray, reflection: Reflection) -> None:
    """Reflect `x` (parts × tables, 2**n) in place: go to the Schur basis, reflect each block, and go back."""
    plan, row_batch, transformed, scratch, shared, own = reflection
    # Numba would compile the transform once for each constant value of `inverse`, so it is a variable.
    for direction in range(2):
        inverse = direction == 1
        if inverse:
            _reflect_blocks(transformed, scratch, plan.blocks, shared, own)
        schur.transform(x, transformed, scratch, plan, row_batch, inverse)
