"""Encoding one row in microseconds, without pandas, as far as it holds values that the columns are known to take.

Whatever is not plain to see is left to `Columns.including`, which gives the same numbers for what is.
"""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from interplay._utils.types import ModelInput
from interplay.adapters.tabular.columns import Columns
from interplay.adapters.tabular.numeric import EXACT_INTEGER_LIMIT, as_objects, numpy_dtype, with_plain_gaps
from interplay.core.subsets import Floats, Integers, Masks

_NUMBER_TYPES = frozenset({float, int, np.float64, np.float32, np.int64, np.int32, np.int16, np.int8, np.uint8})
# In a column of any dtype but object, values of these types are equal if their kinds and their values are.
_KIND_OF_TYPE: dict[type, str] = {str: "U", bool: "b", np.bool_: "b", int: "i", np.int64: "i"}


class RowEncoder:
    """Reads a dict, a Series, a list, or an array or a frame of one row."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._number_columns = np.flatnonzero(columns.numeric)
        dtypes = [columns.dtypes[column] for column in self._number_columns]
        stored = [numpy_dtype(dtype) for dtype in dtypes]
        self._narrow_dtypes = [
            (dtype, np.flatnonzero([each == dtype for each in stored])) for dtype in set(stored) if dtype != np.float64
        ]
        self._takes_nan = np.array([isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in dtypes], bool)
        self._codes = {column: _codes(levels) for column, levels in enumerate(columns.levels) if levels is not None}
        self._labels = columns.labels.tolist()
        self._own_order = np.arange(len(self._labels))

    def encode(self, row: ModelInput) -> tuple[Floats, Masks] | None:
        """The encoded row in shape (1, columns), and the columns in which it is valid. None if it cannot be read."""
        cells = self._cells(row) if self._columns.suits(row) else None
        if cells is None:
            return None
        encoded = np.empty(len(cells))
        is_known = np.zeros(len(cells), bool)
        # The cells of a frame have lost their dtypes, so that no float among them is known to be Python's own.
        may_round = not isinstance(row, pd.DataFrame)
        encoded[self._number_columns], is_known[self._number_columns] = self._numbers(
            cells[self._number_columns], may_round
        )
        for column, codes in self._codes.items():
            cell = cells[column]
            kind = _KIND_OF_TYPE.get(type(cell))
            code = None if kind is None else codes.get((kind, cell))
            if code is not None:
                encoded[column] = code
                is_known[column] = True
        return encoded[None], is_known

    def _cells(self, row: ModelInput) -> np.ndarray | None:
        """The row's values in the model's order."""
        if isinstance(row, pd.Series) and isinstance(row.dtype, np.dtype):
            cells, order = row.to_numpy(), self._order_of_index(row.index)
        elif isinstance(row, pd.DataFrame) and len(row) == 1:
            cells, order = row.to_numpy()[0], self._order_of_index(row.columns)
        elif isinstance(row, Mapping):
            cells = np.fromiter(row.values(), object, len(row))
            order = self._order_of_labels(list(row), is_mapping=True)
        elif type(row) is np.ndarray and row.ndim in (1, 2) and row.size == row.shape[-1]:
            cells, order = row.ravel(), self._columns.order_of(None, row.size)
        elif isinstance(row, list | tuple) and all(map(pd.api.types.is_scalar, row)):
            cells, order = np.fromiter(row, object, len(row)), self._columns.order_of(None, len(row))
        else:
            return None
        if order is None or cells.dtype.kind not in "iufbO" or cells.dtype.itemsize > np.dtype(float).itemsize:
            return None
        return cells.take(order)

    def _order_of_index(self, labels: pd.Index) -> Sequence[int] | Integers | None:
        if self._columns.named and labels.is_(self._columns.labels):
            return self._own_order
        return self._order_of_labels(labels.tolist(), is_mapping=False)

    def _order_of_labels(self, labels: list[Hashable], is_mapping: bool) -> Sequence[int] | Integers | None:
        if self._columns.named and labels == self._labels:
            return self._own_order
        return self._columns.order_of(labels, len(labels), is_mapping)

    def _numbers(self, cells: np.ndarray, may_round: bool) -> tuple[Floats, Masks]:
        """The numbers, and which of them their columns' dtypes hold."""
        is_known = np.ones(len(cells), bool)
        is_python_float = np.zeros(len(cells), bool)
        if cells.dtype == object:
            types = list(map(type, cells))
            is_known = np.array([each in _NUMBER_TYPES or each is type(None) for each in types], bool)
            is_python_float = np.array([may_round and each is float for each in types], bool)
            cells = np.where(is_known, cells, 0)
        try:
            numbers = with_plain_gaps(cells.astype(float))
        except OverflowError:
            return np.zeros(len(cells)), np.zeros(len(cells), bool)
        is_gap = np.isnan(numbers)
        is_known &= np.where(is_gap, self._takes_nan, np.abs(numbers) < EXACT_INTEGER_LIMIT)
        with np.errstate(invalid="ignore", over="ignore"):
            for dtype, members in self._narrow_dtypes:
                cast = numbers[members].astype(dtype)
                is_held = (cast == numbers[members]) | is_gap[members]
                if dtype.kind == "f":
                    is_held |= is_python_float[members] & np.isfinite(cast)
                is_known[members] &= is_held
        return numbers, is_known


def _codes(levels: pd.Series) -> dict[Hashable, int]:
    """The codes of those levels that can be looked up by their kind and value. Among objects, only texts can."""
    kinds = {str: "U"} if levels.dtype == object else _KIND_OF_TYPE
    values = as_objects(levels)
    return {(kinds[type(value)], value): code for code, value in enumerate(values) if type(value) in kinds}
