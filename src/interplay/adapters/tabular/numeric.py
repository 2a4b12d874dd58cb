"""Columns of numbers, which are encoded as themselves.

A missing number is NaN. Polars, Arrow and pandas' nullable types have a null beside NaN, and a masked array has
its masks. Each such kind of gap is a NaN with bits of its own: imputers see only a missing value, and copying it
keeps its kind.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from interplay.core.subsets import Floats, Integers, Masks

Dtype: TypeAlias = np.dtype | pd.api.extensions.ExtensionDtype
ColumnValues: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray

# From this size on, a float cannot hold every integer.
EXACT_INTEGER_LIMIT = 2**53

_NAN_BITS = 0x7FF8 << 48
_GAP_KIND_BITS = (1 << 51) - 1
# Kind 0 is the column's usual missing value. This one is NaN in a column whose missing value is null.
_NAN_BESIDE_NULL = 1


def gaps(kinds: ArrayLike) -> Floats:
    """The NaNs that stand for these kinds of gap."""
    return np.asarray(np.asarray(kinds, np.int64) | _NAN_BITS).view(np.float64)


def gap_kinds(encoded: Floats) -> Integers:
    """Each value's kind of gap. It is 0 for a plain NaN, and for a number."""
    return np.where(np.isnan(encoded), encoded.view(np.int64) & _GAP_KIND_BITS, 0)


def with_plain_gaps(numbers: Floats) -> Floats:
    """Give every NaN the bits of a column's usual missing value, in place."""
    numbers[np.isnan(numbers)] = np.nan
    return numbers


def same_values(first: Floats, second: Floats) -> Masks:
    """Where two encoded values reach the model as the same one."""
    return (first == second) | (np.isnan(first) & np.isnan(second) & (gap_kinds(first) == gap_kinds(second)))


@dataclass(frozen=True)
class Numbers:
    """The encoding of a column of numbers.

    Attributes:
        dtype: What the column is decoded to. It holds the background and the rows to explain.
        is_integer: Whether the background's dtype is one of integers.
        nan_is_value: Whether NaN from a NumPy array is NaN to this column, rather than its null.
    """

    dtype: Dtype
    is_integer: bool
    nan_is_value: bool = False

    @classmethod
    def fit(cls, rows: pd.Series, background: pd.Series) -> tuple["Numbers", Floats]:
        """The encoding, and the encoded values: the rows', then the background's."""
        dtype = background.dtype
        known = _encode(background, dtype, nan_is_value=False)
        nan_is_value = _has_nulls(dtype) and bool(np.isnan(known).any()) and not background.hasnans
        new = _encode(rows, dtype, nan_is_value)
        wide = dtype if rows.dtype == dtype else dtype_to_hold(dtype, _stated_dtype(rows), new, known)
        return cls(wide, dtype.kind != "f", nan_is_value), np.concatenate([new, known])

    def encode(self, values: pd.Series) -> Floats:
        return _encode(values, self.dtype, self.nan_is_value)

    def decode(self, encoded: Floats) -> ColumnValues:
        """The values of one column or, for a NumPy dtype, of several. They may share `encoded`'s memory."""
        dtype = self.dtype
        if dtype.kind != "f" and not _holds(dtype, encoded):
            # A stand-in of the user's own, such as a baseline of means, is not rounded or wrapped around.
            dtype = dtype_to_hold(dtype, np.dtype(object), encoded, encoded)
        if isinstance(dtype, np.dtype):
            return encoded.astype(dtype, copy=False)
        if not _has_nulls(dtype):
            return pd.array(encoded.astype(numpy_dtype(dtype)), dtype=dtype)

        is_gap = np.isnan(encoded)
        is_null = is_gap & (gap_kinds(encoded) == 0) if is_gap.any() else is_gap
        values = np.where(is_gap, np.nan if dtype.kind == "f" else 0, encoded).astype(numpy_dtype(dtype))
        if isinstance(dtype, pd.ArrowDtype):
            import pyarrow

            return pd.arrays.ArrowExtensionArray(pyarrow.array(values, mask=is_null))
        return dtype.construct_array_type()(values, is_null)


def dtype_to_hold(dtype: Dtype, row_dtype: Dtype, rows: Floats, background: Floats) -> Dtype:
    """The background's `dtype` if it holds the rows, and otherwise one that holds both, by preference the rows' own."""
    is_typed = row_dtype.kind in "iuf"
    if _holds(dtype, rows, may_round=not is_typed):
        return dtype
    candidates = [numpy_dtype(row_dtype)] if is_typed else []
    if dtype.kind != "f":
        candidates.append(np.dtype(np.int64))
    for candidate in candidates:
        wider = dtype_like(dtype, candidate)
        if _holds(wider, rows) and _holds(wider, background):
            return wider
    return dtype_like(dtype, np.dtype(float))


def numpy_dtype(dtype: Dtype) -> np.dtype:
    """The NumPy dtype that stores the numbers of any dtype."""
    return dtype.subtype if isinstance(dtype, pd.SparseDtype) else getattr(dtype, "numpy_dtype", dtype)


def dtype_like(dtype: Dtype, stored: np.dtype) -> Dtype:
    """The dtype of the same family as `dtype` (NumPy, nullable, Arrow or sparse) for numbers stored in another way."""
    if isinstance(dtype, np.dtype):
        return stored
    if isinstance(dtype, pd.SparseDtype):
        return pd.SparseDtype(stored, dtype.fill_value)
    if isinstance(dtype, pd.ArrowDtype):
        return pd.api.types.pandas_dtype(f"{stored.name}[pyarrow]")
    # The nullable types have no half precision.
    return pd.array(np.empty(0, np.float32 if stored == np.float16 else stored)).dtype


def as_objects(values: pd.Series) -> pd.Series:
    """A column's values as Python objects. An Arrow null becomes None."""
    if isinstance(values.dtype, pd.ArrowDtype):
        return pd.Series(values.array.__arrow_array__().to_pylist(), dtype=object)
    if isinstance(values.dtype, pd.CategoricalDtype):
        # Unlike a cast, this leaves integers whole beside a missing value.
        return pd.Series(list(values), dtype=object)
    return values.astype(object)


def _stated_dtype(values: pd.Series) -> Dtype:
    """The dtype of a column or, in a column of objects, that of the NumPy floats among them."""
    if values.dtype != object:
        return values.dtype
    dtypes = {value.dtype for value in values if isinstance(value, np.floating)}
    return np.result_type(*dtypes) if dtypes else values.dtype


def _has_nulls(dtype: Dtype) -> bool:
    return not isinstance(dtype, np.dtype | pd.SparseDtype)


def _holds(dtype: Dtype, encoded: Floats, may_round: bool = False) -> bool:
    """Whether the values survive a cast.

    A Python float has no precision of its own, so with `may_round` it takes that of a dtype of floats, as in NumPy.
    """
    if dtype.kind != "f" and _has_nulls(dtype):
        encoded = encoded[~np.isnan(encoded) | (gap_kinds(encoded) != 0)]
    with np.errstate(invalid="ignore", over="ignore"):
        cast = encoded.astype(numpy_dtype(dtype), copy=False)
    if dtype.kind != "f":
        return bool((cast == encoded).all())
    if may_round:
        return bool((np.isinf(cast) == np.isinf(encoded)).all())
    return np.array_equal(cast, encoded, equal_nan=True)


def _encode(values: pd.Series, dtype: Dtype, nan_is_value: bool) -> Floats:
    """Encode values of any type for a column of this dtype. Raises ValueError or TypeError if they are no numbers."""
    is_typed = values.dtype.kind in "iufb"
    if not is_typed:
        values = as_objects(values)
    numbers = values if is_typed else pd.to_numeric(values.where(values.notna(), np.nan))
    if numbers.dtype.kind == "c":
        raise TypeError("a complex number is not a float")
    encoded = numbers.to_numpy(float) if numbers.dtype == float else numbers.to_numpy(float, na_value=np.nan)
    is_gap = np.isnan(encoded)
    if not is_gap.any():
        return encoded

    if not _has_nulls(dtype):
        is_nan = np.zeros(len(values), bool)
    elif _has_nulls(values.dtype):
        is_nan = ~values.isna().to_numpy()
    elif not is_typed and isinstance(dtype, pd.ArrowDtype) and dtype.kind == "f":
        is_nan = np.array([isinstance(value, float | np.floating) for value in values])
    else:
        is_nan = np.full(len(values), nan_is_value)
    return np.where(is_gap, gaps(np.where(is_nan, _NAN_BESIDE_NULL, 0)), encoded)
