"""The certified AND-OR decomposition. Arrays in, arrays out."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from interplay.core.subsets import codes_within, influences
from interplay.methods.certified.solver.certified import Solution, certify
from interplay.methods.certified.solver.problem import Problem
from interplay.methods.certified.solver.schur import MIN_PLAYERS

__all__ = ["Problem", "Solution", "solve"]


def solve(problem: Problem, gap: float, limit: int, report: Callable[[float], None] = lambda _: None) -> Solution:
    """Effects whose objective is within the relative `gap` of the optimum, or the best after `limit` iterations.

    The splitting sees one standard form of the problem: unit spread, players in order of influence, and none
    without influence, whose absence leaves the optimum as it is. So the answer follows scaling and relabelling.
    """
    influence = influences(problem.tables).sum(0)
    codes = codes_within(np.argsort(-influence, kind="stable")[: np.count_nonzero(influence)])
    effects_shape = (2, *problem.tables.shape)
    if len(codes) == 1:
        return Solution(np.zeros(effects_shape), 0.0, 0.0, 0, True)
    # A game too small for the kernels gets idle players.
    tables = np.tile(problem.tables[:, codes], max(1, (1 << MIN_PLAYERS) // len(codes)))
    peak = np.abs(tables).max()
    scale = float((tables / peak).std() * peak)
    tables /= scale
    standard = Problem(tables, problem.top, problem.rest, problem.split_bound / scale, problem.noise_bound / scale)
    solution = certify(standard, gap, limit, report)
    found = solution.effects.reshape(2, len(tables), -1, len(codes))
    effects = np.zeros(effects_shape)
    # With the idle players removed, their AND terms are off and their OR terms act through the other members.
    effects[0][:, codes], effects[1][:, codes] = found[0, :, 0] * scale, found[1].sum(1) * scale
    effects[..., 0] = 0
    objective = problem.objective(effects)
    return replace(
        solution, effects=effects, objective=objective, lower_bound=min(solution.lower_bound * scale, objective)
    )
