"""The game of a model and a row of a table."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

from interplay._utils.types import Label, Model, ModelInput, ScoreFunction, Target
from interplay.adapters.tabular.imputers import ImputerOption
from interplay.adapters.tabular.noise import Noise
from interplay.adapters.tabular.options import TabularOptions
from interplay.adapters.tabular.prepared import PreparedModel, require_one_row
from interplay.adapters.tabular.reading import is_sparse
from interplay.core.game import Game
from interplay.core.loss_game import with_label
from interplay.core.readout import Returns

if TYPE_CHECKING:
    from interplay.adapters.tabular.sparse.model import SparseModel


def tabular(
    model: Model,
    row: ModelInput,
    background: ModelInput,
    *,
    target: Target = None,
    label: Label = None,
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
        label: The true class, or a regressor's true number. With it the game is that of the loss, as from `loss`.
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
        use_leaves: Whether a tree ensemble is scored exactly from its leaves, and a linear model from its coefficients,
            over the whole background.
        device: Where a PyTorch module runs; by default where it is. For another device it is copied.
        precision: "float32" or "bfloat16", for a PyTorch module. By default `Concise` takes bfloat16 for a large one,
            where that is fast and hardly changes the scores.
        seed: Picks the imputer's draws.
        batch_size: The most rows that the model gets at once.

    Returns:
        A game with one player for each column or group. Of a sparse row, each stored entry is a player, and all
        absent columns together are one more.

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
    if is_sparse(background):
        return with_label(sparse_model(model, background, options).game_of(row), label)
    prepared = PreparedModel(model, row, background, options)
    rows = prepared.columns.rows
    require_one_row(len(rows))
    return with_label(prepared.game(rows[0]), label)


def sparse_model(model: Model, background: ModelInput, options: TabularOptions) -> "SparseModel":
    from interplay.adapters.tabular.sparse.model import SparseModel  # SciPy is slow to load.

    return SparseModel(model, background, options)
