"""The certificate: bounds on the optimum, from a primal-dual pair that is polished first.

A pair is nearly optimal long before it is nearly feasible, and `Problem`'s repairs magnify what is infeasible, the more
so the more players there are. So each side first gets a short run of its own. With a very short step the iteration
hardly feels the objective, and moves the point into its bounds. With a very long one it moves the subgradient into the
dual norm's unit ball. Polishing decides only how tight the bounds are: they hold for any pair.
"""

import numpy as np

from interplay.methods.certified.solver.problem import Problem
from interplay.methods.certified.solver.splitting import Pair, Splitting

# `python -m benchmarks.constants solver` derives these three.

# Polishing divides the step by this for the point, and multiplies it by this for the subgradient.
_POLISH_STEP_FACTOR = 500
# The subgradient's step is at least this. With many players the rounds' step falls far below the largest effects,
# and polishing needs one above them.
_MIN_SUBGRADIENT_STEP = 3.0
# Polishing tightens the slacks' bounds, so that what it leaves undone still lies within the true ones. That may raise
# the objective by this share of the requested gap.
_MARGIN_COST = 0.1

# Where the slacks cost next to nothing, the margin is this share of their bounds.
_MAX_MARGIN = 0.1


class Bounds:
    """The best bounds on the optimum so far, and the effects that attain the upper one."""

    def __init__(self, problem: Problem, gap: float) -> None:
        self._problem = problem
        self._gap = gap
        self.effects = np.empty(0)
        self.upper = np.inf
        self.lower = 0.0

    @property
    def relative_gap(self) -> float:
        return 1 - self.lower / self.upper

    @property
    def have_met(self) -> bool:
        return self.relative_gap <= self._gap

    def tighten(self, splitting: Splitting, pair: Pair, step: float, length: int) -> int:
        """Polish each side of a pair for `length` iterations, and keep the better bounds. Return the iterations run."""
        margin = self._margin(pair)

        def polished(polish_step: float) -> Pair:
            return splitting.run(pair, length, polish_step, release=1, margin=margin)[0] if length else pair

        self._offer(self._problem.make_feasible(polished(step / _POLISH_STEP_FACTOR).point[:2]))
        if self.have_met:
            return length
        long_step = max(step * _POLISH_STEP_FACTOR, _MIN_SUBGRADIENT_STEP)
        self.lower = max(self.lower, self._problem.lower_bound(polished(long_step).subgradient))
        return 2 * length

    def _offer(self, feasible_effects: np.ndarray) -> None:
        objective = self._problem.objective(feasible_effects)
        if objective < self.upper:
            self.effects = feasible_effects
            self.upper = objective

    def _margin(self, pair: Pair) -> float:
        """The share by which the slacks' bounds can be tightened at the `_MARGIN_COST`."""
        # To first order, tightening them by a share raises the optimum by that share of this.
        worth = float(np.vdot(pair.point[2:], pair.subgradient[2:]))
        allowed = _MARGIN_COST * self._gap * self._problem.objective(pair.point[:2])
        return allowed / worth if allowed < _MAX_MARGIN * worth else _MAX_MARGIN
