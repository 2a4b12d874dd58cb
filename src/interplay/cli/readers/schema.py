"""A file's table in the form that a model was fitted on: its columns, their order and their categories."""

from collections.abc import Hashable, Sequence
from pathlib import Path

import pandas as pd

from interplay._utils.types import Model, ModelInput
from interplay.adapters.tabular.columns import match_columns
from interplay.backends import estimators
from interplay.cli.readers.categories import known_categories, match_categories
from interplay.cli.readers.cells import CsvDialect, infer_types
from interplay.cli.readers.tables import read_cells


def read_model_input(
    model: Model, path: Path, dialect: CsvDialect, drop: Sequence[str], default_names: Sequence[str] | None = None
) -> tuple[ModelInput, list[str]]:
    """Read a table as the model takes it.

    Args:
        model: The model whose columns and categories are matched.
        path: The table's file.
        dialect: What the user has said of the file.
        drop: The columns to leave out, where neither the model nor `default_names` says which to take.
        default_names: The columns to take, for a model that does not know its own.

    Returns:
        The rows, as a frame or an array, and the names of their columns.
    """
    model = estimators.unwrap(model)
    cells = read_cells(path, dialect, estimators.feature_names(model) or default_names or ())
    feature_names = estimators.feature_names(model, list(cells.columns))
    if wanted := feature_names or default_names:
        cells = _select_columns(cells, wanted, path)
    else:
        cells = _drop_columns(cells, drop, _n_features(model), path)
    if cells.empty:
        raise ValueError(f"{path} has no rows below its header.")

    categories = {name: values for name, values in known_categories(model, cells) if name in cells}
    rows = _parse_cells(cells, categories, path, dialect)
    names = [str(name) for name in cells.columns]
    library = estimators.library(model)
    if library in ("xgboost", "lightgbm"):
        return _with_category_types(rows, categories), names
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
    return getattr(model, "n_features_in_", None)


def _are_text(categories: list[Hashable]) -> bool:
    return all(isinstance(category, str) or pd.isna(category) for category in categories)


def _parse_cells(
    cells: pd.DataFrame, categories: dict[str, list[Hashable]], path: Path, dialect: CsvDialect
) -> pd.DataFrame:
    """Match the columns of text categories to the model's spelling, and infer the types of the others."""
    text_columns = [name for name in categories if _are_text(categories[name])]
    rows = infer_types(cells.drop(columns=text_columns), path, dialect).reindex(range(len(cells)))
    for name in text_columns:
        rows[name] = match_categories(cells[name].reset_index(drop=True), categories[name], dialect)
    return rows[cells.columns]


def _with_category_types(rows: pd.DataFrame, categories: dict[str, list[Hashable]]) -> pd.DataFrame:
    """Boosters tell categories only by a column's type, and their leaves go by the model's own order of them."""
    categorical = [name for name in rows if name in categories or rows[name].dtype.kind == "O"]
    rows = rows.astype(dict.fromkeys(categorical, "category"))
    for name, known in categories.items():
        if _are_text(known):
            known_first = dict.fromkeys([*known, *rows[name].cat.categories])
            rows[name] = rows[name].cat.set_categories(list(known_first))
    return rows
