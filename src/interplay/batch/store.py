"""A folder of Parquet files that holds a run.

Inputs are stored in fixed chunks, each as one file in every table. A file appears whole or not at all, and the one
in `results/` is written last, so its presence says that the chunk is done.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from interplay._utils.files import is_partial_file, write_atomically
from interplay._utils.types import FilePath
from interplay.batch.tables import OPTIONAL_TABLE, SCHEMAS, Tables, with_coverage
from interplay.results.files import decode
from interplay.results.result import Result

VERSION = 2
_FORMAT = "interplay run"
_DESCRIPTION_FILE = "run.json"
_LOCK_FILE = ".lock"
# Two runs of a model agree if they differ by less than this share of each score, plus this share of the largest.
_RELATIVE_TOLERANCE = 1e-4
_SCALE_TOLERANCE = 1e-5

Description: TypeAlias = dict[str, Any]  # The JSON of run.json.


def scores_agree(stored: Sequence[float], fresh: Sequence[float]) -> bool:
    """Whether scores are the same up to a model's rounding."""
    scale = np.abs(stored).max(initial=0)
    return len(stored) == len(fresh) and np.allclose(fresh, stored, _RELATIVE_TOLERANCE, _SCALE_TOLERANCE * scale)


class Store:
    def __init__(self, folder: FilePath) -> None:
        self.folder = Path(folder)

    # Reading

    def description(self) -> Description:
        try:
            description = json.loads((self.folder / _DESCRIPTION_FILE).read_bytes())
            version = description["version"] if description["format"] == _FORMAT else None
        except (OSError, ValueError, KeyError, TypeError):
            version = None
        if not isinstance(version, int):
            raise ValueError(f"{self.folder} does not hold a run of interplay. A new run needs a new or empty folder.")
        if version > VERSION:
            raise ValueError(f"{self.folder} has format version {version}, which is newer than this interplay reads.")
        return dict(description)

    def file(self, table: str, chunk: int) -> Path:
        return self.folder / table / f"part-{chunk:06}.parquet"

    def chunks(self) -> list[int]:
        files = (self.folder / "results").glob("part-*.parquet")
        return sorted(int(path.stem.removeprefix("part-")) for path in files)

    def read(self, table: str, chunk: int, columns: list[str] | None = None) -> pa.Table:
        wanted = columns or SCHEMAS[table].names
        if table == OPTIONAL_TABLE and not self.file(table, chunk).exists():
            return SCHEMAS[table].empty_table().select(wanted)
        file = pq.ParquetFile(self.file(table, chunk))
        if set(wanted) <= set(file.schema_arrow.names):
            return file.read(columns)
        return with_coverage(file.read(), self.folder).select(wanted)

    def results(self, chunk: int) -> dict[int, Result]:
        """The results of a chunk's inputs that did not fail, by their numbers."""
        rows = self.read("results", chunk, ["input", "result"]).drop_null().to_pylist()
        return {row["input"]: cast(Result, decode(row["result"], self.folder)) for row in rows}

    def finished_inputs(self) -> set[int]:
        """The numbers of the inputs that have a result."""
        numbers: set[int] = set()
        for chunk in self.chunks():
            table = self.read("results", chunk, ["input", "error"])
            numbers.update(table["input"].filter(table["error"].is_null()).to_pylist())
        return numbers

    def has_only_answers(self) -> bool:
        """Whether there are answers, and any chunk without them holds nothing but errors."""
        if not (self.folder / OPTIONAL_TABLE).is_dir():
            return False
        others = (chunk for chunk in self.chunks() if not self.file(OPTIONAL_TABLE, chunk).exists())
        return not any(self.read("results", chunk, ["error"])["error"].null_count for chunk in others)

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

    def clear(self) -> None:
        """Remove all chunks. This is only for a folder that holds nothing but errors."""
        for chunk in self.chunks():
            for table in reversed(SCHEMAS):
                self.file(table, chunk).unlink(missing_ok=True)

    def write(self, chunk: int, parts: Sequence[Tables]) -> None:
        """Store some of a chunk's inputs. What the chunk holds for its other inputs stays."""
        numbers = pa.concat_tables(part["results"] for part in parts)["input"].combine_chunks()
        is_update = self.file("results", chunk).exists()
        for name in SCHEMAS:
            tables = [part[name] for part in parts]
            if is_update:
                stored = self.read(name, chunk).cast(SCHEMAS[name])
                tables.append(stored.filter(pc.invert(pc.is_in(stored["input"], numbers))))
            table = tables[0] if len(tables) == 1 else pa.concat_tables(tables).sort_by("input")
            if name == OPTIONAL_TABLE and not len(table):
                self.file(name, chunk).unlink(missing_ok=True)
                continue
            buffer = pa.BufferOutputStream()
            pq.write_table(table, buffer, compression="zstd")
            self.file(name, chunk).parent.mkdir(exist_ok=True)
            write_atomically(self.file(name, chunk), buffer.getvalue().to_pybytes(), scratch=self.folder)
