"""The outer loop: run the splitting in ever longer rounds until the upper and lower bounds meet.

Each round restarts the Halpern iteration from the latest primal-dual pair, with a step size adapted to how far that
pair moved in the round before. For restarts and step updates of this kind, see

- Chen, Sun, Yuan, Zhang and Zhao (2024), "HPR-LP: An implementation of an HPR method for solving linear programming",
  arXiv:2408.12179.
- Lu and Yang (2024), "Restarted Halpern PDHG for Linear Programming", arXiv:2407.16144.

Bounds are costly, so they are computed only once a cheap estimate says that they may meet.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from interplay.core.subsets import Floats
from interplay.methods.certified.solver.polishing import Bounds
from interplay.methods.certified.solver.problem import Problem
from interplay.methods.certified.solver.splitting import Pair, Splitting

# These constants assume tables of unit standard deviation. They decide how soon the bounds meet, not whether they are
# valid. `python -m benchmarks.constants solver` derives them.

# The steps of the effects and of the slacks in the first round.
_INITIAL_STEP = 0.2
_INITIAL_SLACK_STEP = 0.1
# After a round, a step goes this share of the way to its target on a log scale. The target is kept within a factor.
_STEP_ADAPTATION = 0.75
_MAX_STEP_RATIO = 30
# The slack weight stays within this factor of 1.
_MAX_SLACK_WEIGHT = 64

# The first round has this many iterations. A full round is longer than the one before by a factor, unless that one
# divided the estimated gap by `_GOOD_ROUND_FACTOR`.
_FIRST_ROUND_LENGTH = 20
_ROUND_GROWTH = 1.65
_GOOD_ROUND_FACTOR = 5
# A round ends where polishing is expected to be due, but lasts at least this share of a full one.
_MIN_ROUND_SHARE = 0.35
# How soon the iterates of a round leave its anchor. See `splitting`.
_RELEASE = 2.5

# Polishing one side lasts this share of all rounds so far.
_POLISH_SHARE = 0.15
# The first polishing comes when the estimated gap is this many times the requested one.
_FIRST_POLISH_GAP = 1.0
# If the bounds do not meet, the next comes when the estimate has fallen to this share.
_RETRY_SHARE = 0.8

# Single precision is twice as fast, and is used for requested gaps of at least this.
_FLOAT32_MIN_GAP = 5e-5
# It is given up below this step, which very sparse games reach, because rounding would swamp the subgradient.
_FLOAT32_MIN_STEP = 1e-4
# It is also given up when one polishing, or this many rounds, leave the gap above this share of what it was.
_STALL_ROUNDS = 3
_STALL_SHARE = 0.8


@dataclass(frozen=True)
class Solution:
    """Feasible effects and their certificate: the optimum lies between `lower_bound` and `objective`."""

    effects: Floats  # (AND and OR, tables, 2**n)
    objective: float
    lower_bound: float
    iterations: int
    converged: bool


def solve_with_restarts(problem: Problem, gap: float, limit: int, report: Callable[[float], None]) -> Solution:
    """Solve a problem in standard form, whose optimum is not 0. The arguments are those of `solve`."""
    splitting = Splitting(problem, np.float32 if gap >= _FLOAT32_MIN_GAP else np.float64)
    bounds = Bounds(problem, gap)
    zeros = np.broadcast_to(splitting.dtype(0), problem.point_shape)
    pair = Pair(zeros, zeros)
    step = _INITIAL_STEP
    slack_weight = _slack_weight(_INITIAL_STEP, _INITIAL_SLACK_STEP)
    polish_at = _FIRST_POLISH_GAP * gap
    estimated_gaps: list[float] = []
    round_length = full_length = _FIRST_ROUND_LENGTH
    in_rounds = 0  # The iterations so far, without those of polishing.
    iterations = 0

    while True:
        # The last iterations before the limit are kept for polishing.
        n_left = limit - iterations
        polish_length = min(int(_POLISH_SHARE * (in_rounds + round_length)), n_left // 3)
        is_last = round_length + 2 * polish_length >= n_left
        if is_last:
            round_length = n_left - 2 * polish_length

        anchor = pair
        splitting.set_slack_weight(slack_weight, anchor.point[:2])
        pair, prox_objective = splitting.run(anchor, round_length, step, _RELEASE)
        in_rounds += round_length
        iterations += round_length
        next_step, slack_weight = _adapt_steps(step, slack_weight, anchor, pair)
        del anchor  # Freeing it before polishing lowers the peak memory.

        estimated_gap = _estimated_gap(problem, pair, prox_objective)
        estimated_gaps.append(estimated_gap)
        has_stalled = _has_stalled(estimated_gaps)
        if estimated_gap <= polish_at or has_stalled or is_last:
            gap_before = bounds.relative_gap
            iterations += bounds.tighten(splitting, pair, step, polish_length)
            if bounds.have_met or is_last:
                return Solution(bounds.effects, bounds.upper, bounds.lower, iterations, bounds.have_met)
            has_stalled |= bounds.relative_gap > _STALL_SHARE * gap_before
            polish_at = _RETRY_SHARE * estimated_gap

        shortfall = estimated_gap / polish_at if polish_at else np.inf
        report(gap * shortfall)
        if not _was_good_round(estimated_gaps):
            full_length = int(_ROUND_GROWTH * full_length)
        # The gap falls about with the square of the iterations.
        n_needed = in_rounds * (shortfall**0.5 - 1)
        round_length = int(min(max(n_needed, _MIN_ROUND_SHARE * full_length), full_length))
        step = next_step

        if splitting.dtype == np.float32 and (has_stalled or step < _FLOAT32_MIN_STEP):
            del splitting  # Free its buffers before larger ones are made.
            splitting = Splitting(problem, np.float64)


def _estimated_gap(problem: Problem, pair: Pair, prox_objective: float) -> float:
    """About the relative gap that polishing would reach, from three values that are all equal at the optimum."""
    primal = problem.objective(pair.point[:2])
    dual = float(np.vdot(pair.point[:2], pair.subgradient[:2]))
    return (abs(primal - prox_objective) + abs(dual - prox_objective)) / primal if primal else 1.0


def _adapt_steps(step: float, slack_weight: float, before: Pair, after: Pair) -> tuple[float, float]:
    """The step and the slack weight of the next round.

    The effects and the slacks each have a step, and each array here has one entry for either. The target is the step
    at which the point and the subgradient move equally far.
    """
    steps = np.array([step, step / slack_weight**2])
    primal_distance = _effect_and_slack_norms(after.point - before.point)
    dual_distance = _effect_and_slack_norms(after.subgradient - before.subgradient)
    target_ratio = np.divide(primal_distance, dual_distance * steps, out=np.ones(2), where=dual_distance > 0)
    steps *= target_ratio.clip(1 / _MAX_STEP_RATIO, _MAX_STEP_RATIO) ** _STEP_ADAPTATION
    effect_step, slack_step = steps.tolist()
    return effect_step, _slack_weight(effect_step, slack_step)


def _effect_and_slack_norms(point: np.ndarray) -> Floats:
    return np.array([np.linalg.norm(point[:2]), np.linalg.norm(point[2:])], float)


def _slack_weight(effect_step: float, slack_step: float) -> float:
    """sqrt(effect_step / slack_step), rounded to a power of 2**(1/4).

    Rounded weights recur, so the reflection matrices that depend on them come from a cache.
    """
    weight = min(max((effect_step / slack_step) ** 0.5, 1 / _MAX_SLACK_WEIGHT), _MAX_SLACK_WEIGHT)
    return 2 ** (round(4 * np.log2(weight)) / 4)


def _was_good_round(round_gaps: list[float]) -> bool:
    return len(round_gaps) > 1 and _GOOD_ROUND_FACTOR * round_gaps[-1] < round_gaps[-2]


def _has_stalled(round_gaps: list[float]) -> bool:
    if len(round_gaps) <= _STALL_ROUNDS:
        return False
    return round_gaps[-1] > _STALL_SHARE * round_gaps[-1 - _STALL_ROUNDS]
