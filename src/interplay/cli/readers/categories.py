"""The categories that a model knows, and a file's spellings of them."""

import sys
from collections.abc import Iterator
from typing import Any

import pandas as pd

from interplay._utils.validation import (
    format_names,
)
from interplay.adapters.tabular.columns import name_key
from interplay.backends import estimators
from interplay.backends.boosters import booster_of
from interplay.cli.readers.cells import MISSING, Format


def known_categories(model: Any, cells: pd.DataFrame | None = None) -> Iterator[tuple[Any, list[Any]]]:
    """The categories that a model, or the encoders inside it, know by column. `cells` are its own input."""
    if estimators.library(model) == "xgboost" and cells is not None:
        yield from _xgboost_categories(booster_of(model), cells)
    elif estimators.library(model) == "lightgbm" and cells is not None:
        yield from _lightgbm_categories(booster_of(model), cells)
    elif hasattr(model, "categories_") and hasattr(model, "feature_names_in_"):
        yield from zip(model.feature_names_in_, map(list, model.categories_), strict=True)
    elif (coder := getattr(model, "_preprocessor", None)) is not None:  # of histogram gradient boosting
        yield from known_categories(coder)
    for _, part, *_ in getattr(model, "transformers_", None) or getattr(model, "steps", ()):
        yield from known_categories(part)


def _xgboost_categories(booster: Any, cells: pd.DataFrame) -> Iterator[tuple[Any, list[Any]]]:
    """It keeps them from version 3.1, and refuses others. What it keeps of text beyond ASCII is cut short."""
    if hasattr(booster, "get_categories") and not (found := booster.get_categories(export_to_arrow=True)).empty():
        for name, values in found.to_arrow():
            if values is not None and (values.type != "string" or values.buffers()[-1].to_pybytes().isascii()):
                yield name, values.to_pylist()
    elif booster.feature_names and "c" in (kinds := booster.feature_types or []) and not cells.attrs.get("typed"):
        raise ValueError(
            f"The model numbers the categories of {booster.feature_names[kinds.index('c')]!r}, and does not say "
            "which is which. Save the frame that it was fitted on as Parquet, or fit it with XGBoost 3.1 or later."
        )


def _lightgbm_categories(booster: Any, cells: pd.DataFrame) -> Iterator[tuple[Any, list[Any]]]:
    """It keeps a list for each column of categories, without names, and declares only the unordered ones."""
    if not (lists := booster.pandas_categorical):
        return
    declared = booster.params.get("categorical_column") or booster.params.get("categorical_feature") or []
    start = cells.head(1000).astype(str)
    words = {name_key(value) for values in lists for value in values if isinstance(value, str)} - MISSING
    names = [name for place, name in enumerate(start) if place in declared or words & set(map(name_key, start[name]))]
    if len(names) == len(lists):
        yield from zip(names, lists, strict=True)


def respelled(cells: pd.Series, known: list[Any], form: Format) -> pd.Series:
    """An encoder would take ' private' for an unseen category, not for 'Private', and mostly say nothing."""
    spellings = {name_key(value): value for value in known if isinstance(value, str)}
    missing = {name_key(word) for word in (*MISSING, "?", *form.missing)} - spellings.keys()
    found = {
        cell: cell if cell in known else None if name_key(cell) in missing else spellings.get(name_key(cell), cell)
        for cell in cells.dropna().unique()
    }
    if unseen := [value for value in found.values() if value is not None and value not in known]:
        print(f"Note: the model has not seen {format_names(unseen, 3)} in column {cells.name!r}.", file=sys.stderr)
    return cells.map(found).astype(object).where(lambda column: column.notna(), float("nan"))
