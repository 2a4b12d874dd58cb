"""What a method is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Generic, TypeVar, cast

from interplay.core.game import Game
from interplay.core.subsets import Floats
from interplay.methods.context import RunContext
from interplay.results.explanation import Explanation
from interplay.results.result import Result
from interplay.results.terms import Terms

R = TypeVar("R", bound=Result, covariant=True)

# A float ends near 1e308, which leaves room for a sum of many squares of this.
MAX_SPREAD = 1e152


@dataclass(frozen=True)
class Method(ABC, Generic[R]):
    """A way to turn a game into a result. Subclass it as a frozen dataclass whose fields are the options.

    Only `run` is required. `explain` adds the method's name, options and cost to what it returns.

    Example:
        >>> import numpy as np
        >>> import interplay as ip
        >>> class KeepOne(ip.Method):
        ...     def run(self, game, context):
        ...         n = len(game.players)
        ...         full, empty = context.score(game, [[True] * n, [False] * n])
        ...         gains = context.score(game, np.eye(n, dtype=bool)) - empty
        ...         return ip.Attribution.from_values(game, gains, prediction=full, baseline=empty, index="gain")
        >>> ip.explain(ip.Game.from_table([0, 1, 2, 7]), KeepOne()).totals.tolist()
        [1.0, 2.0]
    """

    @abstractmethod
    def run(self, game: Game, context: RunContext) -> R:
        """Explain the game, with all masks scored through `context` and all randomness from `context.rng`.

        Args:
            game: The game to explain.
            context: The random state, and the count of what is scored.

        Returns:
            The result, such as one from `Attribution.from_values` or `Explanation.from_terms`.
        """

    def cost(self, game: Game, n_reruns: int, n_screening_masks: int = 0) -> tuple[int, float] | None:
        """The most masks and rows of model input that explaining takes, or None if the method does not say.

        It scores nothing, and raises what `run` would refuse, so that a refusal comes before any work.

        Args:
            game: The game to explain.
            n_reruns: The reruns that will follow to measure churn.
            n_screening_masks: The masks spent on choosing a focus, which a budget includes.

        Returns:
            The two counts, or None.
        """
        return None

    def prepare(self, game: Game, context: RunContext, n_rows: int | None = None) -> Game:
        """The game that `explain` is to score and to perturb for this method, such as one in a lower precision.

        It is called before the method runs and, with the `n_rows` that it takes, before screening for a focus.
        """
        return game

    def rerun_for_churn(self, game: Game, context: RunContext) -> Explanation | Terms:
        """`rerun_terms`, straight after `run` with the same context. A method may use that to score fewer masks."""
        return self.rerun_terms(game, context)

    def named_players(self) -> list[str]:
        """The players that the options name. A focus on a number of players always includes them."""
        return []

    def can_rerun(self, game: Game) -> bool:
        """Whether the method can explain this perturbed game from scratch."""
        return True

    def rerun_terms(self, game: Game, context: RunContext) -> Explanation | Terms:
        """The rows of a perturbed game, to measure churn. Only asked of a method that returns an `Explanation`.

        A method overrides this to skip work, such as measuring fidelity, that does not change the rows. It returns
        an explanation or, if it has neither a curve nor small single effects, just that explanation's `listed`.
        """
        return cast(Explanation, self.run(game, context))

    def run_jointly(self, games: Sequence[Game], context: RunContext) -> list[R]:
        """Explain several games with one split into AND and OR."""
        raise ValueError(
            f"{type(self).__name__} has no split to share. Solve games together with OnManifold or Sparsest."
        )

    def options(self) -> dict[str, object]:
        """The options that the result records, the positional ones first."""
        ordered = sorted(fields(self), key=lambda field: field.kw_only is True)
        return {field.name: getattr(self, field.name) for field in ordered}


def require_table(method: Method[Result], game: Game, max_players: int) -> None:
    """Refuse a game whose whole table is too large for a method."""
    n_players = len(game.players)
    if n_players > max_players:
        raise ValueError(
            f"{type(method).__name__} needs all 2^{n_players} masks of {n_players} players, and its limit is "
            f"{max_players}.\n"
            "Keep the most relevant with focus=12, group them with groups={...}, or use Concise(), which samples."
        )


def cost_of_tables(method: Method[Result], game: Game, max_players: int, n_tables: int) -> tuple[int, float]:
    """The masks and the rows of model input in `n_tables` whole tables."""
    require_table(method, game, max_players)
    return n_tables * 2 ** len(game.players), n_tables * game.table_rows()


def check_spread(scores: Floats) -> None:
    """Refuse scores whose squares, of which fits and intervals are made, would overflow or vanish."""
    spread = float(scores.max()) - float(scores.min())
    if spread and not 1 / MAX_SPREAD <= spread <= MAX_SPREAD:
        raise ValueError(
            f"The scores differ by up to {spread:.1g}, and this method needs that to lie between {1 / MAX_SPREAD:g} "
            f"and {MAX_SPREAD:g}. Explain their logarithm, or scale them."
        )
