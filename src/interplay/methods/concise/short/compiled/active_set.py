"""Least squares with an L1 penalty or a bound at 0, by the active-set method of Lawson and Hanson (1974)."""

import numpy as np

from interplay._utils.numba import inner_kernel, kernel
from interplay.core.subsets import Floats, Integers

# A variable enters only if its slope is above this share of the largest at the start.
_MIN_SLOPE_SHARE = 1e-10
_MAX_STEPS = 200
_TINY = np.finfo(float).tiny


def nonnegative_minimum(gram: Floats, moments: Floats, n_entering: int) -> Floats:
    """The x ≥ 0 that minimises x·gram·x / 2 − moments·x. Up to `n_entering` variables enter at each step."""
    return _minimum(gram, moments, np.zeros(len(moments)), False, n_entering)


def lasso_minimum(gram: Floats, moments: Floats, l1: Floats, n_entering: int) -> Floats:
    """The x that minimises x·gram·x / 2 − moments·x + l1·|x|, where `gram` is positive definite."""
    return _minimum(gram, moments, l1, True, n_entering)


def _minimum(gram: Floats, moments: Floats, l1: Floats, may_be_negative: bool, n_entering: int) -> Floats:
    n = len(moments)
    solution = np.zeros(n)
    min_slope = _MIN_SLOPE_SHARE * (np.abs(moments) + l1).max(initial=0)
    problem = np.ascontiguousarray(gram), np.ascontiguousarray(moments), l1, may_be_negative
    _solve(*problem, min_slope, n_entering, solution, np.empty(n, np.int64), np.zeros((3, n)), np.empty((n, n)))
    return solution


@kernel
def _solve(
    gram: Floats,
    moments: Floats,
    l1: Floats,
    may_be_negative: bool,
    min_slope: float,
    n_entering: int,
    solution: Floats,
    active: Integers,
    vectors: Floats,
    factor: Floats,
) -> None:
    """The last three are room to work in. A variable's sign is 0 unless it is active."""
    signs = vectors[0]
    slopes = vectors[1]
    target = vectors[2]
    n_active = 0
    n_factored = int(np.int64(0))  # A literal would make Numba compile `_solve_active` twice.
    for _ in range(_MAX_STEPS):
        for variable in range(len(moments)):
            slopes[variable] = moments[variable]
        for place in range(n_active):
            other = active[place]
            value = solution[other]
            for variable in range(len(moments)):
                slopes[variable] -= value * gram[other, variable]

        n_before = n_active
        for _ in range(n_entering):
            entering = -1
            steepest = min_slope
            for variable in range(len(moments)):
                slope = (abs(slopes[variable]) if may_be_negative else slopes[variable]) - l1[variable]
                if slope > steepest and signs[variable] == 0:
                    entering = variable
                    steepest = slope
            if entering < 0:
                break
            signs[entering] = 1.0 if slopes[entering] > 0 else -1.0
            active[n_active] = entering
            n_active += 1
        if n_active == n_before:
            return

        n_unchanged = n_before
        while n_active:
            for place in range(n_active):
                target[place] = moments[active[place]] - signs[active[place]] * l1[active[place]]
            now_active = active[:n_active]
            _solve_active(gram, now_active, n_factored, factor, target)
            n_factored = _step_toward(target, now_active, signs, solution)
            if n_factored == n_active:
                break
            n_unchanged = min(n_unchanged, n_factored)
            n_staying = 0
            for place in range(n_active):
                if signs[active[place]]:
                    active[n_staying] = active[place]
                    n_staying += 1
            n_active = n_staying
        if n_active == n_unchanged == n_before:
            if n_entering == 1:
                return
            n_entering = 1  # One variable alone always makes progress.


@inner_kernel
def _solve_active(gram: Floats, active: Integers, n_factored: int, factor: Floats, values: Floats) -> None:
    """Solve in place, by L·D·Lᵀ. The first rows of the `factor` are known; it holds D on its diagonal and L below."""
    for row in range(n_factored, len(active)):
        pivot = gram[active[row], active[row]]
        for column in range(row):
            entry = gram[active[row], active[column]]
            for inner in range(column):
                entry -= factor[row, inner] * factor[inner, inner] * factor[column, inner]
            factor[row, column] = entry / factor[column, column]
            pivot -= entry * factor[row, column]
        factor[row, row] = pivot
    for row in range(len(active)):
        for column in range(row):
            values[row] -= factor[row, column] * values[column]
    for row in range(len(active)):
        values[row] /= factor[row, row]
    for row in range(len(active) - 1, 0, -1):
        for column in range(row):
            values[column] -= factor[row, column] * values[row]


@inner_kernel
def _step_toward(target: Floats, active: Integers, signs: Floats, solution: Floats) -> int:
    """Go until a variable reaches 0, and let it leave. Returns its place, or the number of active ones if none did."""
    leaving = len(active)
    length = np.inf
    for place in range(len(active)):
        variable = active[place]
        if not signs[variable] * target[place] > 0:
            reach = abs(solution[variable]) / max(abs(solution[variable] - target[place]), _TINY)
            if reach < length:
                leaving = place
                length = reach
    for place in range(len(active)):
        solution[active[place]] += min(length, 1.0) * (target[place] - solution[active[place]])
    if leaving < len(active):
        solution[active[leaving]] = 0
        signs[active[leaving]] = 0
    return leaving
