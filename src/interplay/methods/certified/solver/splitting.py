"""The compiled iteration: Peaceman–Rachford splitting with Halpern anchoring.

Peaceman–Rachford splitting minimises an objective under constraints by finding a fixed point of

    T(z) = reflect_through_constraints(2·prox(z) − z)

T never increases distances, but repeating it need not converge. Halpern's iteration does, by averaging each result
with the starting point, the *anchor*:

    z_0 = anchor        z_k = λ·anchor + (1 − λ)·T(z_{k−1})        λ = 1/(1 + release·k)

A *release* of 1 is best in the worst case, and a larger one lets z leave the anchor sooner.

At a fixed point, z is a solution plus `step` times a subgradient of the objective there. The slacks in z are stored
multiplied by a *slack weight*, which gives them a step of their own, step/weight². `reference` states the same
iteration in plain NumPy.

- Lions and Mercier (1979), "Splitting algorithms for the sum of two nonlinear operators", SIAM Journal on Numerical
  Analysis 16(6), 964–979.
- Halpern (1967), "Fixed points of nonexpanding maps", Bulletin of the American Mathematical Society 73(6), 957–961.
"""

from typing import NamedTuple

import numpy as np

from interplay._utils.numba import aligned_zeros, kernel
from interplay.core.subsets import player_count
from interplay.methods.certified.solver.constraints import Constraints, Reflection, reflect
from interplay.methods.certified.solver.problem import Problem
from interplay.methods.certified.solver.proximal import ProxSettings, reflect_through_objective
from interplay.methods.certified.solver.simd import WIDTH, broadcast, load, store

# Compiled code cannot be interrupted, so it returns after updating this many values to let Ctrl-C through.
_MAX_VALUES_PER_CALL = 1 << 27


class Pair(NamedTuple):
    """A point that meets the linear equations, and a subgradient that is normal to them."""

    point: np.ndarray
    subgradient: np.ndarray


class Buffers(NamedTuple):
    """The arrays that the iteration works in. Each has shape (parts × tables, 2**n), with the parts first."""

    work: np.ndarray  # z, which an iteration updates in place
    anchor: np.ndarray
    offset: np.ndarray  # what the affine reflection through the constraints adds to the linear one


@kernel
def _iterate(
    buffers: Buffers,
    scratch: np.ndarray,
    reflection: Reflection,
    settings: ProxSettings,
    release: float,
    start: int,
    stop: int,
) -> None:
    """Advance `work` from z_start to z_stop."""
    work, anchor, offset = buffers
    for k in range(start + 1, stop + 1):
        reflect_through_objective(work, scratch, settings)
        reflect(work, reflection)
        anchor_weight = broadcast(work, 1 / (1 + release * k))
        for i in range(0, work.size, WIDTH):
            mapped = load(work, i) + load(offset, i)
            store(work, i, mapped + anchor_weight * (load(anchor, i) - mapped))


class Splitting:
    """The iteration for one problem in one precision. Call `set_slack_weight` before `run`."""

    def __init__(self, problem: Problem, dtype: type[np.floating]) -> None:
        n_parts, n_tables, n_subsets = problem.point_shape
        self.dtype = dtype
        self._problem = problem
        self._constraints = Constraints(player_count(problem.tables), problem.has_slacks, dtype)
        self._scratch = aligned_zeros((2 * n_tables, WIDTH), dtype)
        self._buffers = Buffers(*(aligned_zeros((n_parts * n_tables, n_subsets), dtype) for _ in Buffers._fields))
        # The same memory, in the shape of points.
        self._views = Buffers(*(buffer.reshape(problem.point_shape) for buffer in self._buffers))

    def set_slack_weight(self, slack_weight: float, effects: np.ndarray) -> None:
        """Set how much a change in a slack counts against a change in an effect.

        The offset is x − reflect(x) for any x that meets the equations. Its rounding error grows with x's size, so x
        is made from the best `effects` at hand.
        """
        work, _, offset = self._views
        self._slack_weight = slack_weight
        self._part_weights = np.array([1, 1, slack_weight, slack_weight], self.dtype)[: len(work), None, None]
        self._reflection = self._constraints.reflection(slack_weight)
        work[:] = self._problem.point_on_equations(effects)
        work *= self._part_weights
        offset[:] = work
        reflect(self._buffers.work, self._reflection)
        offset -= work

    def run(self, anchor: Pair, count: int, step: float, release: float, margin: float = 0.0) -> tuple[Pair, float]:
        """Run `count` iterations from an anchor, with the slacks' bounds tightened by the share `margin`.

        With r = 2·prox(z) − z for the last z, the new point is the projection of r on the linear equations, and the
        new subgradient is (point − r)/step. The objective at prox(z) is also returned, as an estimate of the optimum.
        """
        problem = self._problem
        work, weighted_anchor, offset = self._views
        bound_scale = self._slack_weight * (1 - margin)
        settings = ProxSettings(
            n_tables=len(problem.tables),
            step=float(step),
            top=int(problem.top),
            rest=float(problem.rest),
            noise_bound=float(bound_scale * problem.noise_bound),
            split_bound=float(bound_scale * problem.split_bound),
        )
        np.multiply(anchor.point, self._part_weights, out=weighted_anchor)
        weighted_anchor += np.multiply(anchor.subgradient, settings.step / self._part_weights, out=work)
        work[:] = weighted_anchor
        per_call = _MAX_VALUES_PER_CALL // work.size + 1
        for start in range(0, count - 1, per_call):
            stop = min(start + per_call, count - 1)
            _iterate(self._buffers, self._scratch, self._reflection, settings, float(release), start, stop)

        # The last iteration goes step by step, since its intermediate values are the result.
        last_effects = work[:2].copy()
        reflect_through_objective(self._buffers.work, self._scratch, settings)
        last_effects += work[:2]
        estimate = problem.objective(last_effects) / 2
        point = work.copy()
        reflect(self._buffers.work, self._reflection)

        # The projection of r lies halfway between r and its reflection.
        normal = work + offset
        normal -= point
        normal /= 2
        point += normal
        point /= self._part_weights
        normal *= self._part_weights / settings.step
        return Pair(point, normal), estimate
