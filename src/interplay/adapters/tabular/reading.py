"""A row or a table in any container, as a pandas frame that holds the same values.

Polars and Arrow columns stay in Arrow's memory, where null is not NaN and an integer with gaps is no float.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from interplay._utils.types import ModelInput
from interplay.backends.torch import is_tensor


def library_of(rows: ModelInput) -> str:
    return type(rows).__module__.partition(".")[0]


def is_arrow_table(rows: ModelInput) -> bool:
    """Whether the rows are a Polars frame, or an Arrow table or batch."""
    return library_of(rows) in ("polars", "pyarrow") and hasattr(type(rows), "columns")


def is_sparse(rows: ModelInput) -> bool:
    """Whether the rows are one of SciPy's sparse matrices or arrays."""
    return hasattr(type(rows), "tocsr")


def has_labels(rows: ModelInput) -> bool:
    return isinstance(rows, pd.DataFrame | pd.Series | Mapping) or is_arrow_table(rows) or _is_list_of_records(rows)


def as_frame(rows: ModelInput, what: str) -> pd.DataFrame:
    """Read one row or a table. Plain Python values stay objects. `what` names the rows in error messages."""
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, pd.Series):
        if isinstance(rows.dtype, np.dtype):
            return pd.DataFrame(rows.to_numpy()[None], columns=rows.index, dtype=rows.dtype)
        return rows.to_frame().T
    if isinstance(rows, Mapping):
        return _from_records([rows], what)
    if _is_list_of_records(rows):
        return _from_records(rows, what)
    if is_arrow_table(rows):
        return _from_arrow(rows, what)
    array = _as_array(rows, what)
    if array.ndim == 0:
        raise ValueError(f"The {what} must be a row or a table, but it is of type {type(rows).__name__}.")
    if array.ndim not in (1, 2):
        raise ValueError(f"The {what} must be a row or a table, but it has shape {array.shape}.")
    if array.dtype.names:
        raise ValueError(f"The {what} is a structured array. Pass it as a frame: pd.DataFrame(array).")
    dtype = object if array.dtype.kind in "OUST" else None
    return pd.DataFrame(np.atleast_2d(array), dtype=dtype, copy=False)


def _is_list_of_records(rows: ModelInput) -> bool:
    return isinstance(rows, list) and len(rows) > 0 and all(isinstance(row, pd.Series | Mapping) for row in rows)


def _from_records(records: list[Mapping | pd.Series], what: str) -> pd.DataFrame:
    labels = list(records[0].keys())
    cells = np.empty((len(records), len(labels)), object)
    for place, record in enumerate(records):
        values = dict(record.items())
        if len(values) != len(record) or values.keys() != set(labels):
            raise ValueError(f"Each record of the {what} must have the same labels, once each. Record {place} differs.")
        for column, label in enumerate(labels):
            cells[place, column] = values[label]
    return pd.DataFrame(cells, columns=pd.Index(labels), dtype=object)


def _from_arrow(rows: ModelInput, what: str) -> pd.DataFrame:
    if library_of(rows) == "pyarrow":
        labels = rows.column_names
        columns = [pd.Series(pd.arrays.ArrowExtensionArray(column)) for column in rows.columns]
    elif hasattr(type(rows), "collect"):
        raise ValueError(f"The {what} is a lazy frame. Pass its .collect().")
    else:
        labels = rows.columns
        columns = [_from_polars(column) for column in rows.get_columns()]
    return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(labels, axis=1)


def _from_polars(column: ModelInput) -> pd.Series:
    import polars

    if column.dtype == polars.Enum:
        codes = column.to_physical().cast(polars.Int64).fill_null(-1).to_numpy()
        return pd.Series(pd.Categorical.from_codes(codes, column.dtype.categories.to_list(), ordered=True))
    if column.dtype == polars.Categorical:
        column = column.cast(polars.String)
    if str(column.dtype) in ("Object", "Int128", "UInt128"):
        # Arrow has no such types.
        return pd.Series(column.to_list(), dtype=object)
    return pd.Series(pd.arrays.ArrowExtensionArray(column.to_arrow()))


def _as_array(rows: ModelInput, what: str) -> np.ndarray:
    if is_sparse(rows):
        raise ValueError(
            f"The {what} is sparse, but the background is dense. Pass both as the model got its training rows: "
            "XGBoost reads the gaps of a sparse matrix as missing values, and not as zeros."
        )
    if library_of(rows) == "shap":
        raise ValueError(
            f"The {what} is shap's {type(rows).__name__}. Pass the rows that it was made from, as a frame or an array. "
            "Background rows have no weights here and need no summary: imputer=ip.Marginal(draws=...) sets how many "
            "are used."
        )
    if is_tensor(rows) and "sparse" in str(rows.layout):
        raise ValueError(
            f"The {what} is a sparse tensor. Pass SciPy's sparse matrices, and as the model a function that makes a "
            "tensor of one."
        )
    if is_tensor(rows):
        return (rows.float() if numpy_lacks_dtype(rows) else rows).numpy(force=True)
    if np.ma.isMA(rows) and rows.mask.any():
        return np.where(rows.mask, np.array(None), rows.data.astype(object))
    if library_of(rows) == "polars":
        rows = rows.to_list()
    if isinstance(rows, list | tuple) and not any(isinstance(row, np.ndarray) or is_tensor(row) for row in rows):
        # NumPy would turn large integers and booleans into floats beside a float, and all into text beside a text.
        return np.asarray(rows, object)
    return np.asarray(rows)


def numpy_lacks_dtype(tensor: ModelInput) -> bool:
    """Whether a tensor holds bfloat16 or 8-bit floats."""
    return tensor.is_floating_point() and str(tensor.dtype) not in ("torch.float16", "torch.float32", "torch.float64")
