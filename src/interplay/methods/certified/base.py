"""What `Sparsest` and `OnManifold` share: they gather tables, solve one linear program, and certify its solution.

A subclass says which tables a game contributes and how the program is set. docs/mathematics.md states the program.
"""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from interplay._utils.progress import progress
from interplay._utils.validation import check_float, check_int
from interplay.core.game import Game
from interplay.core.subsets import Floats
from interplay.methods.background_error import with_background_error
from interplay.methods.base import Method
from interplay.methods.context import RunContext
from interplay.methods.pruning import pruned_explanation
from interplay.results.explanation import Certificate, Explanation

# The range of the option `gap`. Below it the bounds drown in rounding errors, and above it they certify little.
_MIN_GAP = 1e-9
_MAX_GAP = 0.5
# Small terms are dropped while no implied score moves by more than a share of the scores' range. That share is the
# gap, which the solution is no more precise than, but at most this.
_MAX_RELATIVE_TOLERANCE = 1e-3


class ConvergenceWarning(RuntimeWarning):
    """The solver of `Sparsest` or `OnManifold` used all its `iterations` before it reached its `gap`.

    `explain` still returns an `Explanation` whose terms add up, but they may not be the sparsest. Its `certificate`
    holds the gap that was reached, and its `notes` repeat the warning. Raise `iterations`, or accept a wider `gap`.

    Example:
        >>> import interplay as ip
        >>> import warnings
        >>> game = ip.Game(lambda masks: (masks @ [1.0, 2.0, 3.0, 4.0]) ** 0.5, players=4)
        >>> with warnings.catch_warnings(action="ignore", category=ip.ConvergenceWarning):
        ...     result = ip.explain(game, ip.Sparsest(gap=1e-9, iterations=1))
        >>> result.certificate.converged
        False
    """


class GameTables(NamedTuple):
    """What one game contributes to the linear program."""

    tables: Floats  # Shape (tables, 2**n), with that of the original input first.
    notes: tuple[str, ...] = ()  # What a reader of the result should know about them.


class Settings(NamedTuple):
    """The linear program's objective and bounds. The defaults ask for the plain L1 norm and an exact fit."""

    top: int = 1  # For each set and kind, this many of the largest effects across the tables count in full.
    rest: float = 1.0  # The weight of the other effects.
    split_bound: float = 0.0  # How far a table's split into AND and OR may depart from the shared one.
    noise_bound: float = 0.0  # How much of each score the terms may leave unexplained.


@dataclass(frozen=True)
class Certified(Method[Explanation]):
    """A method that splits a game into AND and OR terms by a linear program, and proves how near the optimum it is.

    Args:
        gap: The solver stops once its objective is proved to be within this share of the optimum.
        iterations: The most iterations that it may take. If they run out, it gives a `ConvergenceWarning`.
    """

    _: KW_ONLY
    gap: float = 1e-3
    iterations: int = 100_000

    def __post_init__(self) -> None:
        check_float("gap", self.gap, _MIN_GAP, _MAX_GAP)
        check_int("iterations", self.iterations, minimum=1)

    @abstractmethod
    def tables(self, game: Game, context: RunContext) -> GameTables:
        """Score the tables that a game contributes."""

    def settings(self, tables: Floats) -> Settings:
        """How the program is set for the tables of all games."""
        return Settings()

    def run(self, game: Game, context: RunContext) -> Explanation:
        return self.run_jointly([game], context)[0]

    def run_jointly(self, games: Sequence[Game], context: RunContext) -> list[Explanation]:
        explanations = self._decompose(games, context)
        return [with_background_error(each, game, context) for each, game in zip(explanations, games, strict=True)]

    def rerun_terms(self, game: Game, context: RunContext) -> Explanation:
        return self._decompose([game], context)[0]

    def _decompose(self, games: Sequence[Game], context: RunContext) -> list[Explanation]:
        contributions = [self.tables(game, context) for game in games]
        all_tables = np.concatenate([tables for tables, _ in contributions])
        settings = self.settings(all_tables)
        all_effects, certificate = self._solve(all_tables, settings)
        solver_notes = self._warn_unless_converged(certificate)

        relative_tolerance = float(min(self.gap, _MAX_RELATIVE_TOLERANCE))
        ends = np.cumsum([len(tables) for tables, _ in contributions])
        effects_by_game = np.split(all_effects, ends[:-1], axis=1)
        return [
            pruned_explanation(
                game,
                tables,
                effects,
                relative_tolerance,
                settings.noise_bound,
                certificate=certificate,
                notes=(*notes, *solver_notes),
            )
            for game, (tables, notes), effects in zip(games, contributions, effects_by_game, strict=True)
        ]

    def _solve(self, tables: Floats, settings: Settings) -> tuple[Floats, Certificate]:
        """The effects, in shape (AND and OR, tables, 2**n), and their certificate."""
        # The solver needs Numba, which is slow to import and which the default method does without.
        from interplay.methods.certified.solver import Problem, solve

        baselines = tables[:, :1]
        problem = Problem(tables - baselines, *settings)
        with progress("Solving") as update:

            def show_progress(current_gap: float) -> None:
                # The share of the work done, if the gap falls with the square of the iterations.
                update((self.gap / current_gap) ** 0.5)

            solution = solve(problem, self.gap, self.iterations, show_progress)
        certificate = Certificate(solution.objective, solution.lower_bound, solution.converged, solution.iterations)
        return solution.effects, certificate

    def _warn_unless_converged(self, certificate: Certificate) -> tuple[str, ...]:
        """Warn of a gap that was not reached, and return the warning as a note for the results."""
        if certificate.converged:
            return ()
        message = (
            f"The solver did not converge: after {certificate.iterations:,} iterations its gap is "
            f"{certificate.gap:.2g}, not {self.gap:g}. The terms add up, but are not optimal. Raise iterations."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return (message,)
