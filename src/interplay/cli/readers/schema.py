"""A file's table in the form that a model was fitted on: its columns, their order and their categories."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from interplay.adapters.tabular.columns import match
from interplay.backends import estimators
from interplay.cli.readers.categories import known_categories, respelled
from interplay.cli.readers.cells import Format, typed
from interplay.cli.readers.tables import read_cells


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
    known = {name: values for name, values in known_categories(model, cells) if name in cells}
    words = [
        name for name, values in known.items() if all(isinstance(value, str) or pd.isna(value) for value in values)
    ]
    rows = typed(cells.drop(columns=words), path, form).reindex(range(len(cells)))
    for name in words:
        rows[name] = respelled(cells[name].reset_index(drop=True), known[name], form)
    rows, names = rows[cells.columns], [str(name) for name in cells.columns]
    if estimators.library(model) in ("xgboost", "lightgbm"):  # these take categories only by their type
        rows = rows.astype({name: "category" for name in rows if name in known or rows[name].dtype.kind == "O"})
        for name in words:  # in the model's own order, which its leaves go by
            rows[name] = rows[name].cat.set_categories(list(dict.fromkeys([*known[name], *rows[name].cat.categories])))
    elif expected is None and estimators.library(model):
        rows = rows.to_numpy()
    return rows, names


def _width(model: Any) -> int | None:
    counter = getattr(model, "num_features", None) or getattr(model, "num_feature", None)
    return counter() if counter else getattr(model, "n_features_in_", None)
