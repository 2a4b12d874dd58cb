"""A file's table in the form that a model was fitted on: its columns, their order and their categories."""

from collections.abc import Hashable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from interplay._utils.types import Model, ModelInput
from interplay._utils.validation import format_names
from interplay.adapters.tabular.columns import match_columns
from interplay.backends import estimators, graphs
from interplay.cli.readers.categories import holds_categories, match_categories
from interplay.cli.readers.cells import infer_types, spelled
from interplay.cli.readers.encoders import ColumnEncoding, find_encodings
from interplay.cli.readers.layout import refuse_totals
from interplay.cli.readers.readings import Readings, ask_model, choose_readings
from interplay.cli.readers.tables import FileOptions, read_cells, typed_cells

_NUMERIC_BOOSTERS = ("xgboost", "lightgbm")  # They take no text, only numbers and the categories that they list.


def read_model_input(
    model: Model,
    path: Path,
    options: FileOptions,
    drop: Sequence[str],
    default_names: Sequence[str] | None = None,
    text_elsewhere: Sequence[Hashable] = (),
    part: pd.DataFrame | None = None,
) -> tuple[ModelInput, list[str]]:
    """Read a table as the model takes it.

    Args:
        model: The model whose columns and categories are matched.
        path: The table's file.
        options: What the user has said of the file.
        drop: The columns to leave out, where neither the model nor `default_names` says which to take.
        default_names: The columns to take, for a model that does not know its own.
        text_elsewhere: The columns that are text in a file that goes with this one.
        part: Rows of a Parquet file that were read already, to take in place of all.

    Returns:
        The rows, as a frame or an array, and the names of their columns.
    """
    model = estimators.unwrap(model)
    expected = estimators.feature_names(model) or default_names or ()
    cells = read_cells(path, options, expected) if part is None else typed_cells(part, expected)
    feature_names = estimators.feature_names(model, list(cells.columns))
    if wanted := feature_names or default_names:
        cells = _select_columns(cells, wanted, path)
    else:
        cells = _drop_columns(cells, drop, _n_features(model), path)
    if cells.empty:
        raise ValueError(f"{path} has no rows below its header.")

    encodings, has_own_code = find_encodings(model, cells)
    rows, unsettled = _parse_cells(cells, encodings, path, options)
    if not options.keep_rows and not cells.attrs.get("typed"):
        refuse_totals(rows, path)
    as_input = partial(_as_input, model, encodings, feature_names is not None)
    if estimators.library(model) not in _NUMERIC_BOOSTERS and graphs.as_graph(model) is None:
        if not has_own_code:  # Fractions are no codes to a library's own parts, and comparing a large file takes time.
            unsettled = [name for name in unsettled if name in encodings or not _has_fractions(rows[name])]
        readings = {
            name: found
            for name in unsettled
            if (found := _readings(cells, rows[name], name in encodings, path, options)) is not None
        }
        for name in set(text_elsewhere) & readings.keys():
            if rows[name].dtype.kind in "ifb":
                readings[name].starts_as_text = True
                rows[name] = readings[name].text
        choose_readings(rows, readings, partial(ask_model, model, as_input), has_own_code)
    return as_input(rows), [str(name) for name in cells.columns]


def _has_fractions(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool((column.round() - column).any())


def _named(cells: pd.DataFrame, names: Sequence[str], path: Path) -> list[Hashable]:
    return list(cells.columns[match_columns(names, list(cells.columns), f"file {path}")])


def _select_columns(cells: pd.DataFrame, names: Sequence[str], path: Path) -> pd.DataFrame:
    indices = match_columns(names, list(cells.columns), f"file {path}")
    return cells.iloc[:, indices].set_axis(names, axis=1)


def _drop_columns(cells: pd.DataFrame, names: Sequence[str], n_features: int | None, path: Path) -> pd.DataFrame:
    cells = cells.drop(columns=_named(cells, names, path))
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
) -> tuple[pd.DataFrame, list[Hashable]]:
    """Match the columns of text categories to the model's spelling, and infer the types of the others.

    Returns:
        The rows, and the columns whose reading neither the user nor a list of categories has settled.
    """
    is_typed = cells.attrs.get("typed", False)
    as_text, as_parsed = ([] if is_typed else _named(cells, names, path) for names in (options.text, options.parse))
    if both := set(as_text) & set(as_parsed):
        raise ValueError(f"--text and --parse both name {format_names(both)}. Give one of them.")
    texts = {name: spelled(cells[name], options) for name in as_text}
    texts |= {
        name: match_categories(cells[name], encoding.categories, options, is_typed)
        for name, encoding in encodings.items()
        if name not in (*as_text, *as_parsed)
        and holds_categories(cells[name], encoding.categories)
        and (encoding.categories or not is_typed)
    }
    rows = infer_types(cells.drop(columns=list(texts)), path, options)
    for name, column in texts.items():
        rows[name] = column
    listed = [name for name, encoding in encodings.items() if encoding.categories and name in texts]
    settled = {*as_text, *as_parsed, *listed}
    return rows[cells.columns], [] if is_typed else [name for name in cells if name not in settled]


def _readings(
    cells: pd.DataFrame, column: pd.Series, is_encoded: bool, path: Path, options: FileOptions
) -> Readings | None:
    """The readings of one of the parsed columns, or of one that was kept as text for a part that takes any text."""
    if not is_encoded or column.dtype != object:
        return Readings(spelled(cells[column.name], options), column)
    try:
        parsed = infer_types(cells[[column.name]], path, options)[column.name]
    except ValueError:  # It is nothing but text.
        return None
    return Readings(column, parsed, starts_as_text=True)


def _as_input(
    model: Model, encodings: dict[Hashable, ColumnEncoding], has_names: bool, rows: pd.DataFrame
) -> ModelInput:
    rows = _with_category_types(rows.reset_index(drop=True), encodings)
    library = estimators.library(model)
    if library in _NUMERIC_BOOSTERS:
        return rows.astype({name: "category" for name in rows if rows[name].dtype.kind == "O"})
    return rows.to_numpy() if library and not has_names else rows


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
