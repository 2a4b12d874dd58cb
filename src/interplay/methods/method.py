"""What a method is, and what it is handed while it runs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Generic, TypeVar

import numpy as np

from interplay.game import Game
from interplay.results.result import Result
from interplay.subsets import Floats, Masks, all_masks, to_keys

R = TypeVar("R", bound=Result, covariant=True)


class Ledger:
    """One explanation's random choices and costs. Methods score masks through it."""

    def __init__(self, seed: int, reruns: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.reruns = reruns  # that will follow, and that a budget must leave room for
        self.rerunning = False  # only the terms of a rerun are read, so it skips its own checks
        self.masks = self.calls = 0
        self.screened = 0  # masks spent on choosing a focus, which a budget includes
        self._counted: dict[Game, np.ndarray] = {}
        self._handed: dict[Game, int] = {}

    def score(self, game: Game, masks: Masks) -> Floats:
        scores, calls = game.priced(masks)
        keys, first = np.unique(to_keys(masks), return_index=True)
        if (counted := self._counted.get(game)) is not None:
            new = ~np.isin(keys, counted, assume_unique=True)
            keys, first = np.concatenate([counted, keys[new]]), first[new]
        self._counted[game] = keys
        self.spend(len(first), int(calls[first].sum()))
        return scores

    def table(self, game: Game) -> Floats:
        return self.score(game, all_masks(len(game.players)))

    def spend(self, masks: int, calls: int) -> None:
        self.masks += masks
        self.calls += calls

    def fresh_seed(self, game: Game) -> int | None:
        """The seed of a perturbation that this explanation has not used yet, if one is left."""
        if game.stored is None:
            return int(self.rng.integers(2**31)) if game.can_perturb else None
        used = self._handed.get(game, 0)
        self._handed[game] = used + 1
        return used if used < game.stored else None


@dataclass(frozen=True)
class Method(ABC, Generic[R]):
    @abstractmethod
    def run(self, game: Game, ledger: Ledger) -> R:
        """Explain the game. `explain` adds the cost and the checks that need further runs."""

    @abstractmethod
    def cost(self, game: Game, reruns: int, screened: int = 0) -> tuple[int, float]:
        """The most masks and rows of model input that explaining takes. Raises what `run` would refuse."""

    def run_jointly(self, games: Sequence[Game], ledger: Ledger) -> list[R]:
        raise ValueError(
            f"{type(self).__name__} has no split to share. Solve games together with OnManifold or Sparsest."
        )

    def can_rerun(self, game: Game) -> bool:
        """Whether the method can explain this perturbed game from scratch."""
        return True

    def options(self) -> dict[str, Any]:
        return {
            field.name: getattr(self, field.name)
            for field in sorted(fields(self), key=lambda field: field.kw_only is True)
        }

    def tables_cost(self, game: Game, limit: int, tables: int) -> tuple[int, float]:
        self.require_table(game, limit)
        return tables << len(game.players), tables * game.table_calls()

    def require_table(self, game: Game, limit: int) -> None:
        if (n := len(game.players)) > limit:
            raise ValueError(
                f"{type(self).__name__} needs all 2^{n} masks of {n} players, and its limit is {limit}.\n"
                "Keep the most relevant with focus=12, group them with groups={...}, or use Concise(), which samples."
            )
