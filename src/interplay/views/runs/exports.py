"""A run for other tools: its totals as a table, and shap's plots."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from interplay._utils.types import FilePath
from interplay.batch.frames import distinct_names
from interplay.batch.run import Run
from interplay.core.subsets import Floats
from interplay.results.by_target import target_text
from interplay.views import formatting
from interplay.views.exports import write_table

if TYPE_CHECKING:
    import shap


def export_totals(run: Run, has_each_target: bool, path: FilePath) -> None:
    """Write a row for each input and target: what `inputs` says of it, and then each player's total."""
    parts = [run.for_target(target) for target in run.targets] if has_each_target and run.targets else [run]
    inputs = pd.concat([part.inputs for part in parts])
    totals = pd.concat([part.totals for part in parts], ignore_index=True)
    leading = inputs[["input", "target", "prediction", "baseline", "error"]].reset_index(drop=True)
    leading[["target", "error"]] = leading[["target", "error"]].astype(object).fillna("")
    if inputs.index.tolist() != inputs.input.tolist():
        leading = pd.concat([leading, _as_columns(inputs.index)], axis=1)
    table = pd.concat([leading, totals], axis=1)
    table.columns = pd.Index(distinct_names(table.columns))
    text_columns = [name for name in table if pd.api.types.is_string_dtype(table[name].dtype)]
    write_table(table.sort_values("input", kind="stable"), path, text_columns, list_columns=())


def _as_columns(index: pd.Index) -> pd.DataFrame:
    """A column for each level, under its name. Numbers and times keep their type, so that they can be joined on."""
    levels = []
    for place, name in enumerate(index.names):
        values = index.get_level_values(place)
        values = values if values.dtype.kind in "biufmM" else values.astype(object).map(str)
        levels.append(pd.Series(values, name="index" if name is None else str(name)))
    return pd.concat(levels, axis=1)


def to_shap(run: Run, has_each_target: bool) -> "shap.Explanation":
    """shap's plots add the values up to the prediction, so each base value is whatever makes that so."""
    import shap

    if len(run.targets) > 1 and not has_each_target:
        raise ValueError(
            "This run explains each input's own class, and shap's plots would mix them. Choose one, as in "
            f"run.for_target({run.targets[0]!r}), or explain every class with targets='all'."
        )
    parts = [run.for_target(target) for target in run.targets] if has_each_target else [run]
    totals = [part.totals for part in parts]
    players = list(totals[0].columns)
    values = np.stack([frame.to_numpy() for frame in totals], axis=-1)
    if np.isnan(values).any():
        raise ValueError(
            "Some totals were not measured, and shap's plots have no way to show that. Use run.totals, which has NaN "
            "there, or explain without focus= and zoom=."
        )
    predictions = np.column_stack([part.figures(["prediction"]).prediction for part in parts])
    base_values = predictions - values.sum(axis=1)
    shown = run.values_of(players).reindex(columns=players)
    is_numeric = all(dtype.kind in "iuf" for dtype in shown.dtypes)
    return shap.Explanation(
        values if has_each_target else values[..., 0],
        base_values=base_values if has_each_target else base_values[:, 0],
        data=np.column_stack([_as_numbers(column) for _, column in shown.items()]),
        display_data=None if is_numeric else _for_display(shown),
        feature_names=[formatting.printable(name) for name in players],
        output_names=[formatting.printable(target_text(target)) for target in run.targets] if has_each_target else None,
    )


def _as_numbers(column: pd.Series) -> Floats:
    """Numbers as they are, and anything else by its rank. A missing value is NaN."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    sortable = column.map(str, na_action="ignore") if column.dtype == object else column
    codes = sortable.cat.codes.to_numpy() if column.dtype == "category" else sortable.factorize(sort=True)[0]
    return np.where(codes < 0, np.nan, codes)


def _for_display(values: pd.DataFrame) -> np.ndarray:
    """shap takes a column for categories if its first entry is text."""
    columns = [
        _as_numbers(column).astype(object) if column.dtype.kind in "iuf" else _as_texts(column)
        for _, column in values.items()
    ]
    return np.column_stack(columns)


def _as_texts(column: pd.Series) -> np.ndarray:
    return column.astype(object).map(str, na_action="ignore").fillna("missing").to_numpy(object)
