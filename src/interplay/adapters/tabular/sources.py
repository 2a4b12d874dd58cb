"""Many rows to explain, which are read and encoded only when their turn comes.

Their encoding must be settled before that. It is fitted to a few *witnesses*: the rows that first show each value of
a column of codes, or that show what a column of numbers must be able to hold.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from interplay._utils.types import ModelInput
from interplay.adapters.tabular.columns import Columns, has_huge_values
from interplay.adapters.tabular.levels import first_occurrences
from interplay.adapters.tabular.numeric import Dtype, numpy_dtype
from interplay.adapters.tabular.reading import as_frame, is_arrow_table
from interplay.core.identity.content import Parts, parts_of
from interplay.core.subsets import Floats, Integers

# The set-up checks the model on up to this many rows to explain, so they are always among the witnesses.
_HEAD_ROWS = 1024
# Rows are encoded in blocks of about this many values.
_BLOCK_VALUES = 1 << 18


class RowSource(ABC):
    """Rows in a container that can be read in parts.

    Attributes:
        has_index: Whether they came with an index, and are not just counted.
        is_regrouped: Whether, without an index, they are spread over files, which need not keep the table's order.
    """

    has_index = True
    is_regrouped = False

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, start: int, stop: int) -> pd.DataFrame | np.ndarray:
        """Some of the rows. A frame has their index."""

    @property
    @abstractmethod
    def labels(self) -> pd.Index:
        """The index of all rows."""

    def labels_of(self, start: int, stop: int) -> pd.Index:
        return self.labels[start:stop]

    def head(self) -> pd.DataFrame | np.ndarray:
        return self.read(0, min(_HEAD_ROWS, len(self)))

    def parts(self) -> Iterator[pd.DataFrame | np.ndarray]:
        """All rows, in parts that fit in memory."""
        yield self.read(0, len(self))

    def witnesses(self, columns: Columns) -> pd.DataFrame | np.ndarray:
        """Some of the rows, in their order, from which the columns get the encoding that all rows would give them."""
        found = None
        for part in self.parts():
            part = _witnesses_among(part, columns)
            found = part if found is None else _witnesses_among(pd.concat([found, part]), columns)
        return self.head() if found is None else found


class _RowsInMemory(RowSource):
    def __init__(self, rows: pd.DataFrame | np.ndarray, has_index: bool) -> None:
        self._rows = rows
        self.has_index = has_index

    def __len__(self) -> int:
        return len(self._rows)

    def read(self, start: int, stop: int) -> pd.DataFrame | np.ndarray:
        return _take(self._rows, slice(start, stop))

    @property
    def labels(self) -> pd.Index:
        return _labels(self._rows, len(self))


class _FirstRows(RowSource):
    def __init__(self, source: RowSource, count: int) -> None:
        self._source = source
        self._count = count

    def __len__(self) -> int:
        return self._count

    def read(self, start: int, stop: int) -> pd.DataFrame | np.ndarray:
        return self._source.read(start, min(stop, self._count))

    @property
    def labels(self) -> pd.Index:
        return self._source.labels[: self._count]

    def parts(self) -> Iterator[pd.DataFrame | np.ndarray]:
        n_left = self._count
        for part in self._source.parts():
            yield _take(part, slice(n_left))
            n_left -= len(part)
            if n_left <= 0:
                return


class _ParquetRows(RowSource):
    """An Arrow dataset. One piece of it, which for Parquet is a row group, is in memory at a time."""

    def __init__(self, dataset: Any, keeps_arrow_types: bool) -> None:
        self._schema = dataset.schema
        self._types = pd.ArrowDtype if keeps_arrow_types else None
        files = list(dataset.get_fragments())
        self._pieces = [piece for fragment in files for piece in _row_groups(fragment)]
        self._starts = np.cumsum([0, *map(_count_rows, self._pieces)])
        self._last: tuple[int, pd.DataFrame] | None = None
        self._index_columns = (self._schema.pandas_metadata or {}).get("index_columns", [])
        self.is_regrouped = len(files) > 1 and not self._has_stored_index
        self.has_index = self._has_stored_index or self._stored_range() is not None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_last": None}

    def __len__(self) -> int:
        return int(self._starts[-1])

    def read(self, start: int, stop: int) -> pd.DataFrame:
        first = int(np.searchsorted(self._starts, start, side="right")) - 1
        end = int(np.searchsorted(self._starts, stop))
        parts = []
        for number in range(first, end):
            offset = self._starts[number]
            parts.append(self._piece(number).iloc[max(start - offset, 0) : stop - offset])
        return pd.concat(parts) if parts else self._as_frame(self._schema.empty_table())

    def parts(self) -> Iterator[pd.DataFrame]:
        return map(self._piece, range(len(self._pieces)))

    @property
    def _has_stored_index(self) -> bool:
        return any(isinstance(name, str) for name in self._index_columns)

    @cached_property
    def labels(self) -> pd.Index:
        if self._has_stored_index and self._pieces:
            tables = (piece.to_table(schema=self._schema, columns=self._index_columns) for piece in self._pieces)
            first, *others = (table.to_pandas().index for table in tables)
            return first.append(others)
        stored = self._stored_range()
        return pd.RangeIndex(len(self)) if stored is None else stored

    def _stored_range(self) -> pd.RangeIndex | None:
        """pandas stores a range by its ends, which say nothing about rows that were then shared out among files."""
        if self.is_regrouped or self._has_stored_index or not self._index_columns:
            return None
        [described] = self._index_columns
        labels = pd.RangeIndex(described["start"], described["stop"], described["step"], name=described["name"])
        return labels if len(labels) == len(self) else None

    def labels_of(self, start: int, stop: int) -> pd.Index:
        return self.read(start, stop).index if self._has_stored_index else super().labels_of(start, stop)

    def _piece(self, number: int) -> pd.DataFrame:
        last = self._last  # Another thread may replace it.
        if last is None or last[0] != number:
            last = self._last = number, self._as_frame(self._pieces[number].to_table(schema=self._schema))
        return last[1]

    def _as_frame(self, table: Any) -> pd.DataFrame:
        return table.to_pandas(types_mapper=self._types)


def _row_groups(fragment: Any) -> list[Any]:
    return fragment.split_by_row_group() if hasattr(fragment, "split_by_row_group") else [fragment]


def _count_rows(piece: Any) -> int:
    """For one row group, Arrow's own `count_rows` gives those of its whole file."""
    return sum(group.num_rows for group in piece.row_groups) if hasattr(piece, "row_groups") else piece.count_rows()


def as_source(rows: ModelInput, keeps_arrow_types: bool) -> ModelInput:
    """A `RowSource` for a file, a dataset, an Arrow table or a long one. Other rows are encoded at once."""
    if isinstance(rows, str | os.PathLike):
        import pyarrow.dataset

        try:
            rows = pyarrow.dataset.dataset(os.path.abspath(rows), format="parquet", partitioning="hive")  # noqa: PTH100
        except pyarrow.ArrowInvalid:
            raise ValueError(f"{os.fspath(rows)!r} is not Parquet. Read it yourself, and pass the frame.") from None
    if hasattr(type(rows), "get_fragments"):
        return _ParquetRows(rows, keeps_arrow_types)
    if is_arrow_table(rows):
        rows = as_frame(rows, "row")
        if len(rows) and rows.index.equals(pd.RangeIndex(len(rows))):  # That index comes from the conversion.
            return _RowsInMemory(rows, has_index=False)
    is_table = isinstance(rows, pd.DataFrame) or (type(rows) is np.ndarray and rows.ndim == 2)
    if not is_table or len(rows) <= _HEAD_ROWS:
        return rows
    if isinstance(rows, pd.DataFrame):
        return _RowsInMemory(rows.copy(deep=False), has_index=True)
    return _RowsInMemory(rows, has_index=False)


def first_rows(rows: ModelInput, columns: Columns, count: int) -> ModelInput:
    """The first of the rows that `as_source` gave, in a form that it takes."""
    return _FirstRows(rows, count) if isinstance(rows, RowSource) else columns.frame_of(rows).iloc[:count]


def _take(rows: pd.DataFrame | np.ndarray, positions: slice | Integers) -> pd.DataFrame | np.ndarray:
    return rows.iloc[positions] if isinstance(rows, pd.DataFrame) else rows[positions]


def _labels(rows: ModelInput, n_rows: int) -> pd.Index:
    return rows.index if isinstance(rows, pd.DataFrame) else pd.RangeIndex(n_rows)


def _witnesses_among(rows: pd.DataFrame | np.ndarray, columns: Columns) -> pd.DataFrame | np.ndarray:
    positions = [np.arange(min(_HEAD_ROWS, len(rows)))]
    for column, (_, values) in enumerate(columns.frame_of(rows).items()):
        kind = values.dtype.kind
        if not columns.numeric[column] or kind not in "iuf" or (kind != "f" and has_huge_values(values)):
            positions.append(first_occurrences(values))
        elif values.dtype != columns.dtypes[column]:
            positions.append(_hardest_to_hold(values, columns.dtypes[column]))
    return _take(rows, np.unique(np.concatenate(positions)))


def _hardest_to_hold(values: pd.Series, dtype: Dtype) -> Integers:
    """The positions of the extremes, of each kind of gap, of a fraction, and of a number that `dtype` would change."""
    numbers = values.to_numpy(float, na_value=np.nan)
    is_null = values.isna().to_numpy()
    is_gap = np.isnan(numbers)
    present = np.where(is_gap, 0, numbers)
    with np.errstate(invalid="ignore", over="ignore"):
        would_change = present.astype(numpy_dtype(dtype)) != present
    signs = present, -present, is_null, is_gap & ~is_null, present != present.round(), would_change
    return np.array([sign.argmax() for sign in signs if len(sign)], np.int64)


class EncodedRows(Sequence[Floats]):
    """Rows as floats. An index gives one, and a slice a matrix.

    Args:
        rows: A `RowSource`, or the user's rows.
        columns: They can hold all the rows.
        encoded: For the user's rows, their encoding.
    """

    def __init__(self, rows: ModelInput, columns: Columns, encoded: Floats) -> None:
        self._columns = columns
        self._source = rows if isinstance(rows, RowSource) else None
        self.has_index = rows.has_index if isinstance(rows, RowSource) else isinstance(rows, pd.DataFrame)
        self.is_regrouped = isinstance(rows, RowSource) and rows.is_regrouped
        self._labels = None if self._source is not None else _labels(rows, len(encoded))
        self._length = len(encoded if self._source is None else self._source)
        self._block_rows = max(_BLOCK_VALUES // len(columns.names), 1)
        # The first row's number, and the rows that were last encoded.
        self._block = 0, encoded if self._source is None else encoded[:0]

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int | slice) -> Floats:  # type: ignore[override]
        if not isinstance(index, slice):
            position = range(len(self))[index]
            return self._between(position, position + 1)[0]
        positions = range(len(self))[index]
        if not positions:
            return np.zeros((0, len(self._columns.names)))
        first, last = sorted((positions[0], positions[-1]))
        return self._between(first, last + 1)[:: positions.step]

    def _between(self, start: int, stop: int) -> Floats:
        first, block = self._block
        if self._source is None or first <= start <= stop <= first + len(block):
            return block[start - first : stop - first]
        end = min(max(stop, start + self._block_rows), len(self))
        block = self._columns.encode_rows(self._source.read(start, end), "row")
        if len(block) <= self._block_rows:
            self._block = start, block
        return block[: stop - start]

    def blocks(self) -> Iterator[Floats]:
        return (self[start : start + self._block_rows] for start in range(0, len(self), self._block_rows))

    @property
    def labels(self) -> pd.Index:
        return self._labels if self._source is None else self._source.labels

    def frame(self, start: int, stop: int) -> pd.DataFrame:
        """Some rows with their index, and with their values as the model gets them."""
        start, stop, _ = slice(start, stop).indices(len(self))
        labels = self.labels[start:stop] if self._source is None else self._source.labels_of(start, stop)
        frame = self._columns.frame(self[start:stop].copy())
        return frame.set_axis(self._columns.names, axis=1).set_axis(labels)


@parts_of.register
def _encoded_rows(rows: EncodedRows) -> Parts:
    """The content of the one matrix that they would make."""
    return Parts(f"array {(len(rows), rows[:0].shape[1])} float64", blocks=rows.blocks())
