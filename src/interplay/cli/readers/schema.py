"""A file's table in the form that a model was fitted on: its columns, their order and their categories."""

from collections.abc import Hashable, Sequence
from pathlib import Path

import pandas as pd

from interplay._utils.types import Model, ModelInput
from interplay.adapters.tabular.columns import match_columns
from interplay.backends import estimators, graphs
from interplay.cli.readers.categories import holds_categories, match_categories
from interplay.cli.readers.cells import infer_types
from interplay.cli.readers.encoders import ColumnEncoding, find_encodings
from interplay.cli.readers.layout import refuse_totals
from interplay.cli.readers.tables import FileOptions, read_cells


def read_model_input(
    model: Model, path: Path, options: FileOptions, drop: Sequence[str], default_names: Sequence[str] | None = None
) -> tuple[ModelInput, list[str]]:
    """Read a table as the model takes it.

    Args:
        model: The model whose columns and categories are matched.
        path: The table's file.
        options: What the user has said of the file.
        drop: The columns to leave out, where neither the model nor `default_names` says which to take.
        default_names: The columns to take, for a model that does not know its own.

    Returns:
        The rows, as a frame or an array, and the names of their columns.
    """
    model = estimators.unwrap(model)
    cells = read_cells(path, options, estimators.feature_names(model) or default_names or ())
    feature_names = estimators.feature_names(model, list(cells.columns))
    if wanted := feature_names or default_names:
        cells = _select_columns(cells, wanted, path)
    else:
        cells = _drop_columns(cells, drop, _n_features(model), path)
    if cells.empty:
        raise ValueError(f"{path} has no rows below its header.")

    encodings = find_encodings(model, cells)
    rows = _parse_cells(cells, encodings, path, options)
    if not options.keep_rows and not cells.attrs.get("typed"):
        refuse_totals(rows, path)
    rows = _with_category_types(rows.reset_index(drop=True), encodings)
    names = [str(name) for name in cells.columns]
    library = estimators.library(model)
    if library in ("xgboost", "lightgbm"):
        return rows.astype({name: "category" for name in rows if rows[name].dtype.kind == "O"}), names
    if library and feature_names is None:
        return rows.to_numpy(), names
    return rows, names


def _select_columns(cells: pd.DataFrame, names: Sequence[str], path: Path) -> pd.DataFrame:
    indices = match_columns(names, list(cells.columns), f"file {path}")
    return cells.iloc[:, indices].set_axis(names, axis=1)


def _drop_columns(cells: pd.DataFrame, names: Sequence[str], n_features: int | None, path: Path) -> pd.DataFrame:
    indices = match_columns(names, list(cells.columns), f"file {path}")
    cells = cells.drop(columns=cells.columns[indices])
    if n_features and n_features != cells.shape[1]:
        raise ValueError(
            f"The model takes {n_features} columns and does not know their names, and {path} has {cells.shape[1]}. "
            "Leave the others out with --drop."
        )
    return cells


def _n_features(model: Model) -> int | None:
    if callable(getattr(model, "num_features", None)):  # XGBoost's Booster.
        return model.num_features()
    if callable(getattr(model, "num_feature", None)):  # LightGBM's Booster.
        return model.num_feature()
    if estimators.library(model) == "catboost":
        return len(model.feature_names_)
    graph = graphs.as_graph(model)
    if graph is not None and graph.inputs and len(graph.inputs[0].shape) == 2:
        return graph.inputs[0].shape[1]
    return getattr(model, "n_features_in_", None)


def _parse_cells(
    cells: pd.DataFrame, encodings: dict[Hashable, ColumnEncoding], path: Path, options: FileOptions
) -> pd.DataFrame:
    """Match the columns of text categories to the model's spelling, and infer the types of the others."""
    is_typed = cells.attrs.get("typed", False)
    texts = {
        name: match_categories(cells[name], encoding.categories, options, is_typed)
        for name, encoding in encodings.items()
        if holds_categories(cells[name], encoding.categories) and (encoding.categories or not is_typed)
    }
    rows = infer_types(cells.drop(columns=list(texts)), path, options)
    for name, column in texts.items():
        rows[name] = column
    return rows[cells.columns]


def _with_category_types(rows: pd.DataFrame, encodings: dict[Hashable, ColumnEncoding]) -> pd.DataFrame:
    """Boosters tell categories only by a column's type, and their leaves go by the model's own order of them."""
    for name, encoding in encodings.items():
        if encoding.needs_dtype:
            column = rows[name].astype("category")
            if all(isinstance(category, str) for category in encoding.categories):
                known_first = dict.fromkeys([*encoding.categories, *column.cat.categories])
                column = column.cat.set_categories(list(known_first))
            rows[name] = column
    return rows
