"""Means of effects over groups of a run's inputs, in bounded memory. What was not measured counts in no mean."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.special import stdtrit

from interplay.batch.effects import Names, SetEffects
from interplay.batch.selection import Selection
from interplay.batch.tables import SEPARATOR
from interplay.core.facts import Facts
from interplay.core.subsets import Floats, Integers
from interplay.results.result import Result

# About this many effects are in memory at once. They take 16 MB.
_SLICE_CELLS = 2_000_000
_SLICE_TEXTS = 5000


class Measured(NamedTuple):
    """Effects (inputs, sets), and 1 where each was measured. Both are 0 elsewhere, and both are sparse for words."""

    values: Any
    is_known: Any

    def map(self, function: Callable[[Any], Any]) -> "Measured":
        """The function must keep 0 as it is."""
        return Measured(function(self.values), self.is_known)

    def minus(self, other: "Measured") -> "Measured":
        is_known = self.is_known * other.is_known
        return Measured((self.values - other.values) * is_known, is_known)


def facts_of(selection: Selection) -> Facts:
    """Those of the first input that did not fail. Its kind and its scale are those of all."""
    if not len(selection.finished):
        raise ValueError("The run has no input with a result.")
    return cast(Result, selection.outcome(int(selection.finished[0]))).facts


def has_words(selection: Selection) -> bool:
    """Whether an input has only some of the run's players, as a text or a sparse row does."""
    return bool(facts_of(selection).texts or selection.store.description().get("is_sparse"))


class Reader:
    """Reads the effects of some sets for any of a selection's inputs.

    A column has an effect in every row. A word has one only in the texts, or the sparse rows, that list it.
    """

    def __init__(self, selection: Selection, sets: Sequence[Names]) -> None:
        self._selection = selection
        self._sets = sets
        self.by_words = has_words(selection)
        self._keys = pa.array([SEPARATOR.join(names) for names in sets], pa.string())
        # Another version's sets may have a column that this model does not take.
        players = set(selection.store.description().get("players") or ())
        self._not_taken = [place for place, names in enumerate(sets) if players and not players.issuperset(names)]

    def slices(self, numbers: Integers) -> Iterator[slice]:
        """Parts of the inputs with these rising numbers. They end where chunks do, so that none is read twice."""
        size = _SLICE_TEXTS if self.by_words else _SLICE_CELLS // max(len(self._sets), 1)
        start = 0
        for end in np.cumsum([len(block.numbers) for block in self._selection.of(numbers).blocks]).tolist():
            if end - start >= size or end == len(numbers):
                yield slice(start, end)
                start = end

    def read(self, numbers: Integers) -> Measured:
        """A row for each of the numbers, which may come in any order."""
        rising = np.sort(numbers)
        selection = self._selection.of(rising)
        measured = self._of_words(selection) if self.by_words else self._of_columns(selection)
        if (rising == numbers).all():
            return measured
        places = np.searchsorted(rising, numbers)
        return Measured(measured.values[places], measured.is_known[places])

    def moments(self, numbers: Integers, groups: Integers, signs: Floats | None = None) -> "Moments":
        """The moments of each group, given that of each of the rising `numbers`, and a factor for its effects."""
        moments = Moments(int(groups.max()) + 1, len(self._sets))
        for part in self.slices(numbers):
            moments.add(self.read(numbers[part]), groups[part], None if signs is None else signs[part])
        return moments

    def _of_columns(self, selection: Selection) -> Measured:
        values = SetEffects(selection).matrix(self._sets)
        values[:, self._not_taken] = 0
        is_unknown = np.isnan(values)
        values[is_unknown] = 0
        return Measured(values, ~is_unknown)

    def _of_words(self, selection: Selection) -> Measured:
        table = pa.concat_tables(selection.tables("sets", ["input", "players", "effect"]))
        table = table.append_column("set", pc.index_in(pc.binary_join(table["players"], SEPARATOR), self._keys))
        table = table.filter(table["set"].is_valid())
        cells = np.searchsorted(selection.numbers, table["input"].to_numpy()), table["set"].to_numpy()
        shape = len(selection.numbers), len(self._sets)
        # The effects of a word that stands in a text more than once add up.
        values = sparse.csr_array((table["effect"].to_numpy(), cells), shape)
        return Measured(values, sparse.csr_array((np.ones(len(table), bool), cells), shape))


class Moments:
    """For each group and set: the inputs where it was measured, and the sums of its effects and their squares."""

    def __init__(self, n_groups: int, n_sets: int) -> None:
        self._counts, self._sums, self._squares = np.zeros((3, n_groups, n_sets))

    def add(self, measured: Measured, groups: Integers | None = None, signs: Floats | None = None) -> None:
        n_rows = measured.values.shape[0]
        groups = np.zeros(n_rows, int) if groups is None else groups
        members = sparse.csc_array((np.ones(n_rows), groups, np.arange(n_rows + 1)), (len(self._sums), n_rows))
        self._counts += members @ measured.is_known
        self._squares += members @ (measured.values * measured.values)
        if signs is not None:
            members.data *= signs
        self._sums += members @ measured.values

    def frame(self, group: int = 0, sign: int = 1) -> pd.DataFrame:
        """For each set: its `mean`, Student's 95 % interval from `low` to `high`, and the number `n` of its effects."""
        counts = self._counts[group]
        means = sign * self._sums[group] / _at_least(counts, 1) + 0.0  # Adding 0 turns −0 into 0.
        degrees = _at_least(counts - 1, 1)
        variances = (self._squares[group] - counts * means**2).clip(0) / degrees
        distinct, places = np.unique(degrees, return_inverse=True)
        margins = stdtrit(distinct, 0.975)[places] * np.sqrt(variances / counts)
        return pd.DataFrame({"mean": means, "low": means - margins, "high": means + margins, "n": counts.astype(int)})

    def between_groups(self) -> Floats:
        """For each set, the sum of squares between the groups' means. It is NaN if the set was never measured."""
        overall = self._sums.sum(axis=0) / _at_least(self._counts.sum(axis=0), 1)
        means = self._sums / self._counts.clip(1)
        return (self._counts * (means - overall) ** 2).sum(axis=0)


def _at_least(counts: Floats, minimum: int) -> Floats:
    return np.where(counts >= minimum, counts, np.nan)
