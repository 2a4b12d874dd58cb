"""A model and its background, set up once for the games of any number of rows."""

from collections.abc import Sequence

from interplay._utils.types import Model, ModelInput
from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.calling import choose_predictor, expected_columns
from interplay.adapters.tabular.columns import Columns
from interplay.adapters.tabular.game import RowAdapter, RowGame, TableSetup
from interplay.adapters.tabular.imputers import Marginal, fit_imputer
from interplay.adapters.tabular.imputers.marginal import MarginalMasker
from interplay.adapters.tabular.noise import Noise
from interplay.adapters.tabular.options import TabularOptions
from interplay.adapters.tabular.readouts import Predictions, Readouts
from interplay.adapters.tabular.row_model import CallModel, RowModel, call_directly
from interplay.adapters.tabular.trees.game import LazyEnsemble, RowCheck, TreeGame
from interplay.adapters.tabular.trees.reading import is_ensemble
from interplay.backends import estimators
from interplay.backends.computing import in_precision
from interplay.backends.devices import on_device
from interplay.backends.torch import rounding
from interplay.core.evaluator import Evaluator
from interplay.core.exact_values import ExactValues
from interplay.core.game import Game, check_player_count
from interplay.core.imputed_game import draw_samples
from interplay.core.outputs import require_repeatable
from interplay.core.precision import check_precision
from interplay.core.readout import Readout
from interplay.core.subsets import Floats

# About this many background rows are run, to see what the model's outputs are.
_EXAMPLE_ROWS = 32


class PreparedModel:
    """Makes the games of encoded rows.

    Args:
        model: The user's model.
        rows: Rows that the encoding must hold beside the background's, if any are known yet.
        background: The user's background.
        options: Those of `tabular`.

    Attributes:
        setup: What the games share.
        ensemble: The model's trees, if its games may be scored from their leaves.
    """

    def __init__(self, model: Model, rows: ModelInput, background: ModelInput, options: TabularOptions) -> None:
        check_precision(options.precision)
        model = on_device(model, options.device)
        columns = Columns(background, rows, expected_columns(model, background), options.names)
        table = Background(columns, options.groups)
        check_player_count(len(table.players))
        noise = options.noise if isinstance(options.noise, Noise) else Noise(options.noise)
        masker = fit_imputer("marginal" if options.imputer is None else options.imputer, table)
        self._samples = draw_samples(masker, options.seed)

        step = -(-len(table.sample) // _EXAMPLE_ROWS)
        examples = table.sample[::step]
        predictor = choose_predictor(model, table, examples, options.output, options.returns, options.score is not None)
        model = estimators.unwrap(model)
        row_model = RowModel(model, predictor, options.score, table, options.batch_size)
        example_outputs = row_model.run(examples)
        repeated = example_outputs[::2]
        require_repeatable(repeated, row_model.run(examples[::2]), rounding(model, repeated))

        self.setup = TableSetup(row_model, table, masker, options.imputer is None, noise, example_outputs)
        self.ensemble: LazyEnsemble | None = None
        if options.use_leaves and options.score is None and isinstance(masker, MarginalMasker) and is_ensemble(model):
            # The leaves take the whole background, unless the user has asked for a number of rows.
            self.ensemble = LazyEnsemble(
                self.setup, self._samples if isinstance(options.imputer, Marginal) else table.rows
            )
        self._options = options
        self._readouts = Readouts(self.setup, options)

    @property
    def columns(self) -> Columns:
        return self.setup.background.columns

    def game(self, row: Floats, call: CallModel = call_directly) -> Game:
        """The game of an encoded row. All its calls to the model go through `call`."""
        model = self.setup.model
        original_output = model.outputs(row[None].copy(), call)
        readout = self._readouts.of_row(row, original_output)
        adapter = RowAdapter(self.setup, row, call)
        evaluator = Evaluator(adapter, self.setup.masker, self._samples, model.batcher)
        half_rounding = rounding(model.model, original_output)
        if self.ensemble is None:
            game = RowGame(evaluator, readout, half_rounding, original_output[0])
        else:
            game = TreeGame(evaluator, readout, half_rounding, RowCheck(self.ensemble, adapter), original_output[0])
        return in_precision(game, model.model, self._options.precision)

    def predictions(self, rows: Floats) -> Predictions:
        """The outputs of encoded rows, from one call for each batch, and the readout that each row's game has."""
        return self._readouts.of_rows(rows, self.setup.model.run(rows))

    def exact_values(self, rows: Floats, readouts: Sequence[Readout], with_pairs: bool) -> ExactValues | None:
        """The Shapley values of encoded rows, if the model's structure gives them without masks."""
        exact_values = getattr(self.ensemble, "exact_values", None)
        return None if exact_values is None else exact_values(rows, readouts, with_pairs)
