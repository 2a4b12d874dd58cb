"""Games from a model and a row of a table."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from interplay._utils.types import Label, Model, ModelInput, ScoreFunction, Target
from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.calling import choose_predictor, expected_columns
from interplay.adapters.tabular.columns import Columns
from interplay.adapters.tabular.game import RowAdapter, RowGame, TableSetup
from interplay.adapters.tabular.imputers import ImputerOption, Marginal, fit_imputer
from interplay.adapters.tabular.imputers.marginal import MarginalMasker
from interplay.adapters.tabular.noise import Noise
from interplay.adapters.tabular.row_model import CallModel, RowModel, call_directly
from interplay.adapters.tabular.trees.game import LazyEnsemble, RowCheck, TreeGame
from interplay.adapters.tabular.trees.reading import is_ensemble
from interplay.backends import estimators
from interplay.backends.computing import in_precision
from interplay.backends.devices import on_device
from interplay.backends.torch import rounding
from interplay.core.evaluator import Evaluator
from interplay.core.game import Game, check_player_count
from interplay.core.imputed_game import draw_samples
from interplay.core.outputs import require_repeatable
from interplay.core.precision import check_precision
from interplay.core.readout import Readout, Returns
from interplay.core.readout_choice import choose_readout
from interplay.core.subsets import Floats

# About this many background rows are run, to see what the model's outputs are.
_EXAMPLE_ROWS = 32


def tabular(
    model: Model,
    row: ModelInput,
    background: ModelInput,
    *,
    target: Target = None,
    output: str | None = None,
    groups: Mapping[Hashable, object] | None = None,
    imputer: ImputerOption | None = None,
    noise: float | Noise = 0.05,
    score: ScoreFunction | None = None,
    returns: Returns | None = None,
    classes: Sequence[Label] | None = None,
    names: Sequence[str] | None = None,
    use_leaves: bool = True,
    device: str = "auto",
    precision: str = "auto",
    seed: int = 0,
    batch_size: int | None = None,
) -> Game:
    """Make the game of a row's columns.

    Args:
        model: A model of scikit-learn, XGBoost, LightGBM, CatBoost, statsmodels, PyTorch or Keras, an ONNX Runtime
            session, or a function from rows to outputs.
        row: The row to explain.
        background: Rows like it, usually the training set. They say what a removed column could have been.
        target: A class or an output, or a pair to contrast. By default it is the second of two classes, and the
            predicted one of more. "predicted" always asks for the latter.
        output: The scale: "log-odds", "probability", "margin" or "prediction"; by default the one on which the
            model adds up.
        groups: For each name, the columns that form one player.
        imputer: What stands in for removed columns; by default background rows.
        noise: How far the row is perturbed, as a share of each column's standard deviation.
        score: Turns what the model's own call returns into the number to explain. That call is `predict_proba`, or
            else `decision_function` or `predict`. For another, pass that method as the model.
        returns: What the model, or `score`, returns:
            "logits", "probabilities", "votes", "labels", "margins" or "values".
        classes: The names of a function's outputs.
        names: The names of an array's columns.
        use_leaves: Whether a tree ensemble is scored exactly from its leaves, over the whole background.
        device: Where a PyTorch module runs; by default where it is. For another device it is copied.
        precision: "float32" or "bfloat16", for a PyTorch module. By default `Concise` takes bfloat16 for a large one,
            where that is fast and hardly changes the scores.
        seed: Picks the imputer's draws.
        batch_size: The most rows that the model gets at once.

    Returns:
        A game with one player for each column or group.

    Example:
        >>> import pandas as pd
        >>> import interplay as ip
        >>> rows = pd.DataFrame({"price": [3.0, 0.0], "sold": [5.0, 0.0], "tax": [1.0, 1.0]})
        >>> game = ip.tabular(lambda d: d.price * d.sold - d.tax, rows.iloc[0], rows)
        >>> ip.explain(game).terms.players[0]
        ('price', 'sold')
    """
    options = TabularOptions(
        target,
        output,
        groups,
        imputer,
        noise,
        score,
        returns,
        classes,
        names,
        use_leaves,
        seed,
        batch_size,
        device,
        precision,
    )
    prepared = TabularModel(model, row, background, options)
    if len(prepared.rows) != 1:
        raise ValueError(f"tabular explains one row, but got {len(prepared.rows)}. For several, use tabular_many.")
    return prepared.game(prepared.rows[0])


@dataclass(frozen=True, eq=False)
class TabularOptions:
    """The options of `tabular`."""

    target: Target
    output: str | None
    groups: Mapping[Hashable, object] | None
    imputer: ImputerOption | None
    noise: float | Noise
    score: ScoreFunction | None
    returns: Returns | None
    classes: Sequence[Label] | None
    names: Sequence[str] | None
    use_leaves: bool
    seed: int
    batch_size: int | None
    device: str
    precision: str


class TabularModel:
    """A model that is set up once, to make the games of some rows.

    Attributes:
        rows: The rows to explain, encoded as floats.
        setup: What their games share.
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

        self.rows = columns.rows
        self.setup = TableSetup(row_model, table, masker, options.imputer is None, noise, example_outputs)
        self.ensemble: LazyEnsemble | None = None
        if options.use_leaves and options.score is None and isinstance(masker, MarginalMasker) and is_ensemble(model):
            # The leaves take the whole background, unless the user has asked for a number of rows.
            self.ensemble = LazyEnsemble(
                self.setup, self._samples if isinstance(options.imputer, Marginal) else table.rows
            )
        self._options = options

    def game(self, row: Floats, call: CallModel = call_directly) -> Game:
        """The game of one of the `rows`. All its calls to the model go through `call`."""
        model = self.setup.model
        original_output = model.outputs(row[None].copy(), call)
        readout = self._readout(row, original_output)
        if readout.returns == "values" and readout.scale == "margin" and not model.predictor.margin:
            raise ValueError(
                "No link function is known for this model, so it has no output='margin'. Leave out output= to explain "
                "what it returns, or say with returns= that those are logits, probabilities or margins."
            )
        adapter = RowAdapter(self.setup, row, call)
        evaluator = Evaluator(adapter, self.setup.masker, self._samples, model.batcher)
        half_rounding = rounding(model.model, original_output)
        if self.ensemble is None:
            game = RowGame(evaluator, readout, half_rounding, original_output[0])
        else:
            game = TreeGame(evaluator, readout, half_rounding, RowCheck(self.ensemble, adapter), original_output[0])
        return in_precision(game, model.model, self._options.precision)

    def _readout(self, row: Floats, original_output: Floats) -> Readout:
        options = self._options
        predictor = self.setup.model.predictor
        examples = np.vstack([original_output, self.setup.example_outputs])
        if options.score is not None:
            returns: Returns | None = options.returns or "values"
            return choose_readout(examples, options.target, options.output, returns, options.classes, is_table=True)
        output = predictor.scale if options.output is None else options.output
        if options.classes is None and predictor.is_one_logit:
            # A regressor's prediction is read as a probability. There is no class to name.
            readout = Readout("labels", output or "log-odds", as_classifier=output == "probability")
            return readout if options.target is None else readout.with_target(options.target)
        target = predictor.target if options.target is None else options.target
        classes = predictor.classes if options.classes is None else options.classes
        returns = options.returns or predictor.returns
        decide = None if predictor.decide is None else partial(self._predicted_class, predictor.decide, row)
        return choose_readout(examples, target, output, returns, classes, predictor.floor, is_table=True, decide=decide)

    def _predicted_class(self, decide: Callable[[ModelInput], int], row: Floats) -> int:
        return decide(self.setup.background.columns.decode(row[None].copy()))
