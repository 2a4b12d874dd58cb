"""The solver behind `Sparsest` and `OnManifold`: the sparsest AND/OR effects of some tables, with a certificate.

It takes arrays and returns arrays, and knows nothing of games or models. The modules, in reading order:

- `problem`: the linear program, and the upper and lower bounds that certify a solution.
- `reference`: one iteration in plain NumPy. It is the specification of the compiled code.
- `restarts`: the outer loop, which adapts the step size and decides when to stop.
- `polishing`: the short runs that make the bounds tight.
- `splitting`: the compiled iteration. Its two halves are `proximal` and `constraints`.
- `schur` and `kronecker`: the changes of basis that make the projection on the constraints cheap.
- `simd`: the vector type that the kernels are written in.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from interplay.core.subsets import Floats, Integers, codes_within, influences
from interplay.methods.certified.solver.problem import Problem
from interplay.methods.certified.solver.restarts import Solution, solve_with_restarts
from interplay.methods.certified.solver.schur import MIN_PLAYERS

__all__ = ["Problem", "Solution", "solve"]

# A score that exceeds the noise bound by this share of it does so by rounding.
_ROUNDING_SHARE = 1e-10


def solve(problem: Problem, gap: float, limit: int, report: Callable[[float], None] = lambda _: None) -> Solution:
    """Find effects whose objective is within the relative `gap` of the optimum, or the best after `limit` iterations.

    `report` is called with the estimated relative gap after each round but the last.

    The iteration runs on a standard form of the problem: the tables have unit standard deviation, the players are in
    order of influence, and those without influence are dropped, which leaves the optimum as it is. So scaling the
    scores or reordering the players changes the answer only in the same way.
    """
    codes = _influential_subsets(problem.tables)
    # The optimum is 0, and no relative gap exists, if the tables are constant or the noise term covers them.
    if len(codes) == 1 or np.abs(problem.tables).max() <= problem.noise_bound * (1 + _ROUNDING_SHARE):
        no_effects = np.zeros((2, *problem.tables.shape))
        return Solution(no_effects, objective=0.0, lower_bound=0.0, iterations=0, converged=True)

    standard, scale = _standard_form(problem, codes)
    solution = solve_with_restarts(standard, gap, limit, report)
    effects = _original_effects(problem, solution.effects, codes, scale)
    objective = problem.objective(effects)
    lower_bound = min(solution.lower_bound * scale, objective)
    return replace(solution, effects=effects, objective=objective, lower_bound=lower_bound)


def _influential_subsets(tables: Floats) -> Integers:
    """The table indices of all subsets of the players that have influence, with the strongest player as bit 0."""
    influence = influences(tables).sum(axis=0)
    strongest_first = np.argsort(-influence, kind="stable")
    return codes_within(strongest_first[: np.count_nonzero(influence)])


def _standard_form(problem: Problem, codes: Integers) -> tuple[Problem, float]:
    """The problem on the subsets `codes` at unit standard deviation, and the scale that it was divided by."""
    # The kernels need MIN_PLAYERS players. Repeating a table adds dummy players, which never change the score.
    n_repeats = max(1, (1 << MIN_PLAYERS) // len(codes))
    tables = np.tile(problem.tables[:, codes], n_repeats)
    # Dividing by the peak first keeps the squares in the variance from overflowing or underflowing.
    peak = np.abs(tables).max()
    scale = float((tables / peak).std() * peak)
    tables /= scale
    split_bound = problem.split_bound / scale
    noise_bound = problem.noise_bound / scale
    return Problem(tables, problem.top, problem.rest, split_bound, noise_bound), scale


def _original_effects(problem: Problem, standard_effects: Floats, codes: Integers, scale: float) -> Floats:
    """Map the effects of the standard form back to the players and the scale of `problem`."""
    # Each has the axes (tables, subsets of the dummy players, subsets of the real players).
    and_effects, or_effects = standard_effects.reshape(2, len(problem.tables), -1, len(codes))
    effects = np.zeros((2, *problem.tables.shape))
    # With the dummy players removed, an AND term that has one is off, and an OR term acts through its other members.
    effects[0][:, codes] = and_effects[:, 0] * scale
    effects[1][:, codes] = or_effects.sum(axis=1) * scale
    effects[..., 0] = 0
    return effects
