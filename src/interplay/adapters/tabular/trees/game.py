"""The game of a row under a tree ensemble: from the leaves where they can give it, and else the ordinary one."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace

from interplay.adapters.tabular.trees.reading import UnsuitedError
from interplay.core.game import Game
from interplay.core.protocols import SampleOutputs
from interplay.core.subsets import Floats, Integers, Masks, to_keys

if TYPE_CHECKING:
    from interplay.adapters.tabular.game import RowGame
    from interplay.adapters.tabular.trees.ensemble import Ensemble

_CHEAP_TABLE, _LARGEST_TABLE = 16, 20


class TreeGame(Game):
    """The route is chosen at first use, since PredDiff draws from the model itself and needs no leaves."""

    def __init__(self, ordinary: "RowGame") -> None:
        self._ordinary, self.players = ordinary, ordinary.players

    @cached_property
    def _chosen(self) -> Game:
        ordinary = self._ordinary
        try:
            if isinstance(ensemble := ordinary.setup.ensemble, UnsuitedError):
                raise UnsuitedError(str(ensemble))
            game = _LeafGame(ordinary, ensemble)
            ensemble.check(ordinary.row, game.features)
        except UnsuitedError as reason:
            ordinary.facts = replace(ordinary.facts, route=f"from the model, not its leaves, since {reason}")
            return ordinary
        return game

    def __getattr__(self, name: str) -> Any:
        if name not in ("facts", "batch_size"):
            raise AttributeError(name)
        return getattr(self._chosen, name)

    n_samples: Any = property(lambda self: self._chosen.n_samples)
    default_budget: Any = property(lambda self: self._chosen.default_budget)
    can_perturb: Any = property(lambda self: self._ordinary.can_perturb)

    def evaluate(self, masks: Masks) -> tuple[Floats, Integers]:
        return self._chosen.evaluate(masks)

    def estimate_scores(self, masks: Masks, draws: int, rng: np.random.Generator) -> tuple[Floats, int]:
        return self._chosen.estimate_scores(masks, draws, rng)

    def table_rows(self) -> float:
        return self._chosen.table_rows()

    def shapley_values(self) -> tuple[Floats, float] | None:
        return self._chosen.shapley_values() if isinstance(self._chosen, _LeafGame) else None

    def pair_interactions(self) -> Floats:
        return self._chosen.pair_interactions()

    def perturbed(self, seed: int) -> Game:
        return self._chosen.perturbed(seed)

    def rerun(self, seed: int) -> Game:
        return self._chosen.rerun(seed)

    def identity(self) -> object:
        return self._ordinary.identity()

    def fingerprint(self) -> Floats:
        return self._ordinary.fingerprint()

    def shelved(self, shelf: Any) -> Game:
        return TreeGame(self._ordinary.shelved(shelf))

    def sample_outputs(self) -> SampleOutputs:
        return self._ordinary.sample_outputs()


class _LeafGame(Game):
    def __init__(self, ordinary: "RowGame", ensemble: "Ensemble") -> None:
        self._leaves, (self._values, self._constant) = ensemble.leaves, ensemble.scoring(ordinary.readout)
        self.features = ensemble.features(ordinary.row[None])[0]
        self._fails = self._leaves.fails(self.features)
        masking = f"{self._leaves.rows:,} of {len(ordinary.setup.table.background):,} background rows (marginal)"
        facts = replace(ordinary.facts, masking=masking, route="exact, from the trees' leaves")

        def perturb(seed: int) -> Game:
            return _LeafGame(ordinary.perturbed(seed), ensemble)  # type: ignore[arg-type]

        super().__init__(
            self,
            ordinary.players,
            perturb if ordinary.can_perturb else None,
            facts=facts,
            batch_size=1 << _LARGEST_TABLE,
        )

    @cached_property
    def _table(self) -> Floats:
        return self._leaves.table(self._values, self._fails) + self._constant

    def _evaluate(self, masks: Masks) -> tuple[Floats, int]:
        if len(self.players) <= _LARGEST_TABLE and len(masks) > 256:
            return self._table[to_keys(masks)], 0
        return self._leaves.scores(self._values, self._fails, masks) + self._constant, 0

    def evaluate(self, masks: Masks) -> tuple[Floats, Integers]:
        if len(self.players) > _CHEAP_TABLE:
            return super().evaluate(masks)
        return self._table[to_keys(masks)], np.zeros(len(masks), np.int64)

    def table_rows(self) -> float:
        return 0

    def shapley_values(self) -> tuple[Floats, float]:
        values, empty = self._leaves.shapley(self._values, self._fails)
        return values, empty + self._constant

    def pair_interactions(self) -> Floats:
        return self._leaves.pairs(self._values, self._fails)
