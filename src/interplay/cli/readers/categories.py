"""The categories that a model knows, and a file's spellings of them."""

import sys
from collections.abc import Hashable, Iterator
from typing import TypeAlias

import pandas as pd

from interplay._utils.types import Model
from interplay._utils.validation import format_names
from interplay.adapters.tabular.columns import name_key
from interplay.backends import estimators
from interplay.backends.boosters import booster_of
from interplay.cli.readers.cells import MISSING, CsvDialect

ColumnCategories: TypeAlias = tuple[str, list[Hashable]]  # A column's name, and its categories in the model's order.

_SAMPLED_ROWS = 1000  # The rows in which LightGBM's categories are looked for.


def known_categories(model: Model, cells: pd.DataFrame | None = None) -> Iterator[ColumnCategories]:
    """The categories that a model, or the encoders inside it, know by column.

    `cells` are the model's input. They are None for a step of a pipeline, whose input is not known.
    """
    library = estimators.library(model)
    if library == "xgboost" and cells is not None:
        yield from _xgboost_categories(booster_of(model), cells)
    elif library == "lightgbm" and cells is not None:
        yield from _lightgbm_categories(booster_of(model), cells)
    elif hasattr(model, "categories_") and hasattr(model, "feature_names_in_"):
        yield from zip(model.feature_names_in_, map(list, model.categories_), strict=True)
    elif getattr(model, "_preprocessor", None) is not None:
        # Histogram gradient boosting keeps its encoder here.
        yield from known_categories(model._preprocessor)
    steps = getattr(model, "transformers_", None) or getattr(model, "steps", ())
    for _, step, *_ in steps:
        yield from known_categories(step)


def _xgboost_categories(booster: Model, cells: pd.DataFrame) -> Iterator[ColumnCategories]:
    """XGBoost stores categories from version 3.1. Without them, only a typed file can give their order."""
    stored = booster.get_categories(export_to_arrow=True) if hasattr(booster, "get_categories") else None
    if stored is not None and not stored.empty():
        for name, values in stored.to_arrow():
            if values is None:
                continue
            # XGBoost cuts text beyond ASCII short, which makes it useless for matching.
            is_cut_short = values.type == "string" and not values.buffers()[-1].to_pybytes().isascii()
            if not is_cut_short:
                yield name, values.to_pylist()
        return
    feature_types = booster.feature_types or []
    if booster.feature_names and "c" in feature_types and not cells.attrs.get("typed"):
        name = booster.feature_names[feature_types.index("c")]
        raise ValueError(
            f"The model numbers the categories of {name!r}, and does not say "
            "which is which. Save the frame that it was fitted on as Parquet, or fit it with XGBoost 3.1 or later."
        )


def _lightgbm_categories(booster: Model, cells: pd.DataFrame) -> Iterator[ColumnCategories]:
    """LightGBM stores a list for each categorical column, but not which column that is.

    It declares only the unordered columns, so the others are recognised by their cells.
    """
    category_lists = booster.pandas_categorical
    if not category_lists:
        return
    declared = booster.params.get("categorical_column") or booster.params.get("categorical_feature") or []
    words = {name_key(value) for values in category_lists for value in values if isinstance(value, str)} - MISSING
    sample = cells.head(_SAMPLED_ROWS).astype(str)
    names = []
    for index, name in enumerate(sample):
        if index in declared or not words.isdisjoint(map(name_key, sample[name])):
            names.append(name)
    if len(names) == len(category_lists):
        yield from zip(names, category_lists, strict=True)


def match_categories(cells: pd.Series, categories: list[Hashable], dialect: CsvDialect) -> pd.Series:
    """Spell each cell as the model spells that category, and print a note on those that it has not seen.

    An encoder would take ' private' for an unseen category, not for 'Private', and mostly say nothing.
    """
    category_of_key = {name_key(category): category for category in categories if isinstance(category, str)}
    missing_keys = {name_key(word) for word in (*MISSING, "?", *dialect.missing)} - category_of_key.keys()
    matched: dict[Hashable, Hashable] = {}
    for cell in cells.dropna().unique():
        if cell in categories:
            matched[cell] = cell
        elif name_key(cell) in missing_keys:
            matched[cell] = None
        else:
            matched[cell] = category_of_key.get(name_key(cell), cell)

    unseen = [value for value in matched.values() if value is not None and value not in categories]
    if unseen:
        print(f"Note: the model has not seen {format_names(unseen, 3)} in column {cells.name!r}.", file=sys.stderr)
    column = cells.map(matched).astype(object)
    return column.where(column.notna(), float("nan"))
