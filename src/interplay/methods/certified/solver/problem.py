"""The linear program, and the bounds on its optimum that any approximate solution gives."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from interplay.core.subsets import Floats, and_effects, meeting_sums, or_effects, subset_sums, superset_sums, transform


@dataclass(frozen=True)
class Problem:
    """Split each table into AND and OR effects of least sorted-L1 norm.

    For each set and kind, the `top` largest sizes across tables weigh 1 and the others `rest`. The tables share
    one split, from which each may depart by `split_bound`, and each may leave out noise up to `noise_bound`.
    """

    tables: Floats  # (tables, 2**n), each 0 on the empty set
    top: int = 1
    rest: float = 1.0
    split_bound: float = 0.0
    noise_bound: float = 0.0

    @property
    def parts(self) -> int:
        """AND and OR effects, and their two slacks unless a lone table has no use for them."""
        return 4 if len(self.tables) > 1 or self.noise_bound else 2

    def objective(self, effects: np.ndarray) -> float:
        sizes = np.abs(effects)
        largest = sizes.max(1) if self.top == 1 else np.sort(sizes, 1)[:, -self.top :]
        return float(self.rest * sizes.sum(dtype=float) + (1 - self.rest) * largest.sum(dtype=float))

    def repair(self, point: np.ndarray) -> Floats:
        """A point near `point` (parts, tables, 2**n) that meets every constraint. Its objective is an upper bound."""
        out = np.empty(point.shape)
        out[:] = point
        out[..., 0] = 0
        if self.parts == 2:
            out[1] = or_effects(self.tables - subset_sums(out[0]))
            return out
        shared = subset_sums(out[0].mean(0)) - (out[2] + self.tables / 2).mean(0)
        noise = np.clip(out[2] + out[3], -self.noise_bound, self.noise_bound) / 2
        split = np.clip((out[2] - out[3]) / 2, -self.split_bound, self.split_bound)
        np.add(noise, split, out=out[2])
        np.subtract(noise, split, out=out[3])
        del noise, split
        out[0] = and_effects(self.tables / 2 + shared + out[2])
        out[1] = or_effects(self.tables / 2 - shared + out[3])
        return out

    def lower_bound(self, slopes: np.ndarray) -> float:
        """The dual objective of the constraints' multipliers, scaled into the unit ball of the dual norm.

        `slopes` (parts, tables, 2**n) is a subgradient of the objective that is normal to the constraints.
        """
        if self.parts == 2:
            y = w = transform(slopes[0], ((1, -1), (0, 1)))
        else:
            y, w = -slopes[2].astype(float), -slopes[3].astype(float)
            w += (y - w).mean(0)  # the shared split is free, so this must be 0 exactly, not to rounding
        y[:, 0] = w[:, 0] = 0
        excess = max(self._dual_norm(superset_sums(y)), self._dual_norm(meeting_sums(w)))
        both = y + w
        value = np.vdot(both, self.tables) - self.noise_bound * np.abs(both).sum()
        return float((value / 2 - self.split_bound * np.abs(y - w).sum()) / excess) if excess else 0.0

    def _dual_norm(self, slopes: Floats) -> float:
        """The most that any j largest slopes of one set exceed the j largest weights."""
        sizes, ranked = np.abs(slopes[:, 1:]), list[Floats]()
        for row in sizes:  # an insertion sort of whole rows; np.sort is slow on so short an axis
            for place, held in enumerate(ranked):
                ranked[place], row = np.maximum(held, row), np.minimum(held, row)
            ranked.append(row)
        budgets = accumulate(1 if rank < self.top else self.rest for rank in range(len(sizes)))
        return max(float(total.max()) / budget for total, budget in zip(accumulate(ranked), budgets, strict=True))
