"""Where a run is kept: the interface, and the store that holds it in memory. `folder.py` has the one on disk.

Inputs are stored in chunks of a fixed size. A run of several targets holds each chunk once for each of them, in
numbered slots. A chunk is either *listed*, with a whole result for each input, or *exact*, with nothing but matrices.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from interplay.adapters.tabular.background import Background, related_columns
from interplay.batch.matrices import Layout, Matrices
from interplay.batch.tables import Outcome, Tables, as_tables
from interplay.core.subsets import Floats, Integers
from interplay.results.result import Result

VERSION = 3

Description: TypeAlias = dict[str, Any]  # The JSON of run.json.
MatrixName: TypeAlias = Literal["totals", "pairs", "outcomes"]
# What a worker makes of some inputs, for one target. For a folder, it also turns the outcomes into tables.
Content: TypeAlias = Matrices | Tables | list[Outcome]
Part: TypeAlias = list[Content]  # One for each slot.


class Store(ABC):
    """Every chunk that is there has a row in "results" for each of its inputs, in their order."""

    @abstractmethod
    def description(self) -> Description: ...

    @abstractmethod
    def chunks(self) -> list[int]:
        """The numbers of the chunks that are done, in order."""

    @abstractmethod
    def read(self, table: str, chunk: int, slot: int = 0, columns: list[str] | None = None) -> pa.Table:
        """One of the tables in `SCHEMAS`. An exact chunk has only "results"."""

    @abstractmethod
    def is_exact(self, chunk: int) -> bool: ...

    @abstractmethod
    def has_answers(self, chunk: int) -> bool: ...

    @abstractmethod
    def layout(self, chunk: int, slot: int) -> Layout:
        """What the matrices of an exact chunk stand for."""

    @abstractmethod
    def matrix(self, name: MatrixName, chunk: int, slot: int, columns: Sequence[int] | None = None) -> Floats:
        """Some columns of a matrix of an exact chunk."""

    @abstractmethod
    def outcomes(self, chunk: int, slot: int) -> Callable[[int], Result | str]:
        """For a listed chunk, a function from a position in it to the result there, or to the text of its error."""

    @abstractmethod
    def data(self, chunk: int) -> pd.DataFrame | None:
        """The chunk's inputs under their own index, if the run keeps them."""

    @abstractmethod
    def write(self, chunk: int, parts: Sequence[Part], data: pd.DataFrame | None) -> None: ...

    @abstractmethod
    def related(self) -> list[list[str]]:
        """Pairs of columns of which one is a function of the other."""

    def finished(self, chunk: int) -> Integers:
        """The numbers of the chunk's inputs that have a result."""
        table = self.read("results", chunk, columns=["input", "error"])
        return np.asarray(table["input"].filter(table["error"].is_null()))

    @cached_property
    def n_slots(self) -> int:
        return len(self.description().get("targets") or [None])


class MemoryStore(Store):
    """It holds the results themselves, and makes tables of them only when a summary asks for one."""

    def __init__(self, description: Description, background: Background | None) -> None:
        self._background = background
        self._description = {"version": VERSION, **description}
        self._contents: dict[int, list[Any]] = {}
        self._data: dict[int, pd.DataFrame | None] = {}
        self._tables: dict[tuple[int, int], Tables] = {}

    def __str__(self) -> str:
        return "The run"

    def description(self) -> Description:
        return dict(self._description)

    def related(self) -> list[list[str]]:
        return [] if self._background is None else related_columns(self._background)

    def chunks(self) -> list[int]:
        return sorted(self._contents)

    def read(self, table: str, chunk: int, slot: int = 0, columns: list[str] | None = None) -> pa.Table:
        content = self._contents[chunk][slot]
        if isinstance(content, Matrices):
            whole = content.results
        else:
            if (chunk, slot) not in self._tables:
                self._tables[chunk, slot] = as_tables(content, with_json=False)
            whole = self._tables[chunk, slot][table]
        return whole if columns is None else whole.select(columns)

    def is_exact(self, chunk: int) -> bool:
        return isinstance(self._contents[chunk][0], Matrices)

    def has_answers(self, chunk: int) -> bool:
        return not self.is_exact(chunk) and len(self.read("parts", chunk)) > 0

    def layout(self, chunk: int, slot: int) -> Layout:
        layout: Layout = self._contents[chunk][slot].layout
        return layout

    def matrix(self, name: MatrixName, chunk: int, slot: int, columns: Sequence[int] | None = None) -> Floats:
        matrix: Floats = getattr(self._contents[chunk][slot], name)
        return matrix if columns is None else matrix[:, columns]

    def outcomes(self, chunk: int, slot: int) -> Callable[[int], Result | str]:
        return [outcome.result for outcome in self._contents[chunk][slot]].__getitem__

    def data(self, chunk: int) -> pd.DataFrame | None:
        return self._data[chunk]

    def write(self, chunk: int, parts: Sequence[Part], data: pd.DataFrame | None) -> None:
        self._data[chunk] = data
        if len(parts) == 1:
            self._contents[chunk] = parts[0]
        else:
            self._contents[chunk] = [[each for part in slot for each in part] for slot in zip(*parts, strict=True)]
