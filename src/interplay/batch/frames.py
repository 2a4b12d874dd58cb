"""A frame as a table that Parquet keeps, with its index and its types."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from interplay._utils.files import encodable

_KEY = b"interplay frame"
# What a column of Python objects may hold for Arrow to give each back as it was.
_KEPT_OBJECTS = ("string", "bytes", "boolean", "date", "time", "empty")
_KEPT_CATEGORIES = ("integer", "floating", "boolean")


def distinct_names(names: Iterable[str]) -> list[str]:
    """Names for a file's columns. One that is taken, in any case, gets underscores."""
    found: dict[str, str] = {}
    for name in names:
        distinct = encodable(name)
        while distinct.casefold() in found:
            distinct += "_"
        found[distinct.casefold()] = distinct
    return list(found.values())


def to_table(frame: pd.DataFrame, first_number: int) -> pa.Table:
    """The inputs' numbers, the index's levels, and the columns. Values that Parquet has no type for become text."""
    index_names = [name if isinstance(name, str | int | None) else str(name) for name in frame.index.names]
    levels = [frame.index.get_level_values(level).to_series() for level in range(frame.index.nlevels)]
    series = [pd.Series(np.arange(len(frame)) + first_number), *levels, *(column for _, column in frame.items())]
    series = [_storable(each.reset_index(drop=True)) for each in series]
    # The columns come before the index in the claim to a name.
    input_name, *names = distinct_names(["input", *frame.columns, *(str(name or "index") for name in index_names)])
    names = [input_name, *names[frame.shape[1] :], *names[: frame.shape[1]]]
    flat = pd.DataFrame(dict(zip(names, series, strict=True)), copy=False)
    # Parquet remembers categories only if they are text.
    categories = {
        name: [each.cat.categories.tolist(), bool(each.cat.ordered)]
        for name, each in zip(names, series, strict=True)
        if isinstance(each.dtype, pd.CategoricalDtype) and each.cat.categories.inferred_type in _KEPT_CATEGORIES
    }
    objects = [name for name in names if flat[name].dtype == object]
    notes = {"index": index_names, "columns": list(frame.columns), "categories": categories, "objects": objects}
    table = pa.Table.from_pandas(flat, preserve_index=False, nthreads=1)
    return table.replace_schema_metadata(table.schema.metadata | {_KEY: json.dumps(notes)})


def _storable(values: pd.Series) -> pd.Series:
    if isinstance(values.dtype, pd.CategoricalDtype):
        if values.cat.categories.inferred_type in ("string", *_KEPT_CATEGORIES):
            return values
        with suppress(ValueError):  # Two categories may have the same text.
            return values.cat.rename_categories(str)
    elif isinstance(values.dtype, pd.SparseDtype):
        return values.sparse.to_dense()
    elif values.dtype == object:
        kind = pd.api.types.infer_dtype(values)
        if kind in _KEPT_OBJECTS or kind in _KEPT_CATEGORIES:
            with suppress(pa.ArrowException, OverflowError, UnicodeError):
                pa.array(values, from_pandas=True)
                return values
    elif values.dtype.kind != "c":
        return values
    return values.astype(object).map(lambda value: encodable(str(value)), na_action="ignore")


def from_table(table: pa.Table) -> pd.DataFrame:
    notes = json.loads(table.schema.metadata[_KEY])
    flat: pd.DataFrame = table.to_pandas(use_threads=False, integer_object_nulls=True)
    flat = flat.astype(dict.fromkeys(notes["objects"], object))
    for name, (categories, is_ordered) in notes["categories"].items():
        flat[name] = pd.Categorical(flat[name].astype(object), categories, is_ordered)
    frame = flat.iloc[:, 1:].set_index(list(flat.columns[1 : 1 + len(notes["index"])]))
    return frame.rename_axis(notes["index"]).set_axis(notes["columns"], axis=1)


def concat(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """One frame after another. A column stays categorical though only some of them list a category."""
    whole = pd.concat(frames)
    for position, dtype in enumerate(frames[0].dtypes):
        if isinstance(dtype, pd.CategoricalDtype) and whole.dtypes.iloc[position] != dtype:
            values = whole.iloc[:, position]
            categories = dtype.categories.append(pd.Index(values.dropna().unique())).unique()
            whole.isetitem(position, pd.Categorical(values, categories, dtype.ordered))
    return whole
