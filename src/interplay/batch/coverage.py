"""What a run knows about the sets that an input has no row for. They may be 0, cut as small, or not measured."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa

from interplay.batch.selection import Selection
from interplay.core.subsets import Floats, Masks
from interplay.results.explanation import MAX_JOINT_ORDER

_COLUMNS = ["input", "players", "context", "cutoff", "dummies"]


class Coverage:
    """A set is 0 on an input where one of its players is a dummy or does not occur, or where the cutoff is 0.

    Args:
        chunks_of_results: Tables with the `_COLUMNS`.
        inputs: The numbers of the inputs to cover. None of them failed.
    """

    def __init__(self, chunks_of_results: Iterable[pa.Table], inputs: pd.Index) -> None:
        self.inputs = inputs
        self._cutoffs = np.full(len(inputs), math.inf)
        # The inputs of a table mostly have the same players, so they are kept in groups. None stands for the inputs
        # under a focus, on which any player may have had an effect.
        self._groups = np.zeros(len(inputs), int)
        group_of: dict[frozenset[str] | None, int] = {None: 0}
        for chunk in chunks_of_results:
            for row, position in zip(chunk.to_pylist(), inputs.get_indexer(chunk["input"].to_pandas()), strict=True):
                if position >= 0 and not row["context"]:
                    self._groups[position] = group_of.setdefault(_active(row["players"], row["dummies"]), len(group_of))
                    self._cutoffs[position] = math.inf if row["cutoff"] is None else row["cutoff"]
        self._is_focus = np.arange(len(group_of)) == 0
        self._may_matter: dict[str, Masks] = {}
        for players, group in group_of.items():
            for name in players or ():
                self._may_matter.setdefault(name, self._is_focus.copy())[group] = True

    def cutoffs(self, order: int) -> Floats:
        """For each input, the most that a set of this size without a row can be, if no player rules it out."""
        if order == 1:  # Every player that was explained has a row.
            return np.where(self._is_focus[self._groups], math.inf, 0)
        return self._cutoffs if order <= MAX_JOINT_ORDER else np.full(len(self.inputs), math.inf)

    def is_zero_without_row(self, players: Sequence[str]) -> Masks:
        """For each input, whether the lack of a row says that this set is 0."""
        return ~self._groups_with(players)[self._groups] | (self.cutoffs(len(players)) == 0)

    def sums(self, sets: Sequence[Sequence[str]], values: Floats) -> Floats:
        """For each set, the sums of `values`, of shape (inputs, k), over the inputs where no player rules it out."""
        shape = len(sets), values.shape[1]
        if not values.any():
            return np.zeros(shape)
        of_groups = np.zeros((len(self._is_focus), values.shape[1]))
        np.add.at(of_groups, self._groups, values)
        return np.reshape([self._groups_with(players) @ of_groups for players in sets], shape)

    def _groups_with(self, players: Sequence[str]) -> Masks:
        return reduce(np.logical_and, (self._may_matter.get(name.casefold(), self._is_focus) for name in players))


def of(listed: Selection) -> Coverage:
    return Coverage(listed.tables("results", _COLUMNS), pd.Index(listed.numbers))


def _active(players: Sequence[str], dummies: Sequence[str]) -> frozenset[str]:
    """The names that may matter, in lower case as sets of words are. A word may be a dummy in one of its places."""
    return frozenset(name.casefold() for name in Counter(players) - Counter(dummies))
