"""Reflection through the linear constraints that tie effects to scores.

The variables of each table are four parts: AND effects a, OR effects o, and their slacks p = γ − ε/2 and
q = −γ − ε/2. With a bar for the mean over tables and a prime for the deviation from it,

    Z_and ā + Z_or ō − p̄ − q̄ = v̄        Z_and a′ − p′ = v′/2        Z_or o′ − q′ = v′/2

One table without slack has the parts a and o alone. Arrays hold one row for each part and table, parts first.
"""

from functools import cache, lru_cache
from math import comb, sqrt
from typing import Any

import numpy as np

from interplay._utils.numba import aligned_zeros, kernel
from interplay.core.subsets import Floats, Integers
from interplay.methods.certified.solver import schur
from interplay.methods.certified.solver.simd import WIDTH, load, splat, store


@cache
def _blocks(n: int) -> Floats:
    """The blocks of Z_and, Z_or, −1 and −1 in the Schur basis, indexed [size, part, row, column] and zero-padded."""
    sizes = schur.plan(n).blocks[:, 0].tolist()
    blocks = np.zeros((len(sizes), 4, n + 1, n + 1))
    for block, d in zip(blocks, sizes, strict=True):
        # Subset sums are the exponential of "add one player", whose block is known in closed form.
        sums = np.array(
            [[sqrt(comb(i, j) * comb(d - 1 - j, d - 1 - i)) if j <= i else 0 for j in range(d)] for i in range(d)]
        )
        complement = (-1) ** ((n + 1 - d) // 2)
        block[:, :d, :d] = sums, -complement * sums[::-1], -np.eye(d), -np.eye(d)
    whole = blocks[-1]  # the one block that holds constants, and the empty set in its row 0
    whole[1] += np.outer(whole[0, :, 0], whole[0, :, 0])
    whole[:, 0] = whole[:, :, 0] = 0
    return blocks


def _projectors(rows: Floats) -> Floats:
    """Projectors on the row spaces of a stack of matrices, whose non-zero rows are independent."""
    padding = np.eye(rows.shape[-2]) * ~rows.any(-1, keepdims=True)
    basis = np.linalg.qr(np.concatenate([rows, padding], -1).swapaxes(-1, -2)).Q[..., : rows.shape[-1], :]
    return basis @ basis.swapaxes(-1, -2)


@lru_cache(maxsize=128)
def _reflections(n: int, parts: int, weight: float, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    """Table k becomes own·x_k + shared·x̄: `own` reflects deviations, and `shared` makes up the mean's reflection."""
    scaled = (_blocks(n) / np.array([1, 1, weight, weight])[:, None, None])[:, :parts]
    mean = _projectors(np.concatenate(list(scaled.swapaxes(0, 1)), -1))
    shared = (np.eye(parts * (n + 1)) - 2 * mean).reshape(-1, parts, n + 1, parts, n + 1)
    if parts == 2:
        return shared.astype(dtype), np.zeros((0,) * 6, dtype)
    own = np.eye(2 * (n + 1)) - 2 * _projectors(np.concatenate([scaled[:, :2], scaled[:, 2:]], -1))
    own = own.reshape(-1, 2, 2, n + 1, 2, n + 1)
    for kind in range(2):
        shared[:, kind::2, :, kind::2] -= own[:, kind]
    return shared.astype(dtype), own.astype(dtype)


class Mirror:
    """The reflection through the null space of the constraints, for slacks that are stored times a weight."""

    def __init__(self, n: int, parts: int, tables: int, dtype: Any) -> None:
        self._problem, self._dtype, plan = (n, parts), dtype, schur.plan(n)
        together = (0,) * (2 if n <= 10 else 1)  # as many tables as stay in the fastest cache
        transformed, scratch = (aligned_zeros((rows, plan.room), dtype) for rows in (parts * tables, 2 * len(together)))
        self._fixed = transformed, scratch, (plan.steps, plan.moves, plan.weights.astype(dtype)), together, plan.blocks

    def weigh_slacks(self, weight: float) -> None:
        self.operands = (
            *self._fixed,
            *_reflections(*self._problem, weight if self._problem[1] == 4 else 1.0, self._dtype),
        )


@kernel
def _reflect_blocks(x: np.ndarray, work: np.ndarray, blocks: Integers, shared: np.ndarray, own: np.ndarray) -> None:
    parts, room = shared.shape[1], x.shape[1]
    tables = len(x) // parts
    zero, share = splat(x, 0), splat(x, 1 / tables)
    for b in range(len(blocks)):
        d, stride = blocks[b, 0], blocks[b, 3]
        common = parts * d * WIDTH
        for at in range(blocks[b, 2], blocks[b, 2] + blocks[b, 1], WIDTH):
            for part in range(parts):
                for m in range(d):
                    total = zero
                    for lane in range(part * tables, (part + 1) * tables):
                        total += load(x, lane * room + at + m * stride)
                    store(work, (part * d + m) * WIDTH, total * share)
            for kind in range(2):
                for m in range(d):
                    effect = slack = zero
                    for part in range(parts):
                        for j in range(d):
                            mean = load(work, (part * d + j) * WIDTH)
                            effect += splat(x, shared[b, kind, m, part, j]) * mean
                            slack += splat(x, shared[b, kind + parts - 2, m, part, j]) * mean
                    if parts == 2:
                        store(x, kind * room + at + m * stride, effect)
                    else:
                        store(work, common + (kind * d + m) * WIDTH, effect)
                        store(work, common + ((kind + 2) * d + m) * WIDTH, slack)
            for lane in range(2 * tables if parts == 4 else 0):
                kind, effects, slacks = int(lane >= tables), lane * room + at, (lane + 2 * tables) * room + at
                for j in range(d):
                    store(work, 2 * j * WIDTH, load(x, effects + j * stride))
                    store(work, (2 * j + 1) * WIDTH, load(x, slacks + j * stride))
                for m in range(d):
                    effect = load(work, common + (kind * d + m) * WIDTH)
                    slack = load(work, common + ((kind + 2) * d + m) * WIDTH)
                    for j in range(d):
                        a, p = load(work, 2 * j * WIDTH), load(work, (2 * j + 1) * WIDTH)
                        effect += splat(x, own[b, kind, 0, m, 0, j]) * a + splat(x, own[b, kind, 0, m, 1, j]) * p
                        slack += splat(x, own[b, kind, 1, m, 0, j]) * a + splat(x, own[b, kind, 1, m, 1, j]) * p
                    store(x, effects + m * stride, effect)
                    store(x, slacks + m * stride, slack)


@kernel
def reflect(x: np.ndarray, operands: Any) -> None:
    """Reflect `x` in place through the `Mirror` that has these operands."""
    transformed, scratch, plan, together, blocks, shared, own = operands
    for turn in range(2):
        if turn:
            _reflect_blocks(transformed, scratch, blocks, shared, own)
        schur.transform(x, transformed, scratch, plan, together, turn == 1)
