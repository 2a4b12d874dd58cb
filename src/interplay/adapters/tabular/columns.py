"""Encodes a table of any column types as one float matrix, and decodes such a matrix into model input.

Imputers, noise and games work only on the encoded matrix. In it, a number is itself, with NaN for a missing one.
Any other value (a category, a text, a date, a boolean) is a code: its index among its column's `levels`.
Decoding restores the container, the column order and the dtypes that the model expects.
"""

import math
import unicodedata
from collections.abc import Hashable, Mapping, Sequence
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from interplay._utils.types import ModelInput
from interplay._utils.validation import format_names, unknown_name_error
from interplay.backends.torch import is_tensor
from interplay.core.subsets import Floats

# From this size on, a float cannot hold every integer, so a column of such integers is encoded by codes.
_EXACT_INTEGER_LIMIT = 2**53
# How many rows are transposed at once, so that they stay in the processor's cache.
_TRANSPOSE_BLOCK_ROWS = 64
# Numbers whose size is in this range are shown with all their digits and no decimals, and others with four digits.
_MIN_SHOWN_IN_FULL = 1e3
_MAX_SHOWN_IN_FULL = 1e15

_Container: TypeAlias = Literal["pandas", "polars", "tensor", "array"]
_Dtype: TypeAlias = np.dtype | pd.api.extensions.ExtensionDtype


class Columns:
    """The columns of a table: their names, their types, and the encoding of their values as floats.

    Args:
        background: Rows like the ones to explain. They decide the container and the dtypes.
        rows: The rows to explain. They may hold values that the background does not.
        expected: The columns that the model was fitted on. They are picked by name, so others do no harm.
        names: The names to show, in place of the columns' own.

    Attributes:
        labels: The columns' labels as the model gets them. Those of an array are 0, 1, 2 and so on.
        named: Whether the labels are real names, from a frame or from the model.
        names: The columns' names as results show them.
        dtypes: The dtype that each column is decoded to.
        levels: For each column, the values that its codes stand for, or None for a column of numbers.
        numeric: Which columns hold numbers and not codes.
        rows: The rows to explain, encoded.
        background: The background, encoded.
    """

    def __init__(
        self,
        background: ModelInput,
        rows: ModelInput,
        expected: Sequence[Hashable] | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        background_frame = _background_frame(background, expected)
        self.labels = background_frame.columns
        self.named = _has_column_names(background) or expected is not None
        self.names = _display_names(self.labels, self.named, names)
        self._container = _container_of(background, self.named)
        self._polars_schema = background.schema if _is_polars(background) else {}

        row_frame = self.aligned(rows, "row")
        self.dtypes = list(background_frame.dtypes)
        self.levels: list[pd.Series | None] = [None] * len(self.labels)
        column_pairs = zip(row_frame.items(), background_frame.items(), strict=True)
        encoded_columns = [
            self._fit_column(column, row_values, background_values)
            for column, ((_, row_values), (_, background_values)) in enumerate(column_pairs)
        ]
        encoded = transposed(encoded_columns)
        self.rows = encoded[: len(row_frame)]
        self.background = encoded[len(row_frame) :]
        self.numeric = np.array([levels is None for levels in self.levels])

    def aligned(self, rows: ModelInput, what: str) -> pd.DataFrame:
        """Put rows into the background's column order: by name where both have names, and otherwise by position."""
        frame = _as_frame(rows, what)
        if self.named and not isinstance(frame.columns, pd.RangeIndex):
            return frame.iloc[:, match_columns(list(self.labels), list(frame.columns), what)]
        if frame.shape[1] != len(self.labels):
            raise ValueError(f"The {what} has {frame.shape[1]} columns, but the background has {len(self.labels)}.")
        return frame

    def encode(self, column: int, values: pd.Series) -> Floats:
        """Encode further values of one column. A value that is not a number must be one that the column has."""
        levels = self.levels[column]
        if levels is None:
            return self._as_floats(column, values)
        codes = pd.Index(levels).get_indexer(self._as_column_dtype(column, values))
        if (codes < 0).any():
            raise self._unknown_value_error(column, values.iloc[codes.argmin()], levels)
        return codes.astype(float)

    def encode_rows(self, rows: ModelInput, what: str) -> Floats:
        """Encode further rows. `what` names them in error messages."""
        frame = self.aligned(rows, what)
        return np.stack([self.encode(column, frame.iloc[:, column]) for column in range(frame.shape[1])], axis=1)

    def decode(self, encoded: Floats) -> ModelInput:
        """Make model input in the background's container, column order and dtypes. It may share `encoded`'s memory."""
        if self._container == "pandas":
            return self.frame(encoded)
        if self._container == "polars":
            return self._to_polars(encoded)
        array = self._to_array(encoded)
        if self._container == "tensor":
            import torch

            return torch.from_numpy(array)
        return array

    def frame(self, encoded: Floats) -> pd.DataFrame:
        """Decode rows into a pandas frame, whatever the background's container is."""
        if self.numeric.all() and len(set(self.dtypes)) == 1 and isinstance(self.dtypes[0], np.dtype):
            # A frame of one NumPy dtype wraps the whole matrix, which is far faster than building it by columns.
            return pd.DataFrame(encoded.astype(self.dtypes[0], copy=False), columns=self.labels, copy=False)
        decoded = {}
        for column, (dtype, levels) in enumerate(zip(self.dtypes, self.levels, strict=True)):
            values = encoded[:, column]
            if levels is not None:
                values = levels.array.take(values.astype(np.intp))
            if isinstance(dtype, np.dtype):
                values = values.astype(dtype)
            decoded[column] = pd.Series(values, dtype=dtype, copy=False)
        return pd.DataFrame(decoded, copy=False).set_axis(self.labels, axis=1)

    def format_value(self, column: int, encoded: float) -> str:
        """One encoded value as the text that results show."""
        levels = self.levels[column]
        if levels is not None:
            value = levels.iloc[int(encoded)]
            return "missing" if pd.isna(value) else str(value)
        if math.isnan(encoded):
            return "missing"
        if _MIN_SHOWN_IN_FULL <= abs(encoded) < _MAX_SHOWN_IN_FULL:
            return f"{encoded:.0f}"
        return f"{encoded:.4g}"

    def _fit_column(self, column: int, row_values: pd.Series, background_values: pd.Series) -> Floats:
        """Settle one column's dtype and levels, and return its encoded values: the rows', then the background's."""
        if _floats_can_hold(background_values):
            row_numbers = self._as_floats(column, row_values)
            dtype = background_values.dtype
            if dtype.kind != "f" and not _suit_integer_dtype(row_numbers, dtype):
                # A row's value is never rounded to suit the background.
                self.dtypes[column] = np.dtype(float)
            return np.concatenate([row_numbers, background_values.to_numpy(float, na_value=np.nan)])

        values = pd.concat([self._as_column_dtype(column, row_values), background_values], ignore_index=True)
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        first_occurrences = np.unique(codes, return_index=True)[1]
        self.levels[column] = values.iloc[first_occurrences].reset_index(drop=True)
        self.dtypes[column] = values.dtype
        return codes

    def _as_floats(self, column: int, values: pd.Series) -> Floats:
        try:
            return pd.to_numeric(values).to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise ValueError(f"Column {self.names[column]!r} holds numbers in the background: {error}") from None

    def _as_column_dtype(self, column: int, values: pd.Series) -> pd.Series:
        """Cast values to the dtype of a column of codes, and refuse those that pandas would silently change."""
        dtype = self.dtypes[column]
        present = values.dropna()
        allowed = _allowed_values(dtype)
        if allowed is not None:
            for value in present.unique():
                if value not in allowed:
                    raise self._unknown_value_error(column, value, allowed)
        if dtype == np.bool_ and len(present) < len(values):
            # NumPy's booleans have no missing value.
            return values.astype(object)
        return values.astype(dtype)

    def _unknown_value_error(self, column: int, value: object, known: Sequence[object]) -> ValueError:
        return unknown_name_error(f"value in column {self.names[column]!r} like", value, known)

    def _to_array(self, encoded: Floats) -> np.ndarray:
        if self.numeric.all():
            return encoded.astype(np.result_type(*self.dtypes), copy=False)
        return self.frame(encoded).to_numpy()

    def _to_polars(self, encoded: Floats) -> ModelInput:
        import polars

        frame = polars.from_pandas(self.frame(encoded))
        # pandas holds integers with nulls as floats. They are cast back, unless the row itself holds a fraction.
        fractional = {name for name in frame.columns if frame[name].dtype.is_float() and (frame[name] % 1 != 0).any()}
        dtypes = {
            name: dtype
            for name, dtype in self._polars_schema.items()
            if name in frame and not (dtype.is_integer() and name in fractional)
        }
        return frame.cast(dtypes)


def transposed(rows: Floats | Sequence[Floats]) -> Floats:
    """A contiguous transposed copy. It is made in blocks, which is several times faster than all at once."""
    result = np.empty((len(rows[0]), len(rows)))
    for start in range(0, len(rows), _TRANSPOSE_BLOCK_ROWS):
        block = slice(start, start + _TRANSPOSE_BLOCK_ROWS)
        result[:, block] = np.transpose(rows[block])
    return result


def name_key(name: object) -> str:
    """A form of a name that ignores letter case, spaces, underscores and the way that accents are stored."""
    folded = unicodedata.normalize("NFKC", str(name)).casefold()
    return "".join(folded.replace("_", " ").split())


def match_columns(wanted: Sequence[Hashable], present: Sequence[Hashable], what: str) -> list[int]:
    """Find the index in `present` of each wanted name: the exact name, or else the only one with the same `name_key`.

    `what` names the owner of the `present` columns in the error for a name that is not found.
    """
    exact = {name: index for index, name in enumerate(present)}
    by_key: dict[str, list[int]] = {}
    for index, name in enumerate(present):
        by_key.setdefault(name_key(name), []).append(index)

    indices = []
    missing = []
    for name in wanted:
        candidates = [exact[name]] if name in exact else by_key.get(name_key(name), [])
        if len(candidates) == 1:
            indices.append(candidates[0])
        else:
            missing.append(name)
    if missing:
        raise ValueError(f"The {what} has no column {format_names(missing)}. It has {format_names(present)}.")
    return indices


def _is_polars(rows: ModelInput) -> bool:
    return type(rows).__module__.partition(".")[0] == "polars"


def _has_column_names(rows: ModelInput) -> bool:
    return isinstance(rows, pd.DataFrame | pd.Series | Mapping) or _is_polars(rows)


def _container_of(background: ModelInput, named: bool) -> _Container:
    """What the model is given. A model that knows its column names gets a frame even if the background is an array."""
    if _is_polars(background):
        return "polars"
    if named:
        return "pandas"
    if is_tensor(background):
        return "tensor"
    return "array"


def _as_frame(rows: ModelInput, what: str) -> pd.DataFrame:
    """One row or a table, in any container, as a pandas frame. `what` names it in error messages."""
    if _is_polars(rows):
        rows = rows.to_pandas()
    if isinstance(rows, pd.DataFrame):
        return rows
    if isinstance(rows, pd.Series | Mapping):
        return pd.DataFrame([list(dict(rows).values())], columns=list(rows.keys()), dtype=object)
    if hasattr(rows, "toarray"):
        raise ValueError(f"The {what} is a sparse matrix. Pass it dense, with .toarray().")

    array = rows.detach().cpu().numpy() if is_tensor(rows) else np.asarray(rows)
    if array.dtype.kind in "US" and not isinstance(rows, np.ndarray):
        # NumPy turns the numbers of a list into strings if the list also holds a string.
        array = np.asarray(rows, object)
    if array.ndim not in (1, 2):
        raise ValueError(f"The {what} must be a row or a table, but it has shape {array.shape}.")
    dtype = object if array.dtype.kind in "OUS" else None
    return pd.DataFrame(np.atleast_2d(array), dtype=dtype)


def _background_frame(background: ModelInput, expected: Sequence[Hashable] | None) -> pd.DataFrame:
    """The background as a checked frame, with the model's `expected` columns if it has any."""
    frame = _as_frame(background, "background")
    if not frame.size:
        raise ValueError("The background is empty. It needs at least one row, and a column for each player.")
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"The background has two columns named {repeated!r}.")
    if isinstance(background, pd.Series | Mapping):
        frame = frame.infer_objects()
    if expected is None:
        return frame

    if _has_column_names(background):
        frame = frame.iloc[:, match_columns(expected, list(frame.columns), "background")]
    if len(expected) != frame.shape[1]:
        raise ValueError(f"The background has {frame.shape[1]} columns, but the model takes {len(expected)}.")
    return frame.set_axis(expected, axis=1)


def _display_names(labels: pd.Index, named: bool, names: Sequence[str] | None) -> list[str]:
    if names is not None:
        if len(names) != len(labels):
            raise ValueError(f"There are {len(names)} names for {len(labels)} columns.")
        return [str(name) for name in names]
    if named:
        return [str(label) for label in labels]
    return [f"x{label}" for label in labels]


def _floats_can_hold(values: pd.Series) -> bool:
    """Whether a column holds numbers that become floats without loss."""
    if values.dtype.kind in "iu":
        return not (values.abs() >= _EXACT_INTEGER_LIMIT).any()
    return bool(values.dtype.kind == "f")


def _suit_integer_dtype(values: Floats, dtype: _Dtype) -> bool:
    """Whether all values are whole and within the dtype's range. Only pandas' nullable dtypes allow missing ones."""
    limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
    if not isinstance(dtype, np.dtype):
        values = values[~np.isnan(values)]
    fits = (values == values.round()) & (values >= limits.min) & (values <= limits.max)
    return bool(fits.all())


def _allowed_values(dtype: _Dtype) -> Sequence[object] | None:
    """All values that a dtype can hold, or None if they are not a fixed list."""
    if isinstance(dtype, pd.CategoricalDtype):
        return dtype.categories
    if dtype.kind == "b":
        return [False, True]
    return None
