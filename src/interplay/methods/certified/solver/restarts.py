"""The outer loop: run the splitting in ever longer rounds until the upper and lower bounds meet.

Each round restarts the Halpern iteration from the latest primal-dual pair, with a step size adapted to how far that
pair moved in the round before. For restarts and step updates of this kind, see

- Chen, Sun, Yuan, Zhang and Zhao (2024), "HPR-LP: An implementation of an HPR method for solving linear programming",
  arXiv:2408.12179.
- Lu and Yang (2024), "Restarted Halpern PDHG for Linear Programming", arXiv:2407.16144.

Here a round's length follows a fixed schedule, and the bounds also have a say in the step.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from interplay.core.subsets import Floats
from interplay.methods.certified.solver.problem import Problem
from interplay.methods.certified.solver.splitting import Splitting

# These constants assume tables of unit standard deviation. They decide how soon the bounds meet, not whether they are
# valid. Where a comment gives no origin, the value is a heuristic with no recorded derivation.

# The step size of the first round.
_INITIAL_STEP = 0.2
# The slack weight of the first round. In a prototype 1.5 did well, and 10 took four times the iterations.
_INITIAL_SLACK_WEIGHT = 2**0.5

# A round lasts this share of all the iterations before it, and at least this many.
_ROUND_GROWTH = 0.3
_MIN_ROUND_LENGTH = 30

# Computing the bounds is costly, so two checks are at least this many iterations apart, and this share of those done.
_MIN_CHECK_INTERVAL = 15
_MIN_CHECK_SHARE = 1 / 16
# Compiled code cannot be interrupted, so it returns after updating this many values to let Ctrl-C through.
_MAX_VALUES_PER_CALL = 1 << 27

# Factors on the target steps of the effects and of the slacks, tuned on real games of 10 to 12 players.
_STEP_BIAS = np.array([1.4, 0.45])
# A target step is kept within this factor of the current step.
_MAX_STEP_RATIO = 30
# The range of log2(step of the effects / step of the slacks), which is twice log2 of the slack weight.
_LOG_STEP_RATIO_RANGE = (-13, 7)
# A bound counts as lagging by at least the requested gap over this, so that the ratio of two lags stays finite.
_LAG_FLOOR_DIVISOR = 10

# Single precision is twice as fast, and is used for requested gaps of at least this.
_FLOAT32_MIN_GAP = 5e-5
# It is given up below this step, which very sparse games reach, because rounding would swamp the subgradient.
_FLOAT32_MIN_STEP = 1e-3
# It is also given up when this many rounds leave the gap above this share of what it was.
_STALL_ROUNDS = 7
_STALL_SHARE = 0.8

# An objective below this counts as zero.
_ZERO_OBJECTIVE = 1e-10


@dataclass(frozen=True)
class Solution:
    """Feasible effects and their certificate: the optimum lies between `lower_bound` and `objective`."""

    effects: Floats  # (AND and OR, tables, 2**n)
    objective: float
    lower_bound: float
    iterations: int
    converged: bool


class _Bounds:
    """The best bounds on the optimum so far, the effects that attain the upper one, and the latest feasible point."""

    def __init__(self, problem: Problem, point: np.ndarray) -> None:
        self._problem = problem
        self.feasible = problem.make_feasible(point)
        self.best_effects = self.feasible[:2].copy()
        self.upper = problem.objective(self.best_effects)
        self.lower = 0.0

    @property
    def relative_gap(self) -> float:
        return 1 - self.lower / self.upper

    def update(self, point: np.ndarray, subgradient: np.ndarray) -> None:
        del self.feasible  # Freeing it before the next one is made lowers the peak memory.
        self.lower = max(self.lower, self._problem.lower_bound(subgradient))
        self.feasible = self._problem.make_feasible(point)
        objective = self._problem.objective(self.feasible[:2])
        if objective < self.upper:
            self.best_effects[:] = self.feasible[:2]
            self.upper = objective


def solve_with_restarts(problem: Problem, gap: float, limit: int, report: Callable[[float], None]) -> Solution:
    """Solve a problem in standard form. The arguments are those of `solve`."""
    splitting = Splitting(problem, np.float32 if gap >= _FLOAT32_MIN_GAP else np.float64)
    point = np.broadcast_to(0.0, problem.point_shape)
    subgradient = point
    bounds = _Bounds(problem, point)
    step = _INITIAL_STEP
    slack_weight = _INITIAL_SLACK_WEIGHT
    iterations = 0
    round_gaps: list[float] = []

    while True:
        splitting.restart(point, subgradient, bounds.feasible, step, slack_weight)
        round_length = max(_MIN_ROUND_LENGTH, int(_ROUND_GROWTH * iterations))
        round_end = min(iterations + round_length, limit)

        while iterations < round_end:
            interval = _check_interval(iterations, bounds, gap)
            count = min(interval, round_end - iterations, _MAX_VALUES_PER_CALL // point.size + 1)
            splitting.advance(count)
            iterations += count

            point, subgradient, estimate = splitting.primal_dual()
            bounds.update(point, subgradient)
            if bounds.upper < _ZERO_OBJECTIVE:  # The noise term covers everything, and no relative gap exists.
                return Solution(0 * bounds.best_effects, 0.0, 0.0, iterations, converged=True)
            converged = bounds.upper - bounds.lower <= gap * bounds.upper
            if converged or iterations == limit:
                return Solution(bounds.best_effects, bounds.upper, bounds.lower, iterations, converged)
            report(bounds.relative_gap)

        primal_distance, dual_distance = splitting.distances_from_anchor()
        lag_ratio = _lag_ratio(bounds, estimate, gap)
        step, slack_weight = _adapt_steps(step, slack_weight, primal_distance, dual_distance, lag_ratio)

        round_gaps.append(bounds.relative_gap)
        if splitting.dtype == np.float32 and (_has_stalled(round_gaps) or step < _FLOAT32_MIN_STEP):
            del splitting  # Free its buffers before larger ones are made.
            splitting = Splitting(problem, np.float64)


def _check_interval(iterations: int, bounds: _Bounds, gap: float) -> int:
    """How many more iterations to run before the bounds are worth computing again."""
    if iterations == 0:
        return _MIN_ROUND_LENGTH
    # The gap falls no faster than 1/iterations², so it cannot reach `gap` sooner than this.
    needed = iterations * ((bounds.relative_gap / gap) ** 0.5 - 1)
    return max(int(needed), int(_MIN_CHECK_SHARE * iterations), _MIN_CHECK_INTERVAL)


def _lag_ratio(bounds: _Bounds, estimate: float, gap: float) -> float:
    """How far the lower bound is from an `estimate` of the optimum, divided by how far the upper bound is."""
    floor = gap * bounds.upper / _LAG_FLOOR_DIVISOR
    lower_lag = max(estimate - bounds.lower, 0) + floor
    upper_lag = max(bounds.upper - estimate, 0) + floor
    return lower_lag / upper_lag


def _adapt_steps(
    step: float, slack_weight: float, primal_distance: Floats, dual_distance: Floats, lag_ratio: float
) -> tuple[float, float]:
    """The step and the slack weight of the next round.

    The effects and the slacks each have a step, and each array here has one entry for either. The target is the step
    at which the point and the subgradient move equally far. A short step favours the upper bound and a long one the
    lower bound, so the target is multiplied by `lag_ratio` to help the one that lags.
    """
    steps = np.array([step, step / slack_weight**2])
    target_ratio = np.divide(
        _STEP_BIAS * lag_ratio * primal_distance, dual_distance * steps, out=np.ones(2), where=dual_distance > 0
    )
    # Go half of the way to the target, on a log scale.
    steps *= np.sqrt(target_ratio.clip(1 / _MAX_STEP_RATIO, _MAX_STEP_RATIO))
    effect_step, slack_step = steps

    # The weight is sqrt(effect_step / slack_step), rounded to a power of 2**(1/4). Rounded weights recur, so the
    # reflection matrices that depend on them come from a cache.
    log_ratio = np.log2(effect_step / slack_step).clip(*_LOG_STEP_RATIO_RANGE)
    return float(effect_step), 2 ** (round(2 * log_ratio) / 4)


def _has_stalled(round_gaps: list[float]) -> bool:
    if len(round_gaps) <= _STALL_ROUNDS:
        return False
    return round_gaps[-1] > _STALL_SHARE * round_gaps[-1 - _STALL_ROUNDS]
