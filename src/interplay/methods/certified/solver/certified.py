"""Run the splitting in ever longer rounds until the bounds meet."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from interplay.core.subsets import Floats
from interplay.methods.certified.solver.problem import Problem
from interplay.methods.certified.solver.splitting import Splitting

_FIRST_STEP, _FIRST_WEIGHT = 0.2, 2**0.5  # for tables of unit spread
_FIRST_ROUND, _ROUND_SHARE = 30, 0.3  # a round lasts this share of all iterations before it
_STEP_BIAS = np.array([1.4, 0.45])  # of effects and of slacks, tuned on real games of 10 to 12 players
# Single precision is twice as fast. It gives way for tight gaps, after rounds without progress, and for steps so
# short (very sparse games take them) that rounding would swamp the slopes.
_SINGLE_PRECISION_GAP, _STALLED_ROUNDS, _SINGLE_PRECISION_STEP = 5e-5, 7, 1e-3
_ZERO = 1e-10
_VALUES_A_CALL = 1 << 27  # compiled code returns this often, so that Ctrl-C is heard


@dataclass(frozen=True)
class Solution:
    effects: Floats  # (AND and OR, tables, 2**n)
    objective: float
    lower_bound: float
    iterations: int
    converged: bool


def certify(problem: Problem, gap: float, limit: int, report: Callable[[float], None]) -> Solution:
    """Solve a problem whose tables have unit spread. `report` hears each relative gap on the way."""
    splitting = Splitting(problem, np.float32 if gap >= _SINGLE_PRECISION_GAP else np.float64)
    point = slopes = np.broadcast_to(0.0, (problem.parts, *problem.tables.shape))
    feasible = problem.repair(point)
    best, upper, lower = feasible[:2].copy(), problem.objective(feasible[:2]), 0.0
    step, weight, done, gaps = _FIRST_STEP, _FIRST_WEIGHT, 0, [np.inf] * _STALLED_ROUNDS
    while True:
        splitting.restart(point, slopes, feasible, step, weight)
        end = min(done + max(_FIRST_ROUND, int(_ROUND_SHARE * done)), limit)
        while done < end:
            # The gap falls no faster than 1/iterations², so bounds are not worth computing sooner.
            needed = done * (((1 - lower / upper) / gap) ** 0.5 - 1) if done else end
            count = min(max(int(needed), done // 16, 15), end - done, _VALUES_A_CALL // point.size + 1)
            splitting.advance(count)
            done += count
            del feasible
            point, slopes, estimate = splitting.read()
            lower = max(lower, problem.lower_bound(slopes))
            feasible = problem.repair(point)
            if (objective := problem.objective(feasible[:2])) < upper:
                best[:], upper = feasible[:2], objective
            if upper < _ZERO:  # the noise term covers everything, and no relative gap exists
                return Solution(0 * best, 0.0, 0.0, done, True)
            if (converged := upper - lower <= gap * upper) or done == limit:
                return Solution(best, upper, lower, done, converged)
            report(1 - lower / upper)
        # A short step favours the upper bound and a long one the lower: lean toward the one that lags.
        margin = gap * upper / 10
        lean = (max(estimate - lower, 0) + margin) / (max(upper - estimate, 0) + margin)
        step, weight = _balance(*splitting.travel(), step, weight, lean)
        gaps.append(1 - lower / upper)
        stalled = gaps[-1] > 0.8 * gaps[-1 - _STALLED_ROUNDS]
        if splitting.dtype == np.float32 and (stalled or step < _SINGLE_PRECISION_STEP):
            del splitting
            splitting = Splitting(problem, np.float64)


def _balance(moved: Floats, turned: Floats, step: float, weight: float, lean: float) -> tuple[float, float]:
    """Go half the way to the steps at which the point and the slopes move equally far, in effects and in slacks."""
    steps = np.array([step, step / weight**2])
    change = np.divide(_STEP_BIAS * lean * moved, turned * steps, out=np.ones(2), where=turned > 0)
    steps *= np.sqrt(change.clip(1 / 30, 30))
    # Weights on a grid recur, so their reflections are made once.
    return float(steps[0]), 2 ** (round(2 * np.log2(steps[0] / steps[1]).clip(-13, 7)) / 4)
