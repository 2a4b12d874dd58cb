"""A model and its background, set up once for the games of any number of rows."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from interplay._utils.types import Model, ModelInput
from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.calling import choose_predictor, expected_columns
from interplay.adapters.tabular.columns import Columns
from interplay.adapters.tabular.game import RowAdapter, RowGame, TableSetup
from interplay.adapters.tabular.imputers import Marginal, fit_imputer
from interplay.adapters.tabular.imputers.base import TableMasker
from interplay.adapters.tabular.imputers.marginal import MarginalMasker
from interplay.adapters.tabular.linear.game import LinearGame
from interplay.adapters.tabular.noise import Noise
from interplay.adapters.tabular.options import TabularOptions
from interplay.adapters.tabular.readouts import Predictions, Readouts
from interplay.adapters.tabular.row_model import CallModel, RowModel, call_directly
from interplay.adapters.tabular.sources import RowSource
from interplay.adapters.tabular.trees.game import LazyEnsemble, RowCheck, TreeGame
from interplay.adapters.tabular.trees.reading import is_ensemble
from interplay.backends import estimators
from interplay.backends.compute_options import in_precision
from interplay.backends.devices import on_device
from interplay.backends.linear import has_coefficients
from interplay.backends.torch import rounding
from interplay.core.evaluator import Evaluator
from interplay.core.exact_values import ExactValues, SupportsExactValues
from interplay.core.game import Game, check_player_count
from interplay.core.imputed_game import draw_samples
from interplay.core.masker import Masker
from interplay.core.outputs import require_repeatable
from interplay.core.precision import check_precision
from interplay.core.protocols import SupportsShapley
from interplay.core.readout import Readout
from interplay.core.subsets import Floats, Integers, Masks

if TYPE_CHECKING:
    from interplay.adapters.tabular.linear.form import LinearForm

# About this many background rows are run, to see what the model's outputs are.
EXAMPLE_ROWS = 32
# This many must get the same outputs as a matrix that they get as a frame.
_COMPARED_ROWS = 1024


class PreparedModel:
    """Makes the games of encoded rows.

    Args:
        model: The user's model.
        rows: The user's rows or a `RowSource`, which the encoding must hold too. None if none are known yet.
        background: The user's background.
        options: Those of `tabular`.

    Attributes:
        setup: What the games share.
        ensemble: The model's trees, if its games may be scored from their leaves.
    """

    def __init__(self, model: Model, rows: ModelInput, background: ModelInput, options: TabularOptions) -> None:
        check_precision(options.precision)
        model = self._model = on_device(model, options.device)
        columns = _fit_columns(model, rows, background, options.names)
        table = Background(columns, options.groups)
        check_player_count(len(table.players))
        noise = options.noise if isinstance(options.noise, Noise) else Noise(options.noise)
        masker = fit_imputer("marginal" if options.imputer is None else options.imputer, table)
        self._samples = draw_samples(masker, options.seed)

        step = -(-len(table.sample) // EXAMPLE_ROWS)
        examples = table.sample[::step]
        predictor = choose_predictor(model, table, examples, options.output, options.returns, options.score is not None)
        model = estimators.unwrap(model)
        row_model = RowModel(model, predictor, options.score, table, options.batch_size)
        example_outputs = row_model.run(examples)
        repeated = example_outputs[::2]
        require_repeatable(repeated, row_model.run(examples[::2]), rounding(model, repeated))

        self.setup = TableSetup(row_model, table, masker, options.imputer is None, noise, example_outputs)
        self.ensemble: LazyEnsemble | None = None
        may_be_exact = options.use_leaves and options.score is None and isinstance(masker, MarginalMasker)
        # The exact routes take the whole background, unless the user has asked for a number of rows.
        averaged_rows = self._samples if isinstance(options.imputer, Marginal) else table.rows
        if may_be_exact and is_ensemble(model):
            self.ensemble = LazyEnsemble(self.setup, averaged_rows)
        self._linear: LinearForm | None = None
        if may_be_exact and has_coefficients(estimators.split_pipeline(model)[1]):
            from interplay.adapters.tabular.linear import form  # SciPy is slow to load.

            self._linear = form.LinearForm(self.setup, averaged_rows)
        self._is_exact = False  # Whether `warm_up` found that scores need no draws.
        self._options = options
        self._readouts = _readouts(self.setup, options)

    @property
    def columns(self) -> Columns:
        return self.setup.background.columns

    def warm_up(self) -> None:
        """Do now what the first game would otherwise do for all: the background's statistics, and reading the trees."""
        self.setup.model.try_matrices(self.setup.background.shuffled(_COMPARED_ROWS))
        game = self.game(self.setup.background.rows[0])
        if isinstance(self.setup.masker, MarginalMasker):  # The copies for late rows then share what these compute.
            self.setup.masker.balance(self._samples)
        for each in game.for_targets().values() if game.targets and game.target is None else [game]:
            has_values = isinstance(each, SupportsShapley) and each.shapley_values() is not None
            self._is_exact = has_values and not isinstance(self._options.imputer, Marginal)

    def including(self, rows: ModelInput, known: tuple[Floats, Masks] | None = None) -> "tuple[PreparedModel, Floats]":
        """The set-up for rows that come later, and their encoding. This one is left as it is.

        Args:
            rows: The user's rows. Of a `RowSource`, only its witnesses are encoded.
            known: As for `Columns.including`.
        """
        if isinstance(rows, RowSource):
            rows = rows.witnesses(self.columns)
        found = self.columns.including(rows, known)
        if found is None:
            return self._set_up_anew(rows)
        columns, encoded = found
        return self if columns is self.columns else self._with_columns(columns), encoded

    def _set_up_anew(self, rows: ModelInput) -> "tuple[PreparedModel, Floats]":
        """For a row that changes the kind of a column, as a 2 among booleans does."""
        columns = self.columns
        if columns.named:
            rows = columns.frame_of(rows).set_axis(columns.labels, axis=1)
        prepared = PreparedModel(self._model, rows, columns.decode(columns.background.copy()), self._options)
        return prepared, prepared.columns.rows

    def _with_columns(self, columns: Columns) -> "PreparedModel":
        """A copy that shares all that was fitted, since the background's encoded values stay the same."""
        setup = self.setup
        table = setup.background.with_columns(columns)
        masker = setup.masker
        if not isinstance(masker, TableMasker) and self._options.imputer is not None:
            masker = fit_imputer(self._options.imputer, table)  # The user's own gets decoded rows.
        model = setup.model.with_background(table)
        other = copy.copy(self)
        other.setup = replace(setup, model=model, background=table, masker=masker, narrower=setup)
        other._readouts = _readouts(other.setup, self._options)
        if self.ensemble is not None:
            other.ensemble = self.ensemble.with_setup(other.setup)
        if self._linear is not None:
            other._linear = self._linear.with_setup(other.setup)
        return other

    def game_of_late_row(self, row: Floats) -> Game:
        """The game of an encoded row, with the draws that it would have had if the set-up had known it."""
        masker = self.setup.masker
        if self._is_exact or not isinstance(masker, MarginalMasker):
            return self.game(row)
        own = masker.for_late_row(row)
        samples = self._samples if own is masker else draw_samples(own, self._options.seed)
        return self._game(row, call_directly, own, samples)

    def game(self, row: Floats, call: CallModel = call_directly) -> Game:
        """The game of an encoded row. All its calls to the model go through `call`."""
        return self._game(row, call, self.setup.masker, self._samples)

    def _game(self, row: Floats, call: CallModel, masker: Masker, samples: Floats) -> Game:
        model = self.setup.model
        original_output = model.outputs(row[None].copy(), call)
        readout = self._readouts.of_row(row, original_output)
        adapter = RowAdapter(self.setup, row, call)
        evaluator = Evaluator(adapter, masker, samples, model.batcher)
        half_rounding = rounding(model.model, original_output)
        game: RowGame
        if self._linear is not None:
            game = LinearGame(evaluator, readout, half_rounding, self._linear, original_output[0])
        elif self.ensemble is None:
            game = RowGame(evaluator, readout, half_rounding, original_output[0])
        else:
            game = TreeGame(evaluator, readout, half_rounding, RowCheck(self.ensemble, adapter), original_output[0])
        return in_precision(game, model.model, self._options.precision)

    def predictions(self, rows: Floats) -> Predictions:
        """The outputs of encoded rows, from one call for each batch, and the readout that each row's game has."""
        return self._readouts.of_rows(rows, self.setup.model.run(rows))

    def decisions(self, rows: Floats) -> Integers | None:
        """The index of each encoded row's predicted class, or None if that is the one with the largest output."""
        model = self.setup.model
        rule = model.predictor.decide
        if rule is None or model.score is not None:
            return None

        def decide(part: slice) -> Floats:
            return np.array(rule.of_rows(self.columns.decode(rows[part].copy())), float)

        return model.batcher.run(len(rows), decide).astype(np.int64)

    def common_readout(self, any_target: bool) -> Readout | None:
        """The readout of every row, if their outputs cannot change it; with `any_target`, in more than its target."""
        return self._readouts.common(any_target)

    def exact_values(self, rows: Floats, readouts: Sequence[Readout], with_pairs: bool) -> ExactValues | None:
        """The Shapley values of encoded rows, if the model's structure gives them without masks."""
        form: SupportsExactValues | None = self.ensemble or self._linear
        return None if form is None else form.exact_values(rows, readouts, with_pairs)


def require_one_row(n_rows: int) -> None:
    if n_rows != 1:
        raise ValueError(
            f"tabular explains one row, but got {n_rows}. For several, use tabular_many or TabularModel.games."
        )


def _readouts(setup: TableSetup, options: TabularOptions) -> Readouts:
    return Readouts(setup.model.predictor, setup.example_outputs, options, setup.background.columns.decode_row)


def _fit_columns(model: Model, rows: ModelInput, background: ModelInput, names: Sequence[str] | None) -> Columns:
    expected = expected_columns(model, background)
    if not isinstance(rows, RowSource):
        return Columns(background, rows, expected, names)
    columns = Columns(background, rows.head(), expected, names)
    witnesses = rows.witnesses(columns)
    return columns if len(witnesses) == len(columns.rows) else Columns(background, witnesses, expected, names)
