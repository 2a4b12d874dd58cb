"""A folder of Parquet files that holds a run.

Each chunk is one file in every table. A file appears whole or not at all, and the one in `results/` is written last,
so its presence says that the chunk is done. With several targets, each table has a subfolder for each.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from interplay._utils.files import is_partial_file, write_atomically
from interplay._utils.types import FilePath
from interplay.batch import frames
from interplay.batch.matrices import Layout, Matrices
from interplay.batch.store import VERSION, Content, Description, MatrixName, Part, Store
from interplay.batch.tables import COLUMNS_OF_FORMAT_3, OPTIONAL_TABLE, SCHEMAS, Tables, as_tables, in_todays_schema
from interplay.core.readout import OUTCOME_FIGURES
from interplay.core.subsets import Floats
from interplay.results.files import decode
from interplay.results.result import Result

_FORMAT = "interplay run"
_DESCRIPTION_FILE = "run.json"
_LOCK_FILE = ".lock"
_DATA_TABLE = "data"
_LAYOUT_KEY = b"interplay layout"
# Floats hardly compress, and looking for repeats among them takes longer than the kernel that computed them.
_FOR_FLOATS = {"compression": "lz4", "use_dictionary": False, "write_statistics": False}


class FolderStore(Store):
    def __init__(self, folder: FilePath) -> None:
        self.folder = Path(folder)

    def __str__(self) -> str:
        return str(self.folder)

    # Reading

    def description(self) -> Description:
        try:
            description = json.loads((self.folder / _DESCRIPTION_FILE).read_bytes())
            version = description["version"] if description["format"] == _FORMAT else None
        except (OSError, ValueError, KeyError, TypeError):
            version = None
        if self.folder.is_file():
            raise ValueError(f"{self.folder} is a file, and a run is a folder. A saved result opens with ip.load.")
        if not isinstance(version, int):
            raise ValueError(f"{self.folder} does not hold a run of interplay. A new run needs a new or empty folder.")
        if version > VERSION:
            raise ValueError(f"{self.folder} has format version {version}, which is newer than this interplay reads.")
        return dict(description)

    @cached_property
    def _stored(self) -> Description:
        return self.description()

    def _file(self, table: str, chunk: int, slot: int = 0) -> Path:
        has_slots = self._stored.get("targets") and table != _DATA_TABLE
        return self.folder / table / (f"slot={slot}" if has_slots else "") / f"part-{chunk:06}.parquet"

    def chunks(self) -> list[int]:
        if not (self.folder / "results").is_dir():
            return []
        files = self._file("results", 0).parent.glob("part-*.parquet")
        return sorted(int(path.stem.removeprefix("part-")) for path in files)

    def read(self, table: str, chunk: int, slot: int = 0, columns: list[str] | None = None) -> pa.Table:
        wanted = columns or SCHEMAS[table].names
        path = self._file(table, chunk, slot)
        if table == OPTIONAL_TABLE and not path.exists():
            return SCHEMAS[table].empty_table().select(wanted)
        with pq.ParquetFile(path) as file:
            if set(wanted) <= set(file.schema_arrow.names):
                return file.read(wanted, use_threads=False)
            return in_todays_schema(file.read(), self.folder).select(wanted)

    def is_exact(self, chunk: int) -> bool:
        path = self._file("totals", chunk)
        return path.exists() and _LAYOUT_KEY in (pq.read_metadata(path).metadata or {})

    def has_answers(self, chunk: int) -> bool:
        return self._file(OPTIONAL_TABLE, chunk).exists()

    def layout(self, chunk: int, slot: int) -> Layout:
        metadata = pq.read_metadata(self._file("totals", chunk, slot)).metadata
        return msgspec.json.decode(metadata[_LAYOUT_KEY], type=Layout)

    def matrix(self, name: MatrixName, chunk: int, slot: int, columns: Sequence[int] | None = None) -> Floats:
        with pq.ParquetFile(self._file(name, chunk, slot)) as file:
            names = file.schema_arrow.names[1:]  # The first column holds the inputs' numbers.
            wanted = names if columns is None else [names[column] for column in columns]
            table = file.read(list(dict.fromkeys(wanted)), use_threads=False)
            matrix = np.empty((len(wanted), file.metadata.num_rows))
        for values, column_name in zip(matrix, wanted, strict=True):
            values[:] = table[column_name].to_numpy()
        return matrix.T

    def outcomes(self, chunk: int, slot: int) -> Callable[[int], Result | str]:
        table = self.read("results", chunk, slot, ["error", "result"])

        def outcome(position: int) -> Result | str:
            error = table["error"][position].as_py()
            return cast(Result, decode(table["result"][position].as_py(), self.folder)) if error is None else str(error)

        return outcome

    def data(self, chunk: int) -> pd.DataFrame | None:
        path = self._file(_DATA_TABLE, chunk)
        if not path.exists():
            return None
        with pq.ParquetFile(path) as file:
            return frames.from_table(file.read(use_threads=False))

    def related(self) -> list[list[str]]:
        return list(self._stored["related"])

    def has_results(self) -> bool:
        return any(len(self.finished(chunk)) for chunk in self.chunks())

    # Writing

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The sole right to write, in a folder that is new, empty or a run's."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if any(path.name != _LOCK_FILE and not is_partial_file(path) for path in self.folder.iterdir()):
            self.description()  # It refuses a folder of other files.
        try:
            lock = FileLock(self.folder / _LOCK_FILE).acquire(blocking=False)
        except Timeout:
            raise ValueError(
                f"Another run is writing to {self.folder}. Wait for it, or choose another folder."
            ) from None
        with lock:
            for leftover in filter(is_partial_file, self.folder.iterdir()):
                leftover.unlink()
            yield

    def describe(self, description: Description) -> None:
        content = json.dumps({"format": _FORMAT, "version": VERSION, **description}, indent=1)
        write_atomically(self.folder / _DESCRIPTION_FILE, content.encode())
        for name in "_stored", "n_slots":
            vars(self).pop(name, None)

    def remove(self, chunk: int) -> None:
        for table in (*reversed(SCHEMAS), "totals", "pairs", "outcomes", _DATA_TABLE):
            for slot in range(self.n_slots):
                self._file(table, chunk, slot).unlink(missing_ok=True)

    def write(self, chunk: int, parts: Sequence[Part], data: pd.DataFrame | None) -> None:
        """Store a chunk's inputs. Where it is listed and stays so, what it holds for other inputs stays."""
        is_listed = not isinstance(parts[0][0], Matrices) and not self.is_exact(chunk)
        is_update = is_listed and self._file("results", chunk).exists()
        if not is_update:
            self.remove(chunk)
        if data is not None:
            start = self._stored["first"] + chunk * self._stored["chunk"]
            self._write_file(frames.to_table(data, start), _DATA_TABLE, chunk, 0, compression="lz4")
        for slot in reversed(range(self.n_slots)):  # The first slot says that the chunk is done.
            contents = [part[slot] for part in parts]
            if isinstance(contents[0], Matrices):
                self._write_matrices(contents[0], chunk, slot)
            else:
                self._write_tables(list(map(_as_tables, contents)), chunk, slot, is_update)

    def _write_matrices(self, matrices: Matrices, chunk: int, slot: int) -> None:
        layout = matrices.layout
        numbers = matrices.results["input"]
        if matrices.pairs is not None:
            names = [" × ".join(pair) for pair in layout.pair_names()]
            self._write_file(_wide_table(numbers, matrices.pairs, names), "pairs", chunk, slot, **_FOR_FLOATS)
        if matrices.outcomes is not None:
            outcomes = _wide_table(numbers, matrices.outcomes, OUTCOME_FIGURES)
            self._write_file(outcomes, "outcomes", chunk, slot, **_FOR_FLOATS)
        totals = _wide_table(numbers, matrices.totals, layout.players)
        totals = totals.replace_schema_metadata({_LAYOUT_KEY: msgspec.json.encode(layout)})
        self._write_file(totals, "totals", chunk, slot, **_FOR_FLOATS)
        self._write_file(
            matrices.results, "results", chunk, slot, compression="lz4", use_dictionary=["target", "noise"]
        )

    def _write_tables(self, parts: list[Tables], chunk: int, slot: int, is_update: bool) -> None:
        numbers = pa.concat_tables(part["results"] for part in parts)["input"].combine_chunks()
        for name in SCHEMAS:
            tables = [part[name] for part in parts]
            if is_update:
                stored = self.read(name, chunk, slot).cast(SCHEMAS[name])
                tables.append(stored.filter(pc.invert(pc.is_in(stored["input"], numbers))))
            table = tables[0] if len(tables) == 1 else pa.concat_tables(tables).sort_by("input")
            if name == "sets" and self._stored.get("has_matrices"):
                self._write_listed_totals(table, chunk, slot)
            if name == "results" and self._stored["version"] < 3:  # All files of a table keep the same columns.
                table = table.drop_columns(COLUMNS_OF_FORMAT_3)
            if name == OPTIONAL_TABLE and not len(table):
                self._file(name, chunk, slot).unlink(missing_ok=True)
            else:
                self._write_file(table, name, chunk, slot, compression="zstd")

    def _write_listed_totals(self, sets: pa.Table, chunk: int, slot: int) -> None:
        """Other tools read `totals/` as one table, so it also has the rows that were explained one by one."""
        players = self._stored["players"]
        singles = sets.filter(pc.equal(sets["order"], 1))
        numbers = singles["input"].take(np.arange(0, len(singles), len(players)))
        matrix = singles["effect"].to_numpy().reshape(-1, len(players))
        self._write_file(_wide_table(numbers, matrix, players), "totals", chunk, slot, **_FOR_FLOATS)

    def _write_file(self, table: pa.Table, name: str, chunk: int, slot: int, **options: Any) -> None:
        buffer = pa.BufferOutputStream()
        pq.write_table(table, buffer, **options)
        path = self._file(name, chunk, slot)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, buffer.getvalue().to_pybytes(), scratch=self.folder)


def _as_tables(content: Content) -> Tables:
    return as_tables(content) if isinstance(content, list) else cast(Tables, content)


def _wide_table(numbers: pa.ChunkedArray, matrix: Floats, names: Sequence[str]) -> pa.Table:
    return pa.table([numbers, *np.ascontiguousarray(matrix.T)], frames.distinct_names(["input", *names]))
