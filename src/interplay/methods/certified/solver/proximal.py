"""The proximal step of the objective: a sorted-L1 norm across tables for each effect, and a box for the slacks."""

import numpy as np

from interplay._utils.numba import kernel
from interplay.methods.certified.solver.simd import WIDTH, larger, load, smaller, splat, store


@kernel
def reflect_effects(
    z: np.ndarray, out: np.ndarray, work: np.ndarray, tables: int, step: float, top: int, rest: float
) -> None:
    """out = 2·prox(z) − z for the AND and OR rows, where the `top` largest weigh 1 and the others `rest`.

    The prox takes rest·step from every size, and up to (1 − rest)·step more from what lies above a level. That
    level is the decreasing isotonic fit to the sorted, shrunken sizes at rank `top`: a min-max of their means.
    """
    size, zero = z.shape[1], splat(z, 0)
    full, light, heavy = splat(z, step), splat(z, rest * step), splat(z, (1 - rest) * step)
    for kind in range(2):
        for first in range(kind * tables * size, (kind * tables + 1) * size, WIDTH):
            for k in range(tables):  # insertion sort, largest first
                value = load(z, first + k * size)
                value = larger(value, zero - value)
                for j in range(k):
                    held = load(work, j * WIDTH)
                    store(work, j * WIDTH, larger(held, value))
                    value = smaller(held, value)
                store(work, k * WIDTH, value)
            level, head = load(work, 0), zero
            for i in range(top - 1, -1, -1):
                head += load(work, i * WIDTH) - heavy
                total, highest = head, head * splat(z, 1 / (top - i))
                for j in range(top, tables):
                    total += load(work, j * WIDTH)
                    highest = larger(highest, total * splat(z, 1 / (j - i + 1)))
                level = smaller(level, highest)
            level = larger(level - light, zero)
            for k in range(tables):
                value = load(z, first + k * size)
                cut = smaller(larger(larger(value, zero - value) - level, light), full)
                cut = larger(smaller(value, cut), zero - cut)
                store(out, first + k * size, value - cut - cut)


@kernel
def reflect_slacks(z: np.ndarray, out: np.ndarray, noise_bound: float, split_bound: float) -> None:
    """out = 2·clip(z) − z for the p and q rows, where p + q is the noise and p − q twice the split."""
    part, zero = z.size // 4, splat(z, 0)
    noise, split = splat(z, noise_bound), splat(z, 2 * split_bound)
    for at in range(2 * part, 3 * part, WIDTH):
        p, q = load(z, at), load(z, at + part)
        both, apart = larger(smaller(p + q, noise), zero - noise), larger(smaller(p - q, split), zero - split)
        store(out, at, both + apart - p)
        store(out, at + part, both - apart - q)
