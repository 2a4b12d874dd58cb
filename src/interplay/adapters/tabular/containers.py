"""Decoding rows into the kind of container that the background came in."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self, TypeAlias

import numpy as np
import pandas as pd

from interplay._utils.types import ModelInput
from interplay.adapters.tabular.levels import Levels
from interplay.adapters.tabular.numeric import ColumnValues, Numbers, gap_kinds, gaps
from interplay.adapters.tabular.reading import numpy_lacks_dtype
from interplay.backends.torch import is_tensor
from interplay.core.subsets import Floats

Encoding: TypeAlias = Numbers | Levels


class Container(ABC):
    """Makes model input from encoded rows."""

    def __init__(self, labels: pd.Index, encodings: Sequence[Encoding]) -> None:
        self._labels = labels
        self._encodings = encodings

    @abstractmethod
    def decode(self, encoded: Floats) -> ModelInput:
        """The result may share `encoded`'s memory."""

    def with_encodings(self, encodings: Sequence[Encoding]) -> Self:
        wider = copy.copy(self)
        Container.__init__(wider, self._labels, encodings)
        return wider

    def _columns(self, encoded: Floats) -> list[ColumnValues]:
        return [encoding.decode(values) for encoding, values in zip(self._encodings, encoded.T, strict=True)]


class PandasFrames(Container):
    def __init__(self, labels: pd.Index, encodings: Sequence[Encoding]) -> None:
        super().__init__(labels, encodings)
        first = encodings[0]
        is_matrix = isinstance(first.dtype, np.dtype) and all(
            isinstance(encoding, Numbers) and encoding.dtype == first.dtype for encoding in encodings
        )
        self._matrix_dtype = first.dtype if is_matrix else None

    def with_encodings(self, encodings: Sequence[Encoding]) -> Self:
        return type(self)(self._labels, encodings)

    def decode(self, encoded: Floats) -> pd.DataFrame:
        if self._matrix_dtype is not None:
            # A frame of one NumPy dtype wraps the whole matrix, which is far faster than building it by columns.
            matrix = self._encodings[0].decode(encoded)
            if matrix.dtype == self._matrix_dtype:
                return pd.DataFrame(matrix, columns=self._labels, copy=False)
        columns = {}
        for index, values in enumerate(self._columns(encoded)):
            # The dtype is stated so that pandas infers no other from objects, and no column is a view of `encoded`.
            columns[index] = pd.Series(values, dtype=values.dtype, copy=not _owns_memory(values))
        return pd.DataFrame(columns, copy=False).set_axis(self._labels, axis=1)


def _owns_memory(values: ColumnValues) -> bool:
    return not isinstance(values, np.ndarray) or values.base is None


class PolarsFrames(Container):
    """`dtypes` are the background's, which restore the types that Arrow lacks."""

    def __init__(self, labels: pd.Index, encodings: Sequence[Encoding], dtypes: Sequence[ModelInput]) -> None:
        super().__init__(labels, encodings)
        self._dtypes = dtypes

    def decode(self, encoded: Floats) -> ModelInput:
        import polars

        columns = []
        for label, values, dtype in zip(self._labels, self._columns(encoded), self._dtypes, strict=True):
            if isinstance(values, pd.Categorical):
                categories = polars.Series(values.categories.tolist(), dtype=polars.Enum(values.categories.tolist()))
                column = categories.gather(polars.Series(values.codes).replace(-1, None))
            elif isinstance(values, np.ndarray):
                column = polars.Series(values.tolist(), dtype=dtype)
            else:
                column = polars.Series(values.__arrow_array__())
                if dtype == polars.Categorical or dtype.is_nested():
                    column = column.cast(dtype)
            columns.append(column.alias(str(label)))
        return polars.DataFrame(columns)


class ArrowTables(Container):
    def decode(self, encoded: Floats) -> ModelInput:
        import pyarrow

        columns = [pyarrow.array(values) for values in self._columns(encoded)]
        return pyarrow.table(columns, names=list(map(str, self._labels)))


class Arrays(Container):
    """`numbers` decodes all columns at once, if all hold numbers. `dtype` is the background's."""

    def __init__(
        self, labels: pd.Index, encodings: Sequence[Encoding], numbers: Numbers | None, dtype: np.dtype
    ) -> None:
        super().__init__(labels, encodings)
        self._numbers = numbers
        self._dtype = dtype

    def decode(self, encoded: Floats) -> np.ndarray:
        if self._numbers is not None:
            return np.asarray(self._numbers.decode(encoded))
        kind = self._dtype.kind
        columns = self._columns(encoded)
        # Integers too large for a float stay exact beside a row's fraction only as objects.
        mixes_integers = kind in "iu" and len({values.dtype for values in columns}) > 1
        array = np.stack(columns, axis=1, dtype=object if mixes_integers else None)
        if kind in "mM" and np.array_equal(array.astype(self._dtype), array, equal_nan=True):
            # pandas has no unit coarser than seconds.
            return array.astype(self._dtype)
        if kind in "UST" and pd.api.types.infer_dtype(array.ravel(), skipna=False) in ("string", "bytes"):
            return array.astype(kind)
        return array


class MaskedArrays(Container):
    """A masked number is a missing one to the imputers. The model gets it masked, over the value that it hid."""

    def __init__(self, arrays: Arrays, hidden: Floats) -> None:
        self._arrays = arrays
        self.hidden_values = np.unique(hidden)

    def encode_hidden(self, hidden: Floats) -> Floats:
        return gaps(1 + np.searchsorted(self.hidden_values, hidden))

    def decode(self, encoded: Floats) -> np.ndarray:
        kinds = gap_kinds(encoded)
        mask = kinds > 0
        values = encoded.copy()
        values[mask] = self.hidden_values[kinds[mask] - 1]
        return np.ma.MaskedArray(self._arrays.decode(values), mask)


class Tensors(Container):
    """Tensors on the background's device."""

    def __init__(self, arrays: Arrays, background: ModelInput, rows: ModelInput) -> None:
        self._arrays = arrays
        self._device = background.device
        # A dtype that NumPy lacks was read as float32. It is restored, unless the rows came in a wider one.
        self._dtype = background.dtype if numpy_lacks_dtype(background) else None
        if not self.suits(rows):
            self._dtype = None

    def suits(self, rows: ModelInput) -> bool:
        if self._dtype is None:
            return True
        return rows.dtype == self._dtype if is_tensor(rows) else not hasattr(rows, "dtype")

    def with_arrays(self, arrays: Arrays) -> Self:
        wider = copy.copy(self)
        wider._arrays = arrays
        return wider

    def decode(self, encoded: Floats) -> ModelInput:
        import torch

        return torch.from_numpy(self._arrays.decode(encoded)).to(self._device, self._dtype)
