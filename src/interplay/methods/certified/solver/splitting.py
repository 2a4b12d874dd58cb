"""Peaceman–Rachford splitting with Halpern anchoring: reflect through the objective, then through the constraints."""

from typing import Any

import numpy as np

from interplay._utils.numba import aligned_zeros, kernel
from interplay.core.subsets import Floats, player_count
from interplay.methods.certified.solver.constraints import Mirror, reflect
from interplay.methods.certified.solver.problem import Problem
from interplay.methods.certified.solver.proximal import reflect_effects, reflect_slacks
from interplay.methods.certified.solver.simd import WIDTH, load, splat, store


@kernel
def _iterate(state: Any, operands: Any, settings: Any, done: int, count: int) -> None:
    z, mirrored, image, anchor, offset = state
    tables, step, top, rest, noise_bound, split_bound = settings
    for iteration in range(done, done + count):
        pull = splat(z, 1 / (iteration + 1))
        for at in range(0, z.size, WIDTH):
            mapped = load(image, at) + load(offset, at)
            store(z, at, mapped + pull * (load(anchor, at) - mapped))
        reflect_effects(z, image, operands[1], tables, step, top, rest)
        if len(z) == 4 * tables:
            reflect_slacks(z, image, noise_bound, split_bound)
        if iteration == done + count - 1:
            for at in range(0, z.size, WIDTH):
                store(mirrored, at, load(image, at))
        reflect(image, operands)


class Splitting:
    """The iterates of one problem in one precision. Points and slopes have shape (parts, tables, 2**n)."""

    def __init__(self, problem: Problem, dtype: Any) -> None:
        tables, size = problem.tables.shape
        self._problem, self._shape = problem, (problem.parts, tables, size)
        self._mirror = Mirror(player_count(problem.tables), problem.parts, tables, dtype)
        self._state = tuple(aligned_zeros((problem.parts * tables, size), dtype) for _ in range(5))
        self.dtype = dtype

    def restart(self, point: np.ndarray, slopes: np.ndarray, feasible: Floats, step: float, weight: float) -> None:
        """Anchor at a primal-dual pair. `weight` is how much a change of slack counts against one of effect."""
        problem, (_, _, _, anchor, offset) = self._problem, self._state
        self._units = np.array([1, 1, weight, weight], self.dtype)[: problem.parts, None, None]
        self._step, self._done = step, 0
        bounds = weight * float(problem.noise_bound), weight * float(problem.split_bound)
        self._settings = len(problem.tables), step, int(problem.top), float(problem.rest), *bounds
        self._mirror.weigh_slacks(weight)
        # The constraints are affine. Rounding in their offset is in proportion to the feasible point that it is
        # made from, so the best one known is used.
        scaled = anchor.reshape(self._shape)
        np.multiply(feasible, self._units, out=scaled)
        offset[:] = anchor
        reflect(offset, self._mirror.operands)
        np.subtract(anchor, offset, out=offset)
        for part, unit in enumerate(self._units):
            scaled[part] = point[part] * unit + slopes[part] * (step / unit)

    def advance(self, count: int) -> None:
        _iterate(self._state, self._mirror.operands, self._settings, self._done, count)
        self._done += count

    def read(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The projection on the constraints, the slopes normal to them, and an estimate of the optimum.

        The arrays are buffers that the next `advance` overwrites. Read once after each `advance`.
        """
        z, mirrored, image, _, offset = (array.reshape(self._shape) for array in self._state)
        z += mirrored
        estimate = self._problem.objective(z[:2]) / 2
        slopes, point = np.add(image, offset, out=z), mirrored
        slopes -= mirrored
        slopes /= 2
        point += slopes
        point /= self._units
        slopes *= self._units / self._step
        return point, slopes, estimate

    def travel(self) -> tuple[Floats, Floats]:
        """How far the point and the slopes last read are from the anchor's, in effects and in slacks. Ends a round.

        The anchor is a point on the constraints plus a normal to them, so one reflection tells the two apart.
        """
        slopes, point, image, anchor, _ = (array.reshape(self._shape) for array in self._state)
        for part, unit in enumerate(self._units):
            anchor[part] -= point[part] * unit + slopes[part] * (self._step / unit)
        image[:] = anchor
        reflect(self._state[2], self._mirror.operands)
        anchor += image  # twice the part along the constraints
        image -= np.divide(anchor, 2, out=anchor)
        along, across = (np.array([np.linalg.norm(x[:2]), np.linalg.norm(x[2:])], float) for x in (anchor, image))
        units = np.array([1, self._units[-1].item()])
        return along / units, across * units / self._step
