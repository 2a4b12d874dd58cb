"""The game of a row under a tree ensemble: from the leaves where they can give it, and else from the model."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

import numpy as np
from msgspec.structs import replace

from interplay._utils.progress import counting
from interplay.adapters.tabular.game import RowAdapter, RowGame, TableSetup
from interplay.adapters.tabular.trees.nodes import UnsupportedTreesError
from interplay.core.cache.memory import MemoryCache
from interplay.core.evaluator import Evaluator
from interplay.core.exact_values import ExactValues
from interplay.core.facts import LEAVES_ROUTE, Facts
from interplay.core.game import DEFAULT_BUDGET, Game
from interplay.core.protocols import Evaluation
from interplay.core.readout import Readout
from interplay.core.subsets import Floats, Masks, to_keys

if TYPE_CHECKING:
    from interplay.adapters.tabular.trees.ensemble import Ensemble

# The whole table is computed for any mask up to the first number of players, and for many masks up to the second.
_ALWAYS_TABLE_PLAYERS = 16
_MAX_TABLE_PLAYERS = 20
_MASKS_WORTH_A_TABLE = 256


@dataclass(frozen=True, eq=False)
class LazyEnsemble:
    """Reads a model's trees when they are first needed, since Numba is slow to load and PredDiff needs no leaves."""

    setup: TableSetup
    background_rows: Floats

    @cached_property
    def value(self) -> "Ensemble | UnsupportedTreesError":
        with _garbage_collection_paused():
            from interplay.adapters.tabular.trees.ensemble import Ensemble

            try:
                setup = self.setup
                return Ensemble(setup.model, setup.background, self.background_rows, setup.masker_is_default)
            except UnsupportedTreesError as reason:
                return reason
            except Exception as error:  # Whatever Treelite cannot read, the model itself can still score.
                return UnsupportedTreesError(f"the trees could not be read ({type(error).__name__})")

    def with_setup(self, setup: TableSetup) -> "LazyEnsemble":
        """The trees for wider columns. They are not read again if they have been read."""
        other = LazyEnsemble(setup, self.background_rows)
        read = vars(self).get("value")
        if read is not None and not isinstance(read, UnsupportedTreesError):
            read = read.with_columns(setup.model, setup.background)
        if read is not None:
            vars(other)["value"] = read
        return other

    def exact_values(self, rows: Floats, readouts: Sequence[Readout], with_pairs: bool) -> ExactValues | None:
        """The values of encoded rows, held to the model's own predictions. None if they take masks after all."""
        if isinstance(self.value, UnsupportedTreesError):
            return None
        try:
            return self.value.exact_values(rows, readouts, with_pairs)
        except UnsupportedTreesError:
            return None


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """Loading Numba makes so many lasting objects that looking for garbage among them takes a fifth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class RowCheck:
    """Checks the leaves on a row once, for all its targets and perturbed copies.

    Attributes:
        output: The model's output for the row, if that is known already.
    """

    def __init__(self, ensemble: LazyEnsemble, adapter: RowAdapter) -> None:
        self.ensemble = ensemble
        self.output: Floats | None = None
        self._adapter = adapter
        self._has_passed = False

    def require(self, ensemble: "Ensemble", features: Floats, adapter: RowAdapter) -> None:
        """`features` are those of the row of `adapter`, which may be a perturbed one."""
        if not self._has_passed:
            row = self._adapter.row
            if adapter is not self._adapter:
                features = ensemble.features(row[None])[0]
            ensemble.check_row(row, features, self.output, partial(adapter.setup.model.outputs, call=adapter.call))
            self._has_passed = True


class _LeafScores:
    """One row's exact scores for one readout."""

    def __init__(self, row_check: RowCheck, adapter: RowAdapter, readout: Readout) -> None:
        ensemble = row_check.ensemble.value
        if isinstance(ensemble, UnsupportedTreesError):
            raise UnsupportedTreesError(str(ensemble))
        self._ensemble = ensemble
        self._score = ensemble.linear_score(readout)
        self._n_players = len(adapter.setup.background.players)
        self._features = ensemble.features(adapter.row[None])[0]
        row_check.require(ensemble, self._features, adapter)
        self.leaves = ensemble.leaves_for(adapter.row[None], self._features[None])

    @cached_property
    def _memory(self) -> MemoryCache:
        return MemoryCache()

    @cached_property
    def _table(self) -> Floats:
        return self.leaves.table(self._features, self._score.values) + self._score.constant

    def scores(self, masks: Masks) -> Floats:
        if masks.shape[1] <= _ALWAYS_TABLE_PLAYERS:
            with counting(0 if "_table" in vars(self) else 2 ** masks.shape[1]):
                return self._table[to_keys(masks)]
        return self._memory.get_or_compute_masks(masks, lambda new: [self._compute(new)[:, None]])[:, 0]

    def _compute(self, masks: Masks) -> Floats:
        with counting(len(masks)):
            if masks.shape[1] <= _MAX_TABLE_PLAYERS and len(masks) > _MASKS_WORTH_A_TABLE:
                return self._table[to_keys(masks)]
            return self.leaves.scores(self._features, self._score.values, masks) + self._score.constant

    def shapley_values(self) -> tuple[Floats, float]:
        values = self.leaves.values(self._features[None], self._score.values[:, None])
        return values[0, 0], self._ensemble.baseline(self._score)

    def pair_interactions(self) -> Floats:
        pairs = self.leaves.pair_players
        indices = self.leaves.values(self._features[None], self._score.values[:, None], pairs)[0, 0, self._n_players :]
        matrix = np.zeros((self._n_players, self._n_players))
        matrix[pairs[:, 0], pairs[:, 1]] = indices
        return matrix + matrix.T


class TreeGame(RowGame):
    """On the leaves a score needs no row of model input. Outputs for each sample always come from the model."""

    def __init__(
        self,
        evaluator: Evaluator,
        readout: Readout,
        rounding: float | None,
        row_check: RowCheck,
        original_output: Floats | None = None,
    ) -> None:
        super().__init__(evaluator, readout, rounding, original_output)
        self._row_check = row_check
        if original_output is not None:
            row_check.output = original_output

    def _assemble(
        self, players: tuple[str, ...], evaluator: Evaluator, readout: Readout, facts: Facts, can_perturb: bool
    ) -> None:
        super()._assemble(players, evaluator, readout, facts, can_perturb)
        vars(self).pop("_route", None)  # A copy may have another readout.

    @cached_property
    def _route(self) -> _LeafScores | UnsupportedTreesError:
        if self._readout.column is None:
            return UnsupportedTreesError("no output is chosen")
        try:
            return _LeafScores(self._row_check, self._adapter, self._readout)
        except UnsupportedTreesError as reason:
            return reason

    @property
    def _is_on_leaves(self) -> bool:
        return isinstance(self._route, _LeafScores)

    @property
    def facts(self) -> Facts:
        if isinstance(self._route, UnsupportedTreesError):
            return replace(super().facts, route=f"from the model, not its leaves, since {self._route}")
        n_background = len(self._adapter.setup.background.rows)
        masking = f"{self._route.leaves.n_background_rows:,} of {n_background:,} background rows (marginal)"
        is_whole = self._route.leaves.n_background_rows == n_background
        return replace(super().facts, masking=masking, route=f"exact, {LEAVES_ROUTE}" if is_whole else LEAVES_ROUTE)

    @property
    def n_samples(self) -> int:
        return 1 if self._is_on_leaves else super().n_samples

    @property
    def default_budget(self) -> float:
        return DEFAULT_BUDGET if self._is_on_leaves else super().default_budget

    def table_rows(self) -> float:
        return 0 if self._is_on_leaves else super().table_rows()

    def evaluate(self, masks: Masks) -> Evaluation:
        if isinstance(self._route, UnsupportedTreesError):
            return super().evaluate(masks)
        return Evaluation(self._route.scores(masks), np.zeros(len(masks), np.int64))

    def shapley_values(self) -> tuple[Floats, float] | None:
        return self._route.shapley_values() if isinstance(self._route, _LeafScores) else None

    def pair_interactions(self) -> Floats:
        return cast(_LeafScores, self._route).pair_interactions()

    def rerun(self, seed: int) -> Game:
        return self.perturbed(seed) if self._is_on_leaves else super().rerun(seed)

    def off_the_leaves(self, reason: str) -> "TreeGame":
        """This game, scored by the model itself."""
        ensemble = LazyEnsemble(self._adapter.setup, self._row_check.ensemble.background_rows)
        vars(ensemble)["value"] = UnsupportedTreesError(reason)
        game = self._copy(self._evaluator, self._readout)
        game._row_check = RowCheck(ensemble, self._adapter)
        game._raw_variants = {}
        return game

    def _on_other_input(self, evaluator: Evaluator) -> Game:
        return TreeGame(evaluator, self._readout, self._facts.rounding, self._row_check)
