"""A file's table in the form that a model was fitted on: its columns, their order and their categories."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from interplay import checks
from interplay.adapters import estimators
from interplay.adapters.columns import match, name_key
from interplay.cli.cells import MISSING, Format, typed
from interplay.cli.sheets import read_cells


def model_input(
    model: Any, path: Path, form: Format, drop: Sequence[str], like: Sequence[str] | None = None
) -> tuple[Any, list[str]]:
    """The rows, and the names of their columns. `like` names the columns for a model that does not know its own."""
    model = estimators.unwrap(model)
    cells = read_cells(path, form, estimators.feature_names(model) or like or ())
    expected = estimators.feature_names(model, list(cells.columns))
    if wanted := expected or like:
        cells = cells.iloc[:, match(wanted, list(cells.columns), f"file {path}")].set_axis(wanted, axis=1)
    else:
        cells = cells.drop(columns=cells.columns[match(drop, list(cells.columns), f"file {path}")])
        if (takes := _width(model) or cells.shape[1]) != cells.shape[1]:
            raise ValueError(
                f"The model takes {takes} columns and does not know their names, and {path} has {cells.shape[1]}. "
                "Leave the others out with --drop."
            )
    if cells.empty:
        raise ValueError(f"{path} has no rows below its header.")
    known = {name: values for name, values in _categories(model, cells) if name in cells}
    words = [
        name for name, values in known.items() if all(isinstance(value, str) or pd.isna(value) for value in values)
    ]
    rows = typed(cells.drop(columns=words), path, form).reindex(range(len(cells)))
    for name in words:
        rows[name] = _respelled(cells[name].reset_index(drop=True), known[name], form)
    rows, names = rows[cells.columns], [str(name) for name in cells.columns]
    if estimators.library(model) in ("xgboost", "lightgbm"):  # these take categories only by their type
        rows = rows.astype({name: "category" for name in rows if name in known or rows[name].dtype.kind == "O"})
    elif expected is None and estimators.library(model):
        rows = rows.to_numpy()
    return rows, names


def _width(model: Any) -> int | None:
    counter = getattr(model, "num_features", None) or getattr(model, "num_feature", None)
    return counter() if counter else getattr(model, "n_features_in_", None)


def _categories(model: Any, cells: pd.DataFrame | None = None) -> Iterator[tuple[Any, list[Any]]]:
    """The categories that a model, or the encoders inside it, know by column. `cells` are its own input."""
    if estimators.library(model) == "xgboost" and cells is not None:
        yield from _xgboost_categories(model.get_booster() if hasattr(model, "get_booster") else model)
    elif estimators.library(model) == "lightgbm" and cells is not None:
        yield from _lightgbm_categories(getattr(model, "booster_", model), cells)
    elif hasattr(model, "categories_") and hasattr(model, "feature_names_in_"):
        yield from zip(model.feature_names_in_, map(list, model.categories_), strict=True)
    elif (coder := getattr(model, "_preprocessor", None)) is not None:  # of histogram gradient boosting
        yield from _categories(coder)
    for _, part, *_ in getattr(model, "transformers_", None) or getattr(model, "steps", ()):
        yield from _categories(part)


def _xgboost_categories(booster: Any) -> Iterator[tuple[Any, list[Any]]]:
    """It keeps them from version 3.1, and refuses others. What it keeps of text beyond ASCII is cut short."""
    if hasattr(booster, "get_categories") and not (found := booster.get_categories(export_to_arrow=True)).empty():
        for name, values in found.to_arrow():
            if values is not None and (values.type != "string" or values.buffers()[-1].to_pybytes().isascii()):
                yield name, values.to_pylist()


def _lightgbm_categories(booster: Any, cells: pd.DataFrame) -> Iterator[tuple[Any, list[Any]]]:
    """It keeps a list for each column of categories, without names, and declares only the unordered ones."""
    declared = booster.params.get("categorical_column") or booster.params.get("categorical_feature") or []
    lists, start = booster.pandas_categorical or [], cells.head(1000).astype(str)
    words = {name_key(value) for values in lists for value in values if isinstance(value, str)} - MISSING
    names = [name for place, name in enumerate(start) if place in declared or words & set(map(name_key, start[name]))]
    if len(names) == len(lists):
        yield from zip(names, lists, strict=True)


def _respelled(cells: pd.Series, known: list[Any], form: Format) -> pd.Series:
    """An encoder would take ' private' for an unseen category, not for 'Private', and mostly say nothing."""
    spellings = {name_key(value): value for value in known if isinstance(value, str)}
    missing = {name_key(word) for word in (*MISSING, "?", *form.missing)} - spellings.keys()
    respelled = {
        cell: cell if cell in known else None if name_key(cell) in missing else spellings.get(name_key(cell), cell)
        for cell in cells.dropna().unique()
    }
    if unseen := [value for value in respelled.values() if value is not None and value not in known]:
        print(f"Note: the model has not seen {checks.listing(unseen, 3)} in column {cells.name!r}.", file=sys.stderr)
    return cells.map(respelled).astype(object).where(lambda column: column.notna(), float("nan"))
