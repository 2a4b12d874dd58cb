"""A long Parquet file as a model's rows, read one row group at a time."""

import io
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, suppress
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from interplay._utils.types import ModelInput
from interplay.adapters.tabular.columns import match_columns
from interplay.adapters.tabular.sources import RowSource, as_source
from interplay.cli.readers.tables import PARQUET_SUFFIXES, typed_cells

# A file with more rows than this is not read whole, and about this many are converted at once.
MAX_WHOLE_ROWS = 1 << 16


def require_room(background: Path, is_data: bool) -> None:
    """Refuse a Parquet background whose values, as floats, are larger than this machine's memory."""
    if count_long_file(background) is None:
        return
    metadata = pq.read_metadata(background.resolve())
    n_bytes = 8 * metadata.num_rows * metadata.num_columns
    if n_bytes > _memory_bytes():
        way_out = "Give a sample of it as --background, with --rows" if is_data else "Give a sample of it"
        raise ValueError(
            f"The background is held in memory, and {background} takes {n_bytes / 1e9:,.1f} GB. {way_out}."
        )


def _memory_bytes() -> float:
    with suppress(AttributeError, ValueError):  # Not every system says.
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return math.inf


def count_long_file(path: Path) -> int | None:
    """The rows of a Parquet file that is worth reading in parts, and None for any other."""
    if path.suffix.lower() not in PARQUET_SUFFIXES or not path.is_file():
        return None
    n_rows: int = pq.read_metadata(path.resolve()).num_rows
    return n_rows if n_rows > MAX_WHOLE_ROWS else None


def read_column(path: Path, name: str) -> pd.DataFrame:
    """The cells of one column of a Parquet file, without reading the others."""
    names = pq.read_schema(path.resolve()).names
    [position] = match_columns([name], names, f"file {path}")
    return typed_cells(pd.read_parquet(path.resolve(), columns=[names[position]]), [name])


class ParquetParts(RowSource):
    """Some consecutive rows of a file, numbered from 0.

    Args:
        path: The file.
        selected: Which of its rows.
        convert: Turns a part of the file into the model's input, and gives the names of its columns.
    """

    def __init__(
        self, path: Path, selected: slice, convert: Callable[[pd.DataFrame], tuple[ModelInput, list[str]]]
    ) -> None:
        self._file: RowSource = as_source(path, keeps_arrow_types=False)
        self._selected = range(len(self._file))[selected]
        self._convert = convert
        self._printed: set[str] = set()

    def __len__(self) -> int:
        return len(self._selected)

    @property
    def labels(self) -> pd.Index:
        return pd.RangeIndex(len(self))

    def model_input(self, start: int, stop: int) -> tuple[ModelInput, list[str]]:
        """Some rows as the model takes them, and the names of their columns."""
        span = self._selected[start:stop]
        with redirect_stderr(io.StringIO()) as notes:
            converted = self._convert(self._file.read(span.start, span.stop))
        # Each part is read several times, and many parts may give the same note.
        for note in notes.getvalue().splitlines():
            if note not in self._printed:
                self._printed.add(note)
                print(note, file=sys.stderr)
        return converted

    def read(self, start: int, stop: int) -> pd.DataFrame:
        rows, _ = self.model_input(start, stop)
        return pd.DataFrame(rows).set_axis(self.labels[start:stop])

    def parts(self) -> Iterator[pd.DataFrame]:
        return (self.read(start, start + MAX_WHOLE_ROWS) for start in range(0, len(self), MAX_WHOLE_ROWS))
