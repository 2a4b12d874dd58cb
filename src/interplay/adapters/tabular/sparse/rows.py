"""Reading sparse rows, and building masked ones from their entries."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import NamedTuple

import numpy as np
from scipy import sparse

from interplay._utils.types import ModelInput
from interplay._utils.validation import unknown_name_error
from interplay.adapters.tabular.reading import is_sparse
from interplay.core.subsets import Integers


class SparseRow(NamedTuple):
    """The columns that a row stores, in rising order, and their values. A stored 0 is one of them."""

    columns: Integers
    values: np.ndarray


class Entries(NamedTuple):
    """Entries of a matrix, in any order."""

    rows: Integers
    columns: Integers
    values: np.ndarray


class SparseRows(Sequence[SparseRow]):
    def __init__(self, matrix: sparse.csr_array) -> None:
        self._matrix = matrix

    def __len__(self) -> int:
        return int(self._matrix.shape[0])

    def __getitem__(self, index: int | slice) -> SparseRow | list[SparseRow]:  # type: ignore[override]
        if isinstance(index, slice):
            return [self._row(position) for position in range(len(self))[index]]
        return self._row(range(len(self))[index])

    def _row(self, position: int) -> SparseRow:
        entries = slice(*self._matrix.indptr[position : position + 2])
        return SparseRow(self._matrix.indices[entries].astype(np.int64), self._matrix.data[entries])


class SparseColumns:
    """The background, and the names and the container of its columns.

    Attributes:
        background: Its rows, with sorted entries and none twice.
    """

    def __init__(self, background: ModelInput, names: Sequence[str] | None) -> None:
        self.background = _canonical(background, "background")
        n_rows, self.width = self.background.shape
        if not n_rows or not self.width:
            raise ValueError("The background is empty. It needs at least one row, which need store nothing.")
        if names is not None and len(names) != self.width:
            raise ValueError(f"There are {len(names)} names for {self.width} columns.")
        self._names = None if names is None else np.array(names, object)
        self.container = sparse.csr_matrix if sparse.isspmatrix(background) else sparse.csr_array

    def names_of(self, columns: Integers) -> list[str]:
        if self._names is None:
            return [f"x{column}" for column in columns.tolist()]
        return list(map(str, self._names[columns]))

    def read(self, rows: ModelInput, what: str) -> sparse.csr_array:
        """A sparse row or table, or one row as a mapping from the columns that it stores to their values."""
        if isinstance(rows, Mapping):
            rows = self._from_mapping(rows, what)
        if not is_sparse(rows):
            raise ValueError(
                f"The background is sparse, but the {what} is not, so its zeros could be values or gaps. Pass a "
                "sparse matrix, or a dict of the entries that it stores."
            )
        matrix = _canonical(rows, what)
        if matrix.shape[1] != self.width:
            raise ValueError(f"The {what} has {matrix.shape[1]} columns, but the background has {self.width}.")
        return matrix

    def _from_mapping(self, row: Mapping[object, object], what: str) -> sparse.csr_array:
        columns = [self._column(name) for name in row]
        if len(set(columns)) < len(columns):
            raise ValueError(f"The {what} has a column twice, by its name and by its index.")
        try:
            values = np.array(list(row.values()), float)
        except (TypeError, ValueError):
            raise ValueError(f"The values of a sparse {what} must be numbers.") from None
        # As in a dense row, Python's numbers take the background's dtype if that holds them.
        dtype = self.background.dtype
        with np.errstate(invalid="ignore", over="ignore"):
            cast = values.astype(dtype)
        is_held = (np.isinf(cast) == np.isinf(values)) if dtype.kind == "f" else cast == values
        return sparse.csr_array((cast if is_held.all() else values, columns, [0, len(columns)]), (1, self.width))

    @cached_property
    def _column_of_name(self) -> dict[str, int]:
        return {} if self._names is None else {str(name): column for column, name in enumerate(self._names)}

    def _column(self, name: object) -> int:
        if isinstance(name, Integral) and 0 <= int(name) < self.width:
            return int(name)
        if isinstance(name, str) and name in self._column_of_name:
            return self._column_of_name[name]
        if self._names is None:
            raise ValueError(f"There is no column {name!r}. Give its index, below {self.width}, or pass names=.")
        raise unknown_name_error("column", name, self._column_of_name)

    def as_input(self, row: SparseRow) -> ModelInput:
        return self.assemble([Entries(np.zeros_like(row.columns), row.columns, row.values)], 1)

    def assemble(self, parts: Sequence[Entries], n_rows: int) -> ModelInput:
        """Model input from entries, no two of which share a place. Unlike a sum of matrices, it keeps stored zeros."""
        rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
        # scikit-learn's trees take only indices of 32 bits.
        index_type = np.int32 if self.width <= np.iinfo(np.int32).max else np.int64
        places = rows.astype(index_type), columns.astype(index_type)
        dtype = np.result_type(values, self.background.dtype)
        return self.container((values.astype(dtype, copy=False), places), shape=(n_rows, self.width))


def entries_of(matrix: sparse.csr_array) -> Entries:
    return Entries(np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr)), matrix.indices, matrix.data)


def _canonical(rows: ModelInput, what: str) -> sparse.csr_array:
    if rows.ndim > 2:
        raise ValueError(f"The {what} must be a row or a table, but it has shape {rows.shape}.")
    if rows.dtype.kind not in "biuf":
        raise ValueError(f"The sparse {what} must hold real numbers, not {rows.dtype}.")
    matrix = sparse.csr_array(rows.reshape(1, -1) if rows.ndim == 1 else rows, copy=True)
    matrix.sum_duplicates()
    return matrix
