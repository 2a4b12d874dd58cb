"""The linear program, and the bounds on its optimum that any approximate solution gives.

Each table v is written as an AND part plus an OR part. With Z_and and Z_or the matrices that map effects to scores,

    Z_and a = v/2 + γ + p        Z_or o = v/2 − γ + q

where a and o are the table's AND and OR effects, and γ is a split that all tables share. The *slacks* p and q hold the
table's own split γ_k and its noise ε, both of which are bounded: p = γ_k − ε/2 and q = −γ_k − ε/2.

A *point* is an array of shape (parts, tables, 2**n), whose parts are a, o, p and q. A single table without noise needs
no slacks, and has only the parts a and o.

In a point, the empty set's effects are constants that cost nothing, and its slacks are 0. Z_and a is the sum of a over
the subsets of S, and Z_or o is minus the sum of o over the sets that are disjoint from S. With o(∅) = −Σ o(T), that is
the usual sum over the sets that meet S. Written so, both matrices are Kronecker powers, which `kronecker` relies on.
"""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from interplay.core.subsets import Floats, and_effects, meeting_sums, or_effects, subset_sums, superset_sums, transform

_INVERSE_SUPERSET_SUMS = ((1, -1), (0, 1))


@dataclass(frozen=True)
class Problem:
    """Split each table into AND and OR effects of least sorted-L1 norm.

    For each set and kind, the `top` largest magnitudes across tables have weight 1 and the others weight `rest`. The
    tables share one split, from which each may depart by `split_bound`, and each may leave out noise up to
    `noise_bound`.
    """

    tables: Floats  # (tables, 2**n), each 0 on the empty set
    top: int = 1
    rest: float = 1.0
    split_bound: float = 0.0
    noise_bound: float = 0.0

    @property
    def has_slacks(self) -> bool:
        """Whether p and q are needed. A single table's own split can be part of the shared one."""
        return len(self.tables) > 1 or self.noise_bound != 0

    @property
    def point_shape(self) -> tuple[int, int, int]:
        """(parts, tables, 2**n)."""
        n_parts = 4 if self.has_slacks else 2
        n_tables, n_subsets = self.tables.shape
        return n_parts, n_tables, n_subsets

    def objective(self, effects: np.ndarray) -> float:
        """The sorted-L1 norm of `effects` (AND and OR, tables, 2**n), summed in double precision."""
        magnitudes = np.abs(effects)
        magnitudes[..., 0] = 0
        largest = magnitudes.max(axis=1) if self.top == 1 else np.sort(magnitudes, axis=1)[:, -self.top :]
        return float(self.rest * magnitudes.sum(dtype=float) + (1 - self.rest) * largest.sum(dtype=float))

    def make_feasible(self, effects: np.ndarray) -> Floats:
        """Effects near `effects` that meet every constraint, so that their objective is an upper bound on the optimum.

        They are 0 on the empty set. Only what exceeds a bound is taken off the scores, because the Möbius transform
        magnifies every change, rounding errors included.
        """
        feasible, and_scores, or_scores = _with_scores(effects)
        excess_noise = _excess(and_scores + or_scores - self.tables, self.noise_bound) / 2
        splits = (and_scores - or_scores) / 2
        # The shared split that lies midway between the extreme ones leaves the least excess.
        splits -= (splits.max(axis=0) + splits.min(axis=0)) / 2
        excess_split = _excess(splits, self.split_bound)
        feasible[0] -= and_effects(excess_noise + excess_split)
        feasible[1] -= or_effects(excess_noise - excess_split)
        return feasible

    def point_on_equations(self, effects: np.ndarray) -> Floats:
        """A point near `effects` that meets the linear equations, though its slacks may exceed their bounds."""
        if self.has_slacks:
            effects, and_scores, or_scores = _with_scores(effects)
            shared_split = (and_scores - or_scores).mean(axis=0) / 2
            and_scores -= self.tables / 2 + shared_split
            or_scores -= self.tables / 2 - shared_split
            point = np.array([*effects, and_scores, or_scores])
        else:
            point = self.make_feasible(effects)
        point[1, :, 0] = -point[1].sum(axis=-1)
        return point

    def lower_bound(self, subgradient: np.ndarray) -> float:
        """A lower bound on the optimum, by weak duality.

        `subgradient` has the shape of a point and is normal to the constraints, so it determines their multipliers
        y (AND) and w (OR). Once these are scaled into the unit ball of the dual norm, the bound is the dual objective

            ⟨y + w, v⟩/2 − noise_bound·‖y + w‖₁/2 − split_bound·‖y − w‖₁
        """
        y, w = self._multipliers(subgradient)
        dual_norm = max(self._dual_norm(superset_sums(y)), self._dual_norm(meeting_sums(w)))
        if dual_norm == 0:
            return 0.0
        total = y + w
        score_term = np.vdot(total, self.tables) - self.noise_bound * np.abs(total).sum()
        split_term = self.split_bound * np.abs(y - w).sum()
        return float((score_term / 2 - split_term) / dual_norm)

    def _multipliers(self, subgradient: np.ndarray) -> tuple[Floats, Floats]:
        """The multipliers y and w of the AND and the OR constraints, each of shape (tables, 2**n)."""
        if self.has_slacks:
            y = -subgradient[2].astype(float)
            w = -subgradient[3].astype(float)
            # The shared split is unbounded, so the bound holds only if y − w has mean 0 over the tables. Rounding in
            # the iteration leaves it slightly off.
            w += (y - w).mean(axis=0)
        else:
            # The subgradient of the AND effects is Z_andᵀ y, the superset sums of y.
            y = transform(subgradient[0], _INVERSE_SUPERSET_SUMS)
            w = y
        y[:, 0] = 0
        w[:, 0] = 0
        return y, w

    def _dual_norm(self, values: Floats) -> float:
        """The dual of the sorted-L1 norm, for `values` of shape (tables, 2**n).

        It is the largest ratio, over all sets and all j, of the j largest magnitudes' sum to the j largest weights'.
        """
        # Sort each column, largest first, by inserting whole rows. np.sort is slow on so short an axis.
        ranked: list[Floats] = []
        for row in np.abs(values[:, 1:]):
            for rank, held in enumerate(ranked):
                ranked[rank] = np.maximum(held, row)
                row = np.minimum(held, row)
            ranked.append(row)
        weights = [1 if rank < self.top else self.rest for rank in range(len(values))]
        partial_sums = zip(accumulate(ranked), accumulate(weights), strict=True)
        return max(float(magnitude_sum.max()) / weight_sum for magnitude_sum, weight_sum in partial_sums)


def _with_scores(effects: np.ndarray) -> tuple[Floats, Floats, Floats]:
    """A copy of `effects` in double precision and without the constants, and the scores of its AND and OR part."""
    effects = effects.astype(float)
    effects[..., 0] = 0
    return effects, subset_sums(effects[0]), meeting_sums(effects[1])


def _excess(values: Floats, bound: float) -> Floats:
    """How far each value lies beyond ±bound."""
    return values - values.clip(-bound, bound)
