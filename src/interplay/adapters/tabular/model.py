"""Games from a model and a row of a table."""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from interplay._utils.validation import (
    check_choice,
    check_int,
)
from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.columns import Columns
from interplay.adapters.tabular.game import RowGame
from interplay.adapters.tabular.imputers import Marginal, TableMasker, fit_imputer
from interplay.adapters.tabular.imputers.marginal import Rows
from interplay.adapters.tabular.noise import Noise
from interplay.adapters.tabular.trees.game import TreeGame
from interplay.adapters.tabular.trees.reading import UnsuitedError, is_ensemble
from interplay.backends import estimators
from interplay.backends.torch import is_torch, require_repeatable, rounding
from interplay.core.batching import Batcher
from interplay.core.dynamic_batching import pooled
from interplay.core.game import Game, check_player_count
from interplay.core.outputs import as_outputs
from interplay.core.readout import Returns, choose_readout
from interplay.core.subsets import Floats

if TYPE_CHECKING:
    from interplay.adapters.tabular.trees.ensemble import Ensemble

_PROBED_ROWS = 32
_MOST_VALUES = 1 << 22  # in a batch of model input


def tabular(
    model: Any,
    row: Any,
    background: Any,
    *,
    target: Any = None,
    output: str | None = None,
    groups: Mapping[Any, Any] | None = None,
    imputer: Any = None,
    noise: float | Noise = 0.05,
    score: Callable[[Any], Any] | None = None,
    returns: Returns | None = None,
    classes: Sequence[Any] | None = None,
    names: Sequence[str] | None = None,
    use_leaves: bool = True,
    seed: int = 0,
    batch_size: int | None = None,
) -> Game:
    """The game of a row's columns. `background` is rows like it, which say what a removed column could have been.

    `model` is a scikit-learn, XGBoost or LightGBM model, a PyTorch module, or a function from rows to outputs.
    `target` is a class (default: the predicted one) or a pair to contrast. `output` is the scale (default: the one
    on which the model adds up). `groups` maps a name to columns that form one player. `imputer` says what stands
    in for removed columns (default: background rows). `score` turns the model's outputs into the number to
    explain. `returns` and `classes` describe a function's outputs, and `names` an array's columns.
    A tree ensemble is scored exactly from its leaves, over the whole background, unless `use_leaves` is off.
    """
    options = {name: value for name, value in locals().items() if name not in ("model", "row", "background")}
    setup = TabularModel(model, row, background, **options)
    if len(rows := setup.table.columns.rows) != 1:
        raise ValueError(f"tabular explains one row, but got {len(rows)}. For several, use tabular_many.")
    return setup.game(rows[0])


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Loading Numba makes so many lasting objects that looking for garbage among them takes a fifth of its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class TabularModel:
    """All that the games of one model and background share."""

    def __init__(self, model: Any, rows: Any, background: Any, **options: Any) -> None:
        """The options, and their defaults, are those of `tabular`."""
        defaults = tabular.__kwdefaults__ or {}
        for name in options:
            check_choice("option", name, defaults)
        given = SimpleNamespace(**defaults | options)
        self.model = model = estimators.unwrap(model)
        expected = estimators.feature_names(model, getattr(background, "columns", ()))
        columns = Columns(background, rows, expected, given.names)
        self.table = Background(columns, given.groups)
        check_player_count(len(self.table.players))
        self.noise = given.noise if isinstance(given.noise, Noise) else Noise(given.noise)
        self.sampler = fit_imputer("marginal" if given.imputer is None else given.imputer, self.table)
        self.seeds = self.sampler.draw_for_game(np.random.default_rng(check_int("seed", given.seed, 0)))
        cached = 8192 if is_torch(model) else 32768  # a network's layers should stay in the processor's cache
        self.batcher = Batcher(
            min(cached, _MOST_VALUES // len(columns.names)) if given.batch_size is None else given.batch_size
        )
        probed = self.table.sample[:: -(-len(self.table.sample) // _PROBED_ROWS)]
        self.predictor = estimators.predictor(model, columns.decode(probed.copy()), given.output)
        self._score, self._target, self._imputer = given.score, given.target, given.imputer
        self.samples = self.run(probed)
        require_repeatable(model, self.samples[::2], self.run(probed[::2]))
        self._has_leaves = (
            given.use_leaves and not given.score and isinstance(self.sampler, Rows) and is_ensemble(model)
        )
        self._output = "margin" if given.output is None and self.predictor.margin else given.output
        self._returns = "values" if given.score else given.returns or self.predictor.returns
        self._classes = None if given.score else self.predictor.classes if given.classes is None else given.classes

    def outputs(self, rows: Floats) -> Floats:
        return pooled(self._outputs, rows, self.batcher.size)

    def _outputs(self, rows: Floats) -> Floats:
        return self._read(self.table.columns.decode(rows), len(rows))

    def _read(self, inputs: Any, count: int) -> Floats:
        outputs = self.predictor(inputs)
        return as_outputs(outputs if self._score is None else self._score(outputs), count)

    def given(self, rows: Any) -> Floats:
        """The outputs for rows of the user's, which may hold values that the background does not."""
        columns = self.table.columns
        other = Columns(columns.decode(self.table.sample[:1].copy()), rows)
        return self.batcher.run(
            len(other.rows), lambda batch: self._read(other.decode(other.rows[batch]), len(other.rows[batch]))
        )

    @cached_property
    def conditional(self) -> TableMasker:
        return self.sampler if self._imputer is not None else fit_imputer("conditional", self.table)

    @cached_property
    @_without_collecting()
    def ensemble(self) -> "Ensemble | UnsuitedError":
        from interplay.adapters.tabular.trees.ensemble import Ensemble  # Numba is slow to import

        try:
            return Ensemble(self, self.seeds if isinstance(self._imputer, Marginal) else self.table.background)
        except UnsuitedError as reason:
            return reason
        except Exception as error:  # whatever Treelite cannot read, the model itself can still score
            return UnsuitedError(f"the trees could not be read ({type(error).__name__})")

    def run(self, rows: Floats) -> Floats:
        """Never pooled: what is being set up for all rows must not be suspended, or each row would set it up."""
        return self.batcher.run(len(rows), lambda batch: self._outputs(rows[batch].copy()))  # a model may write to it

    def game(self, row: Floats) -> Game:
        own, target = self.outputs(row[None].copy()), self._target
        if target is None and self.predictor.decide and not self._score:
            target = np.asarray(self._classes, object)[
                self.predictor.decide(self.table.columns.decode(row[None].copy()))
            ]
        readout = choose_readout(
            np.vstack([own, self.samples]),
            target,
            self._output,
            self._returns,
            self._classes,
            self.predictor.floor,
        )
        game = RowGame(self, row, readout, self.seeds, rounding(self.model, own))
        game.own = own[0]
        return TreeGame(game) if self._has_leaves else game
