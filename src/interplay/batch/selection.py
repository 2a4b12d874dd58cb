"""Some inputs of a store, for one target. Everything is read a chunk at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from interplay.adapters.tabular.display import PlayerValues, format_row
from interplay.batch import frames
from interplay.batch.matrices import Layout, Matrices, build_result
from interplay.batch.store import MatrixName, Store
from interplay.batch.tables import SCHEMAS
from interplay.core.subsets import Floats, Integers
from interplay.results.result import Result


class Block(NamedTuple):
    """The selected inputs of one chunk, and their positions in it."""

    chunk: int
    numbers: Integers
    positions: Integers | slice


class Selection:
    """It holds the inputs' numbers, and none of their results.

    Args:
        store: The whole run.
        slot: Which of its targets.
        chosen: The numbers of the inputs, in rising order, or None for all that it holds.
    """

    def __init__(self, store: Store, slot: int = 0, chosen: Integers | None = None) -> None:
        self.store = store
        self.slot = slot
        self.chosen = chosen
        description = store.description()
        self._first: int = description["first"]
        self._chunk_size: int = description["chunk"]
        self._last_read: tuple[int, Callable[[int], Result | str]] | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_last_read": None}

    def of(self, numbers: Integers) -> "Selection":
        return Selection(self.store, self.slot, numbers)

    @cached_property
    def blocks(self) -> list[Block]:
        if self.chosen is None:
            stored = {chunk: self.store.read("results", chunk, 0, ["input"]) for chunk in self.store.chunks()}
            return [Block(chunk, table["input"].to_numpy(), slice(len(table))) for chunk, table in stored.items()]
        chunk_of, positions = np.divmod(self.chosen - self._first, self._chunk_size)
        chunks, starts = np.unique(chunk_of, return_index=True)
        parts = zip(chunks.tolist(), np.split(self.chosen, starts[1:]), np.split(positions, starts[1:]), strict=False)
        return [Block(*part) for part in parts]

    @cached_property
    def numbers(self) -> Integers:
        return _joined([block.numbers for block in self.blocks])

    @cached_property
    def exact_blocks(self) -> list[Block]:
        return [block for block in self.blocks if self.store.is_exact(block.chunk)]

    @cached_property
    def listed(self) -> "Selection":
        """The inputs that did not fail, and are stored as whole results."""
        exact = {block.chunk for block in self.exact_blocks}
        blocks = [block for block in self.blocks if block.chunk not in exact]
        has_result = [np.asarray(self._read("results", block, ["error"])["error"].is_null()) for block in blocks]
        return self.of(_joined([block.numbers[kept] for block, kept in zip(blocks, has_result, strict=True)]))

    @cached_property
    def finished(self) -> Integers:
        """The numbers of the inputs that did not fail."""
        return np.sort(_joined([self.listed.numbers, *(block.numbers for block in self.exact_blocks)]))

    @cached_property
    def has_answers(self) -> bool:
        """Whether there are answers, and any chunk without them holds nothing but errors."""
        chunks = self.store.chunks()
        if not chunks or self.store.is_exact(chunks[0]):
            return False
        others = [chunk for chunk in chunks if not self.store.has_answers(chunk)]
        errors = (self.store.read("results", chunk, 0, ["error"])["error"] for chunk in others)
        return len(others) < len(chunks) and not any(column.null_count for column in errors)

    # Tables and matrices

    def tables(self, name: str, columns: list[str] | None = None) -> Iterator[pa.Table]:
        """An empty table comes first, so that a run without chunks still has its columns."""
        yield SCHEMAS[name].empty_table().select(columns or SCHEMAS[name].names)
        for block in self.blocks:
            yield self._read(name, block, columns)

    def _read(self, name: str, block: Block, columns: list[str] | None) -> pa.Table:
        table = self.store.read(name, block.chunk, self.slot, columns)
        if name != "results":
            return table.filter(np.isin(table["input"].to_numpy(), block.numbers))
        return table[block.positions] if isinstance(block.positions, slice) else table.take(block.positions)

    def layout(self, block: Block) -> Layout:
        return self.store.layout(block.chunk, self.slot)

    def matrix(self, name: MatrixName, block: Block, columns: Sequence[int] | None = None) -> Floats:
        return self.store.matrix(name, block.chunk, self.slot, columns)[block.positions]

    def matrices(self, block: Block) -> Matrices:
        layout = self.layout(block)
        pairs = None if layout.pairs is None else self.matrix("pairs", block)
        outcomes = self.matrix("outcomes", block) if layout.classes else None
        return Matrices(layout, self._read("results", block, None), self.matrix("totals", block), pairs, outcomes)

    def data(self, columns: Sequence[str] | None = None) -> pd.DataFrame | None:
        """Those of the columns that the inputs have, under their own index. None if the run does not keep them."""
        parts = []
        for block in self.blocks:
            data = self.store.data(block.chunk)
            if data is None:
                return None
            kept = slice(None) if columns is None else np.flatnonzero(data.columns.isin(columns))
            part = data.iloc[block.positions, kept]
            parts.append(part if columns is None else part.copy())  # A view would keep all columns alive.
        if not parts and (chunks := self.store.chunks()):
            data = self.of(np.array([self._first + chunks[0] * self._chunk_size])).data(columns)
            return None if data is None else data.iloc[:0]
        return frames.concat(parts) if parts else None

    # Whole results

    def outcome(self, number: int) -> Result | str:
        """The result of an input that the store holds, or the text of its error."""
        chunk, position = divmod(number - self._first, self._chunk_size)
        last_read = self._last_read
        if last_read is None or last_read[0] != chunk:
            is_exact = self.store.is_exact(chunk)
            last_read = chunk, self._builder(chunk) if is_exact else self.store.outcomes(chunk, self.slot)
            self._last_read = last_read
        return last_read[1](position)

    def shown_values(self, block: Block) -> Iterator[tuple[str, ...]]:
        """The players' values in an exact block, as text."""
        format_at = self._formatter(block.chunk, self.layout(block))
        return (format_at(position).texts for position in ((block.numbers - self._first) % self._chunk_size).tolist())

    def _formatter(self, chunk: int, layout: Layout) -> Callable[[int], PlayerValues]:
        data = self.store.data(chunk)
        assert data is not None
        names = list(data.columns)
        columns = [column.array for _, column in data.items()]

        def format_at(position: int) -> PlayerValues:
            return format_row([column[position] for column in columns], layout.numeric, names, layout.player_columns)

        return format_at

    def _builder(self, chunk: int) -> Callable[[int], Result]:
        layout, results, totals, pairs, outcomes = self.matrices(Block(chunk, np.zeros(0, int), slice(0, None)))
        figures = results.select(["target", "prediction", "baseline", "noise", "probability", "notes"])
        format_at = self._formatter(chunk, layout)

        def build(position: int) -> Result:
            [own_figures] = figures.slice(position, 1).to_pylist()
            own_pairs = None if pairs is None else pairs[position]
            outcome = None if outcomes is None else outcomes[position]
            return build_result(layout, own_figures, totals[position], own_pairs, outcome, format_at(position))

        return build


def _joined(numbers: Sequence[Integers]) -> Integers:
    return np.concatenate([np.zeros(0, np.int64), *numbers])
