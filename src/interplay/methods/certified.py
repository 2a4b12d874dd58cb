"""What the methods that solve a linear program share."""

import warnings
from dataclasses import KW_ONLY, dataclass

import numpy as np

from interplay import checks
from interplay.game import Game
from interplay.methods.method import Method
from interplay.methods.tidying import explanation_of
from interplay.progress import progress
from interplay.results.explanation import Certificate, Explanation
from interplay.subsets import Floats


class ConvergenceWarning(RuntimeWarning):
    """The solver reached its limit of iterations before its gap."""


@dataclass(frozen=True)
class Certified(Method[Explanation]):
    _: KW_ONLY
    gap: float = 1e-3
    iterations: int = 100_000

    def __post_init__(self) -> None:
        checks.number("gap", self.gap, 1e-9, 0.5)
        checks.whole("iterations", self.iterations, 1)

    def decompose(
        self,
        game: Game,
        tables: Floats,
        top: int = 1,
        rest: float = 1.0,
        split_bound: float = 0.0,
        noise_bound: float = 0.0,
        notes: tuple[str, ...] = (),
    ) -> Explanation:
        from interplay.solver import Problem, solve  # Numba is slow to import, and the default method needs none

        problem = Problem(tables - tables[:, :1], top, rest, split_bound, noise_bound)
        with progress("Solving") as update:
            solution = solve(problem, self.gap, self.iterations, lambda gap: update((self.gap / gap) ** 0.5))
        certificate = Certificate(solution.objective, solution.lower_bound, solution.converged, solution.iterations)
        if not certificate.converged:
            notes += (
                f"The solver did not converge: after {certificate.iterations:,} iterations its gap is "
                f"{certificate.gap:.2g}, not {self.gap:g}. The terms add up, but are not optimal. Raise iterations.",
            )
            warnings.warn(notes[-1], ConvergenceWarning, stacklevel=4)
        share = float(np.clip(self.gap, 1e-9, 1e-3))
        return explanation_of(
            game, tables, solution.effects, share, certificate=certificate, noise_bound=noise_bound, notes=notes
        )
