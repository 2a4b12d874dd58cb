"""A run as frames with a row for each input."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from interplay.batch import targets
from interplay.batch.effects import Names, SetEffects
from interplay.batch.run.sequence import RunSequence

_FIGURES = ["error", "target", "prediction", "baseline", "fidelity", "near_fidelity", "churn", "masks", "calls"]


class RunFrames(RunSequence):
    """The members of `Run` that give each input's figures, effects and values."""

    @property
    def inputs(self) -> pd.DataFrame:
        """One row for each input: its number as `input`, and its error, target, prediction, fidelity, churn and cost.

        A run made with `targets=` has one row for each input and target.
        """
        frame = self.figures(_FIGURES)
        return frame.set_axis(self._labels_of(frame.input.to_numpy()))

    def figures(self, columns: Sequence[str]) -> pd.DataFrame:
        """Read only some columns of `inputs`, which is faster for a large run.

        Args:
            columns: Their names.

        Returns:
            Those columns after `input`, without the inputs' own index.
        """
        tables = [table for slot in self._slots for table in slot.tables("results", ["input", *columns])]
        frame: pd.DataFrame = pa.concat_tables(tables).to_pandas()
        return frame.sort_values("input", kind="stable", ignore_index=True) if len(self._slots) > 1 else frame

    @property
    def totals(self) -> pd.DataFrame:
        """Inputs × players: each player's total, or NaN where the input failed or a focus left the player out.

        A word that a text lacks is 0. With `targets=`, the columns are (target, player).
        """
        if self._has_each_target:
            return self._side_by_side("totals")
        effects = self._effects
        if self.description.get("players") is None:
            effects.require_affordable(len(effects.players), "players", "effects(name)")
        matrix = effects.matrix([(name,) for name in effects.players])
        return pd.DataFrame(matrix, self.labels, effects.players, copy=False)

    @property
    def pairs(self) -> pd.DataFrame:
        """Inputs × pairs of players: each pair's effect. It is NaN where it was not measured, and 0 only if proven.

        Where the inputs differ in their players, it has the pairs that some input lists. With `targets=`, the columns
        are (target, first, second).
        """
        if self._has_each_target:
            return self._side_by_side("pairs")
        pairs = self._effects.pairs()
        self._effects.require_affordable(len(pairs), "pairs", "pair(a, b)")
        columns = pd.MultiIndex.from_tuples(pairs, names=["first", "second"])
        return pd.DataFrame(self._effects.matrix(pairs), self.labels, columns, copy=False)

    def pair(self, first: str, second: str) -> pd.Series:
        """Read one column of `pairs`, at the cost of one.

        Args:
            first: A player's name.
            second: Another's.

        Returns:
            The pair's effect on each input, or NaN where it was not measured.
        """
        self._require_one_slot("pair()")
        matrix = self._effects.matrix([self._stored_names([first, second])])
        return pd.Series(matrix[:, 0], self.labels, name=(first, second))

    def _side_by_side(self, name: str) -> pd.DataFrame:
        frames = [getattr(run, name) for run in self._by_target.values()]
        return pd.concat(frames, axis=1, keys=targets.as_index(self.targets), names=["target"])

    def _require_one_slot(self, what: str) -> None:
        if self._has_each_target:
            raise ValueError(f"{what} is about one target. Choose it first, as in run.for_target({self.targets[0]!r}).")

    @cached_property
    def _effects(self) -> SetEffects:
        return SetEffects(self._selection)

    def _stored_names(self, players: Sequence[str]) -> Names:
        if self.description.get("players") is not None and len(set(players)) < len(players):
            raise ValueError(f"A set names each player once, unlike {list(players)}.")
        return self._effects.stored_names(players)

    @property
    def data(self) -> pd.DataFrame:
        """The rows that were explained, with their types; or the texts.

        A folder of format 1 or 2, or a list of games, has only the values that results show, to four digits.
        """
        data = self._selection.data()
        return (self._effects.shown_values(self._effects.players) if data is None else data).set_axis(self.labels)

    def values_of(self, players: Sequence[str]) -> pd.DataFrame:
        """Read the values of some players.

        Args:
            players: Their names.

        Returns:
            A column for each that has values: that of `data`, or for a group of columns the text that results show.
        """
        return self._effects.values(players).set_axis(self.labels)

    @property
    def errors(self) -> pd.Series:
        """The error of each input that failed."""
        failed = self._of_numbers(np.setdiff1d(self._selection.numbers, self._finished(), assume_unique=True))
        return failed._with(failed._slots[:1]).inputs.error

    def describe_failures(self) -> str:
        """Say how many inputs failed, and why the first did.

        Returns:
            A sentence, or nothing if none failed.
        """
        n_failed = 0
        first = ""
        for table in self._selection.tables("results", ["input", "error"]):
            failures = table.drop_null()
            if len(failures) and not n_failed:
                first = f"The first is input {failures['input'][0]}: {failures['error'][0]}"
            n_failed += len(failures)
        return f"{n_failed:,} of {self.description['count']:,} inputs failed. {first}" if n_failed else ""

    @property
    def suggested_groups(self) -> list[list[str]]:
        """Pairs of columns of which one is a function of the other."""
        return self._selection.store.related()

    def worst(self, count: int = 10) -> pd.DataFrame:
        """The rows of `inputs` for the `count` lowest fidelities.

        Args:
            count: How many inputs to list.

        Returns:
            A frame with the columns of `inputs`.
        """
        lowest = self.figures(["fidelity"]).dropna().nsmallest(count, "fidelity")
        return self._of_numbers(np.unique(lowest.input)).inputs.dropna(subset="fidelity").nsmallest(count, "fidelity")
