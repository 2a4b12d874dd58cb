"""What the methods that solve a linear program share."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from interplay._utils.progress import progress
from interplay._utils.validation import (
    check_float,
    check_int,
)
from interplay.core.game import Game
from interplay.core.subsets import Floats
from interplay.methods.base import Method
from interplay.methods.context import RunContext
from interplay.methods.pruning import explanation_of
from interplay.results.explanation import Certificate, Explanation


class ConvergenceWarning(RuntimeWarning):
    """The solver reached its limit of iterations before its gap."""


@dataclass(frozen=True)
class Certified(Method[Explanation]):
    _: KW_ONLY
    gap: float = 1e-3
    iterations: int = 100_000

    def __post_init__(self) -> None:
        check_float("gap", self.gap, 1e-9, 0.5)
        check_int("iterations", self.iterations, 1)

    @abstractmethod
    def tables(self, game: Game, context: RunContext) -> tuple[Floats, tuple[str, ...]]:
        """The tables that a game brings to the problem, its own first, and what a reader should know of them."""

    def settings(self, tables: Floats) -> tuple[int, float, float, float]:
        """`top`, `rest`, and the bounds on a table's own split and on its noise."""
        return 1, 1.0, 0.0, 0.0

    def run(self, game: Game, context: RunContext) -> Explanation:
        return self.run_jointly([game], context)[0]

    def run_jointly(self, games: Sequence[Game], context: RunContext) -> list[Explanation]:
        from interplay.methods.certified.solver import (  # Numba is slow to import, and the default method needs none
            Problem,
            solve,
        )

        found = [self.tables(game, context) for game in games]
        tables, notes = np.concatenate([own for own, _ in found]), tuple[str, ...]()
        problem = Problem(tables - tables[:, :1], *self.settings(tables))
        with progress("Solving") as update:
            solution = solve(problem, self.gap, self.iterations, lambda gap: update((self.gap / gap) ** 0.5))
        certificate = Certificate(solution.objective, solution.lower_bound, solution.converged, solution.iterations)
        if not certificate.converged:
            notes += (
                f"The solver did not converge: after {certificate.iterations:,} iterations its gap is "
                f"{certificate.gap:.2g}, not {self.gap:g}. The terms add up, but are not optimal. Raise iterations.",
            )
            warnings.warn(notes[-1], ConvergenceWarning, stacklevel=2)
        share = float(np.clip(self.gap, 1e-9, 1e-3))
        parts = np.split(solution.effects, np.cumsum([len(own) for own, _ in found])[:-1], 1)
        return [
            explanation_of(
                game, own, effects, share, problem.noise_bound, certificate=certificate, notes=(*own_notes, *notes)
            )
            for game, (own, own_notes), effects in zip(games, found, parts, strict=True)
        ]
