"""Settling how a table's model is called: with which columns, and by which of its methods."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from interplay._utils.types import Model, ModelInput
from interplay.adapters.tabular.background import Background
from interplay.backends import estimators
from interplay.backends.graphs import as_graph
from interplay.backends.predictor import Predictor
from interplay.core.readout import Returns
from interplay.core.subsets import Floats

# A model's calls are compared on background rows, on at most this many rows to explain, and on this many masked ones.
_CHECKED_ROWS = 64
_CHECKED_MASKED_ROWS = 16
_BEFORE_THE_LINK = ("logits", "labels", "margins")


def expected_columns(model: Model, background: ModelInput) -> Sequence[Hashable] | None:
    """The background's columns that the model takes, in its order; None if it does not know their names."""
    present = background.keys() if isinstance(background, pd.Series | dict) else getattr(background, "columns", ())
    shape = getattr(background, "shape", None) or np.shape(np.asarray(background, object))
    names = estimators.feature_names(model, present, shape[-1] if shape else None)
    if names is not None and isinstance(present, pd.MultiIndex) and all(isinstance(name, tuple) for name in names):
        return pd.MultiIndex.from_tuples(names, names=present.names)
    return names


def choose_predictor(
    model: Model, table: Background, examples: Floats, output: str | None, returns: Returns | None, has_score: bool
) -> Predictor:
    """The call whose outputs are explained.

    Args:
        model: The user's model.
        table: The background, whose columns hold the rows to explain.
        examples: Some encoded background rows.
        output: The scale that the user asked for, if any.
        returns: What the user says that the model returns.
        has_score: Whether the outputs go to a `score` function.
    """

    def choose(rows: Floats) -> Predictor:
        sample = table.columns.decode(np.vstack([examples, rows, _masked(rows, examples, table)]))
        return predictor_for(model, sample, output, returns, has_score)

    explained = table.columns.rows[:_CHECKED_ROWS]
    try:
        return choose(explained if len(explained) else examples)
    except Exception:  # One row that the model cannot take must not stop the others. It fails in its own game.
        pass
    return choose(examples[:1])


def predictor_for(
    model: Model, sample: ModelInput, output: str | None, returns: Returns | None, has_score: bool
) -> Predictor:
    """As `choose_predictor`, given the model input on which the calls are compared."""
    if has_score:
        return estimators.own_predictor(model, sample)
    chosen = estimators.make_predictor(model, sample, output)
    return chosen if returns is None or chosen.returns in (None, returns) else _as_told(model, sample, chosen, returns)


def _masked(rows: Floats, examples: Floats, table: Background) -> Floats:
    rng = np.random.default_rng(0)
    kept = rng.random((_CHECKED_MASKED_ROWS, len(table.players))) < 0.5
    originals = rng.choice(rows, _CHECKED_MASKED_ROWS)
    stand_ins = rng.choice(examples, _CHECKED_MASKED_ROWS)
    return np.where(kept[:, table.player_of_column], originals, stand_ins)


def _as_told(model: Model, sample: ModelInput, chosen: Predictor, returns: Returns) -> Predictor:
    """`returns=` must not be applied to the outputs of another call than the one that it is about."""
    if returns not in _BEFORE_THE_LINK and as_graph(model) is None:
        own = estimators.own_predictor(model, sample)
        return Predictor(own.final, own.call, classes=chosen.classes, floor=chosen.floor, decide=chosen.decide)
    if returns in _BEFORE_THE_LINK and chosen.returns in ("probabilities", "votes"):
        raise ValueError(f"This model returns probabilities, so returns={returns!r} cannot apply. Leave it out.")
    return Predictor(chosen.final, chosen.call, classes=chosen.classes, prepare=chosen.prepare, decide=chosen.decide)
