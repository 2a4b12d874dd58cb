"""The compiled iteration: Peaceman–Rachford splitting with Halpern anchoring.

Peaceman–Rachford splitting minimises an objective under constraints by finding a fixed point of

    T(z) = reflect_through_constraints(2·prox(z) − z)

T never increases distances, but repeating it need not converge. Halpern's iteration does, by averaging each result
with the starting point, the *anchor*:

    z_0 = anchor        z_k = anchor/(k + 1) + T(z_{k−1})·k/(k + 1)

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
from interplay.core.subsets import Floats, player_count
from interplay.methods.certified.solver.constraints import Constraints, Reflection, reflect
from interplay.methods.certified.solver.problem import Problem
from interplay.methods.certified.solver.proximal import reflect_effects, reflect_slacks
from interplay.methods.certified.solver.simd import WIDTH, broadcast, load, store


class Buffers(NamedTuple):
    """The arrays that the iteration works in. Each has shape (parts × tables, 2**n), with the parts first."""

    z: np.ndarray
    prox_reflection: np.ndarray  # 2·prox(z) − z, saved in the last iteration of a call
    image: np.ndarray  # T(z) − offset
    anchor: np.ndarray
    offset: np.ndarray  # what the affine reflection through the constraints adds to the linear one


class ProxSettings(NamedTuple):
    """The arguments of the proximal step. The two bounds are multiplied by the slack weight."""

    n_tables: int
    step: float
    top: int
    rest: float
    noise_bound: float
    split_bound: float


@kernel
def _iterate(buffers: Buffers, reflection: Reflection, settings: ProxSettings, start: int, count: int) -> None:
    """Compute z_k and T(z_k) for `count` values of k, from `start` on."""
    z, prox_reflection, image, anchor, offset = buffers
    n_tables, step, top, rest, noise_bound, split_bound = settings
    has_slacks = len(z) == 4 * n_tables
    for k in range(start, start + count):
        anchor_weight = broadcast(z, 1 / (k + 1))
        for i in range(0, z.size, WIDTH):
            mapped = load(image, i) + load(offset, i)
            store(z, i, mapped + anchor_weight * (load(anchor, i) - mapped))

        reflect_effects(z, image, reflection.scratch, n_tables, step, top, rest)
        if has_slacks:
            reflect_slacks(z, image, noise_bound, split_bound)
        if k == start + count - 1:
            for i in range(0, z.size, WIDTH):
                store(prox_reflection, i, load(image, i))

        reflect(image, reflection)


class Splitting:
    """The iterates of one problem in one precision.

    A round is one `restart`, then `advance` and `primal_dual` in turns, then `distances_from_anchor`. The order
    matters, because the methods reuse each other's buffers to save memory.
    """

    def __init__(self, problem: Problem, dtype: type[np.floating]) -> None:
        n_parts, n_tables, n_subsets = problem.point_shape
        self.dtype = dtype
        self._problem = problem
        self._constraints = Constraints(player_count(problem.tables), n_parts, n_tables, dtype)
        self._buffers = Buffers(*(aligned_zeros((n_parts * n_tables, n_subsets), dtype) for _ in Buffers._fields))
        # The same memory, in the shape of points.
        self._views = Buffers(*(buffer.reshape(problem.point_shape) for buffer in self._buffers))

    def restart(
        self, point: np.ndarray, subgradient: np.ndarray, feasible: Floats, step: float, slack_weight: float
    ) -> None:
        """Start a round that is anchored at a primal-dual pair.

        `feasible` is any point that meets the constraints. `slack_weight` is how much a change in a slack counts
        against a change in an effect.
        """
        problem = self._problem
        self._iterations = 0
        self._settings = ProxSettings(
            n_tables=len(problem.tables),
            step=step,
            top=int(problem.top),
            rest=float(problem.rest),
            noise_bound=slack_weight * float(problem.noise_bound),
            split_bound=slack_weight * float(problem.split_bound),
        )
        part_weights = np.array([1, 1, slack_weight, slack_weight], self.dtype)
        self._part_weights = part_weights[: len(point), None, None]
        self._reflection = self._constraints.reflection(slack_weight)

        self._set_offset(feasible)
        for part in range(len(point)):
            self._views.anchor[part] = self._combine(point, subgradient, part)

    def _set_offset(self, feasible: Floats) -> None:
        """Set offset = x − reflect(x) for a feasible x, so that the affine reflection leaves x where it is.

        Any feasible point gives the same offset, but the rounding error grows with the point's size, so a nearly
        optimal one is best. The anchor's buffer serves as scratch space.
        """
        weighted = np.multiply(feasible, self._part_weights, out=self._views.anchor)
        self._views.offset[:] = weighted
        reflect(self._buffers.offset, self._reflection)
        np.subtract(weighted, self._views.offset, out=self._views.offset)

    def _combine(self, point: np.ndarray, subgradient: np.ndarray, part: int) -> np.ndarray:
        """One part of z = point + step·subgradient. Going part by part keeps the temporary arrays small."""
        weight = self._part_weights[part]
        return point[part] * weight + subgradient[part] * (self._settings.step / weight)

    def advance(self, count: int) -> None:
        """Run `count` iterations."""
        _iterate(self._buffers, self._reflection, self._settings, self._iterations, count)
        self._iterations += count

    def primal_dual(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The current point, the current subgradient, and an estimate of the optimum.

        With r = 2·prox(z) − z, the point is the projection of r on the linear constraints, and the subgradient is
        (point − r)/step, which is normal to them. The estimate is the objective at prox(z).

        The arrays are buffers that the next `advance` overwrites. Call this only once after each `advance`.
        """
        z, prox_reflection, image, _, offset = self._views
        twice_prox = np.add(z, prox_reflection, out=z)
        estimate = self._problem.objective(twice_prox[:2]) / 2

        # The projection of r lies halfway between r and its reflection T(z).
        normal = np.add(image, offset, out=z)
        normal -= prox_reflection
        normal /= 2
        point = np.add(prox_reflection, normal, out=prox_reflection)

        point /= self._part_weights
        subgradient = np.multiply(normal, self._part_weights / self._settings.step, out=normal)
        return point, subgradient, estimate

    def distances_from_anchor(self) -> tuple[Floats, Floats]:
        """How far the point and the subgradient have moved in this round, each as (in the effects, in the slacks).

        This overwrites the anchor, so it ends the round.
        """
        # `primal_dual` left its results in these two buffers.
        point = self._views.prox_reflection
        subgradient = self._views.z
        change = self._views.anchor
        for part in range(len(point)):
            change[part] -= self._combine(point, subgradient, part)

        # The point moves along the constraints and the subgradient normal to them. A reflection keeps the first
        # component and negates the second, which tells the two apart.
        reflected = self._views.image
        reflected[:] = change
        reflect(self._buffers.image, self._reflection)
        tangent = np.add(change, reflected, out=change)
        tangent /= 2
        normal = np.subtract(reflected, tangent, out=reflected)

        weights = np.array([1, self._part_weights[-1].item()])
        primal_distance = _effect_and_slack_norms(tangent) / weights
        dual_distance = _effect_and_slack_norms(normal) * weights / self._settings.step
        return primal_distance, dual_distance


def _effect_and_slack_norms(point: np.ndarray) -> Floats:
    return np.array([np.linalg.norm(point[:2]), np.linalg.norm(point[2:])], float)
