"""The effects of sets of players as matrices, with a row for each input. What was not measured is NaN."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, combinations
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from interplay._utils.validation import unknown_name_error
from interplay.batch import coverage
from interplay.batch.matrices import Layout
from interplay.batch.selection import Block, Selection
from interplay.batch.tables import SEPARATOR
from interplay.core.subsets import Floats, Integers

Names: TypeAlias = tuple[str, ...]

# The most numbers in a matrix that is wider than what the run stores for each input. They take 2 GB.
MAX_CELLS = 250_000_000


class SetEffects:
    """The effects in a selection. A single player's is its total, and a word counts wherever it stands."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._table = "parts" if selection.has_answers else "sets"

    @cached_property
    def _fixed_players(self) -> list[str] | None:
        """The players that all inputs have, as the rows of a table do."""
        players: list[str] | None = self._selection.store.description().get("players")
        return players

    @cached_property
    def players(self) -> list[str]:
        """All players, or else those that some input has, by their first occurrence."""
        return self._fixed_players or [name for (name,) in self._listed_sets(order=1)]

    def _listed_sets(self, order: int) -> list[Names]:
        keys: dict[str, None] = {}
        for table in self._selection.listed.tables(self._table, ["input", "players", "order"]):
            players = table["players"].filter(pc.equal(table["order"], order))
            keys |= dict.fromkeys(pc.binary_join(players, SEPARATOR).unique().to_pylist())
        return [tuple(key.split(SEPARATOR)) for key in keys]

    def pairs(self) -> list[Names]:
        """All pairs of players where the inputs have the same ones, and else those that some input lists."""
        n_players = len(self.players)
        if self._fixed_players is None and not self._has_same_players():
            return list({frozenset(pair): pair for pair in self._listed_sets(order=2)}.values())
        self.require_affordable(n_players * (n_players - 1) // 2, "pairs", "pair(a, b)")
        return list(combinations(self.players, 2))

    def measured_pairs(self) -> list[Names]:
        """The pairs that have an effect stored for some input. Any other is 0 or was not measured."""
        layouts = (self._selection.layout(block) for block in self._selection.exact_blocks)
        pairs = chain(self._listed_sets(order=2), *(layout.pair_names() for layout in layouts))
        return list({frozenset(pair): pair for pair in pairs}.values())

    def _has_same_players(self) -> bool:
        tables = self._selection.listed.tables("results", ["players"])
        return all(players == self.players for table in tables for players in table["players"].to_pylist())

    def require_affordable(self, n_columns: int, what: str, way_out: str) -> None:
        n_inputs = len(self._selection.numbers)
        if max(n_inputs, 100) * n_columns > MAX_CELLS:  # A column's name takes as much as a hundred numbers.
            raise ValueError(
                f"{n_inputs:,} inputs × {n_columns:,} {what} are too many for one frame. "
                f"Take one column with {way_out}, some inputs with select(), or the strongest from summary()."
            )

    def stored_names(self, players: Sequence[str]) -> Names:
        """The names as the run has them. Words are stored in lower case."""
        known = set(self.players)
        if self._fixed_players is None and not self._has_values:
            return tuple(name if name in known else name.casefold() for name in players)
        for name in players:
            if name not in known:
                raise unknown_name_error("player", name, self.players)
        return tuple(players)

    @cached_property
    def _has_values(self) -> bool:
        tables = self._selection.listed.tables("results", ["values"])
        return any(len(pc.list_flatten(table["values"])) for table in tables)

    def matrix(self, sets: Sequence[Names]) -> Floats:
        """One column for each of some distinct sets, whose names are the stored ones in any order."""
        selection = self._selection
        matrix = np.full((len(selection.numbers), len(sets)), np.nan)
        places: dict[object, _Places] = {}
        for block in selection.exact_blocks:
            layout = selection.layout(block)
            if layout.pairs not in places:
                places[layout.pairs] = _Places(layout, sets)
            start = np.searchsorted(selection.numbers, block.numbers[0])
            places[layout.pairs].fill(matrix[start : start + len(block.numbers)], selection, block)
        if len(selection.listed.numbers):
            matrix[np.searchsorted(selection.numbers, selection.listed.numbers)] = self._listed_matrix(sets)
        return matrix

    def _listed_matrix(self, sets: Sequence[Names]) -> Floats:
        listed = self._selection.listed
        column_of = {tuple(sorted(names)): column for column, names in enumerate(sets)}
        orders = pa.array(sorted(set(map(len, sets))), pa.int32())
        sums = np.zeros((len(listed.numbers), len(sets)))
        is_known = np.zeros(sums.shape, bool)
        for whole in listed.tables(self._table, ["input", "players", "order", "effect"]):
            table = whole.filter(pc.is_in(whole["order"], orders))
            keys = pc.binary_join(table["players"], SEPARATOR).combine_chunks().dictionary_encode()
            columns = [column_of.get(tuple(sorted(key.split(SEPARATOR))), -1) for key in keys.dictionary.to_pylist()]
            column_of_row = np.array(columns, int)[keys.indices.to_numpy()]
            is_wanted = column_of_row >= 0
            cells = np.searchsorted(listed.numbers, table["input"].to_numpy()[is_wanted]), column_of_row[is_wanted]
            np.add.at(sums, cells, table["effect"].to_numpy()[is_wanted])  # A word may stand in a text more than once.
            is_known[cells] = True
        if self._table == "sets" and not is_known.all():
            covered = coverage.of(listed)
            for column, names in enumerate(sets):
                is_known[:, column] |= covered.is_zero_without_row(names)
        sums[~is_known] = np.nan
        return sums

    def largest(self, sets: Sequence[Names], most: int | None) -> list[pd.DataFrame]:
        """For each set, its effects from the largest down beside its players' values, by the inputs' numbers."""
        selection = self._selection.of(self._selection.finished)
        distinct = list(dict.fromkeys(tuple(sorted(names)) for names in sets))
        matrix = SetEffects(selection).matrix(distinct)
        columns = [matrix[:, distinct.index(tuple(sorted(names)))] for names in sets]
        rankings = [np.argsort(-np.abs(column), kind="stable")[:most].copy() for column in columns]
        shown = selection.numbers[np.unique(np.concatenate([np.zeros(0, int), *rankings]))]
        values = SetEffects(selection.of(shown)).values(list(dict.fromkeys(chain.from_iterable(sets))))
        frames = []
        for names, column, ranking in zip(sets, columns, rankings, strict=True):
            frame = values.loc[selection.numbers[ranking], [name for name in names if name in values]]
            frame.insert(0, "effect", column[ranking], allow_duplicates=True)
            frames.append(frame)
        return frames

    def values(self, names: Sequence[str]) -> pd.DataFrame:
        """The values of those of the players that have any, by the inputs' numbers. A group's are text."""
        numbers = self._selection.numbers
        data = None if self._fixed_players is None else self._selection.data(names)
        if data is None:
            return self.shown_values(names)
        # A group may be named after one of its columns.
        grouped = [name for name in names if name in self._selection.store.description()["groups"]]
        values = data.set_axis(numbers).drop(columns=grouped, errors="ignore")
        if grouped:
            values = values.join(self.shown_values(grouped))
        return values[[name for name in names if name in values]]

    def shown_values(self, names: Sequence[str]) -> pd.DataFrame:
        """The values of those of the players that have any, as results show them: numbers have four digits."""
        numbers = self._selection.numbers
        column_of = {name: column for column, name in enumerate(dict.fromkeys(names))}
        # Only the cells that have a value are gathered, since a sparse row has few among thousands.
        cells = [
            (number, column_of[player], text)
            for number, players, texts in self._shown_rows()
            for player, text in zip(players, texts, strict=False)
            if player in column_of
        ]
        table = pd.DataFrame(cells, columns=["input", "column", "text"])
        rows = np.searchsorted(numbers, table.input.to_numpy(np.int64))
        texts = table.text.to_numpy(object)
        values = pd.to_numeric(texts, errors="coerce")
        is_text = np.isnan(values) & (texts != "missing") & (texts != "")
        # No number is shown with a leading zero, so "007" is a code.
        is_text |= table.text.astype(str).str.match(r"[+-]?0\d").to_numpy(bool)

        shown = {}
        distinct = list(column_of)
        for column, own in table.groupby("column").indices.items():
            if is_text[own].any():
                series = pd.Series(texts[own], numbers[rows[own]]).reindex(numbers)
                shown[distinct[column]] = series.array
            else:
                shown[distinct[column]] = _spread(pd.to_numeric(texts[own], errors="coerce"), rows[own], len(numbers))
        return pd.DataFrame(shown, numbers)

    def _shown_rows(self) -> Iterator[tuple[int, Sequence[str], Sequence[str]]]:
        """Each input's number, its players, and their values as text."""
        for table in self._selection.listed.tables("results", ["input", "players", "values"]):
            for row in table.to_pylist():
                yield row["input"], row["players"], row["values"] or ()
        for block in self._selection.exact_blocks:
            players = self._selection.layout(block).players
            for number, texts in zip(block.numbers.tolist(), self._selection.shown_values(block), strict=True):
                yield number, players, texts


def _spread(values: np.ndarray, rows: Integers, n_rows: int) -> np.ndarray:
    """A column with these values in these rows, and NaN in the others. Integers stay so if they fill it."""
    column = np.empty(n_rows, values.dtype) if len(rows) == n_rows else np.full(n_rows, np.nan)
    column[rows] = values
    return column


class _Places:
    """Where some sets are in the matrices of an exact chunk."""

    def __init__(self, layout: Layout, sets: Sequence[Names]) -> None:
        player_at = {(name,): position for position, name in enumerate(layout.players)}
        pair_at = {tuple(sorted(pair)): position for position, pair in enumerate(layout.pair_names())}
        keys = [tuple(sorted(names)) for names in sets]
        self._is_all_totals = keys == list(player_at)
        self._totals = {column: player_at[key] for column, key in enumerate(keys) if key in player_at}
        self._pairs = {column: pair_at[key] for column, key in enumerate(keys) if key in pair_at}
        pairs = [] if layout.pairs is None else [column for column, key in enumerate(keys) if len(key) == 2]
        self._zeros = [column for column in pairs if column not in self._pairs]

    def fill(self, out: Floats, selection: Selection, block: Block) -> None:
        if self._is_all_totals:
            out[:] = selection.matrix("totals", block)
            return
        if self._totals:
            out[:, list(self._totals)] = selection.matrix("totals", block, list(self._totals.values()))
        if self._pairs:
            out[:, list(self._pairs)] = selection.matrix("pairs", block, list(self._pairs.values()))
        out[:, self._zeros] = 0
