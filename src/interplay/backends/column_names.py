"""The columns that a model was fitted on."""

from collections.abc import Iterable
from typing import cast

from interplay._utils.types import Label, Model
from interplay.backends import graphs, statsmodels
from interplay.backends.boosters import booster_of, require_model
from interplay.backends.wrappers import layers, library, split_pipeline

# These libraries make up names for an array's columns, from a prefix and the column's index.
_MADE_UP_PREFIXES: dict[str | None, str] = {"catboost": "", "lightgbm": "Column_"}


def feature_names(model: Model, present: Iterable[Label] = (), n_columns: int | None = None) -> list[str] | None:
    """The columns that the model was fitted on, or None if it does not know them.

    Args:
        model: Any model for tables, or a method of one.
        present: The columns of the user's table. A model keeps its names as text, and any that matches one of these
            is returned as that one.
        n_columns: The width of a table without names.
    """
    present = list(present)
    graph = graphs.as_graph(model)
    if graph is not None:
        return cast(list[str] | None, graphs.column_names(graph, present))
    if library(getattr(model, "__self__", None)):
        model = model.__self__
    steps, final = split_pipeline(model)
    require_model(final)
    if library(final) == "statsmodels" and not steps:
        return cast(list[str] | None, statsmodels.column_names(final, present, n_columns))
    names = _stored_names(final if not steps else model)
    if names is None:
        return None
    columns = {spelling: column for column in present for spelling in _spellings(column)}
    columns |= {str(column): column for column in present}
    prefix = _MADE_UP_PREFIXES.get(library(final))
    is_made_up = prefix is not None and names == [f"{prefix}{index}" for index in range(len(names))]
    if is_made_up and not set(names) <= columns.keys():
        return None
    return cast(list[str], [columns.get(name, name) for name in names])


def _stored_names(model: Model) -> list[str] | None:
    for layer in layers(model):
        if library(layer) == "lightgbm":
            names = booster_of(layer).feature_name()
        elif library(layer) == "catboost":
            names = layer.feature_names_
        elif library(layer) == "xgboost":
            names = booster_of(layer).feature_names
        else:
            names = getattr(layer, "feature_names_in_", None)
        if names is not None:
            return list(names)
        if hasattr(layer, "steps") or hasattr(layer, "transform"):  # What lies further in gets other columns.
            break
    return None


def _spellings(column: Label) -> list[str]:
    """XGBoost joins the levels of a name with spaces, and LightGBM allows no spaces."""
    joined = " ".join(map(str, column)) if isinstance(column, tuple) else str(column)
    return [joined, str(column).replace(" ", "_")]
