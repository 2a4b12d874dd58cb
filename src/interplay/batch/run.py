"""A stored run: each input's result, and what they show as a whole."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from interplay._utils.types import FilePath
from interplay.batch import coverage
from interplay.batch.answers import Answers
from interplay.batch.store import Store
from interplay.batch.summaries import effects_by_input, summarise
from interplay.batch.tables import SCHEMAS
from interplay.results.files import decode
from interplay.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NOT_IN_INPUTS = ("players", "values", "result", "context", "cutoff", "dummies")


class Run:
    """The folder that `explain_many` wrote. It is read a chunk at a time, and needs no model.

    `run[number]` is an input's whole result, and iterating gives those of all inputs that did not fail.

    Args:
        folder: The `out` of `explain_many`.

    Attributes:
        description: The content of the folder's run.json.

    Example:
        >>> import numpy as np
        >>> import interplay as ip
        >>> rows = np.array([[1.0, 2.0], [3.0, 4.0]])
        >>> _ = ip.explain_many(ip.tabular_many(lambda x: x.prod(axis=1), rows, rows), out="run")
        >>> run = ip.Run("run")
        >>> run.inputs.prediction.tolist(), run[1].players
        ([2.0, 12.0], ('x0', 'x1'))
    """

    def __init__(self, folder: FilePath) -> None:
        self._store = Store(folder)
        self.description = self._store.description()

    def _chunks(self, table: str, columns: list[str] | None = None) -> Iterator[pa.Table]:
        """An empty table comes first, so that a run without chunks still has its columns."""
        yield SCHEMAS[table].empty_table().select(columns or SCHEMAS[table].names)
        for chunk in self._store.chunks():
            yield self._store.read(table, chunk, columns)

    def __len__(self) -> int:
        return sum(map(len, self._chunks("results", ["input"])))

    def __getitem__(self, number: int) -> Result:
        index = number - self.description["first"]
        chunk, row_in_chunk = divmod(index, self.description["chunk"])
        if not 0 <= index < self.description["count"] or not self._store.file("results", chunk).exists():
            raise IndexError(f"{self._store.folder} does not hold input {number}.")
        [row] = self._store.read("results", chunk, ["error", "result"]).slice(row_in_chunk, 1).to_pylist()
        if row["error"] is not None:
            raise ValueError(f"Input {number} failed: {row['error']}")
        return cast(Result, decode(row["result"], self._store.folder))

    def __iter__(self) -> Iterator[Result]:
        for chunk in self._store.chunks():
            yield from self._store.results(chunk).values()

    @property
    def inputs(self) -> pd.DataFrame:
        """One row for each input: its error, class, prediction, fidelity, churn and cost."""
        columns = [name for name in SCHEMAS["results"].names if name not in _NOT_IN_INPUTS]
        return pa.concat_tables(self._chunks("results", columns)).to_pandas().set_index("input")

    @property
    def errors(self) -> pd.Series:
        """The error of each input that failed."""
        return self.inputs.error.dropna()

    @property
    def suggested_groups(self) -> list[list[str]]:
        """Pairs of columns of which one is a function of the other."""
        return list(self.description["related"])

    def worst(self, count: int = 10) -> pd.DataFrame:
        """The rows of `inputs` for the `count` lowest fidelities."""
        return self.inputs.dropna(subset="fidelity").nsmallest(count, "fidelity")

    def summary(self, inputs: Iterable[object] | None = None) -> pd.DataFrame:
        """Rank sets of players by how much they matter.

        A single player's effect is its total. A larger set's merges AND and OR, and leaves out a curve.

        Args:
            inputs: Numbers of inputs, or one truth value for each; by default all.

        Returns:
            One row for each set, by `strength`, its mean |effect|, with a 95 % interval and its mean `effect`.
            `unlisted` counts the inputs where the set was cut or not measured. If there are any, `strength` is a lower
            bound, and `high` allows for the most that the set can be there, which may be infinite.

            For answers, one row for each name of a part instead: in how many answers it was `present`, was a `source`
            and worked `against`. Its means are over the answers that have it, without the `unlisted` ones where a focus
            left it out. `effect_low` and `effect_high` are the 95 % interval of `effect`, its mean total.
        """
        return self._summary(self._select(inputs))

    @property
    def has_answers(self) -> bool:
        """Whether all results are those of answers, so that summaries go by the names of parts."""
        return self._store.has_only_answers()

    def _answers(self, inputs: pd.Index) -> Answers:
        if not self.has_answers:
            raise ValueError("Only a run of answers has citations. Use summary() for this one.")
        rows = pa.concat_tables(self._chunks("parts")).to_pandas()
        return Answers(rows[rows.input.isin(inputs)])

    @property
    def verdicts(self) -> pd.Series:
        """For each answer: "cited", "not from the context" or "unclear". It is missing for a method without terms."""
        return self._answers(self._select(None)).verdicts()

    def pairs(self, inputs: Iterable[object] | None = None) -> pd.DataFrame:
        """Count the answers that cite two parts as one.

        Args:
            inputs: As for `summary`.

        Returns:
            One row for each such pair of names: in how many answers both were `present`, `either` was enough, both were
            needed `together`, and the two worked `against` the answer.
        """
        return self._answers(self._select(inputs)).pairs()

    def _summary(self, inputs: pd.Index, also: Iterable[Sequence[str]] = ()) -> pd.DataFrame:
        if self.has_answers:
            return self._answers(inputs).summary()
        return summarise(self._chunks("sets"), self._coverage(inputs), also)

    def _coverage(self, inputs: pd.Index) -> coverage.Coverage:
        return coverage.Coverage(self._chunks("results", coverage.COLUMNS), inputs)

    def _select(self, inputs: Iterable[object] | None) -> pd.Index:
        """The numbers of those of the inputs that have a result."""
        errors = self.inputs.error
        finished = errors.index[errors.isna()]
        if inputs is None:
            return finished
        chosen = np.asarray(inputs)
        if chosen.dtype == bool:
            count = self.description["count"]
            if len(chosen) != count:
                raise ValueError(f"The run has {count:,} inputs, but there are {len(chosen):,} truth values.")
            chosen = np.flatnonzero(chosen) + self.description["first"]
        return finished[finished.isin(chosen)]

    def by_order(self) -> pd.Series:
        """The summed strength of the listed sets of each size."""
        if self.has_answers:
            raise ValueError("A run of answers is summed up by the names of parts, not by orders. Use pairs().")
        return self.summary().groupby("order").strength.sum()

    def versus(self, other: "Run | Iterable[object]") -> pd.DataFrame:
        """Set strengths side by side.

        Args:
            other: Another run, or some inputs of this one to set beside the rest.

        Returns:
            Both summaries, with the suffixes `_a` and `_b`, by the size of their `difference`. A set that one side
            never lists is NaN there, unless it is known to be 0.
        """
        if isinstance(other, Run):
            own_inputs = self._select(None)
            other_run, other_inputs = other, other._select(None)
        else:
            own_inputs = self._select(other)
            other_run, other_inputs = self, self._select(None).difference(own_inputs)
        second = other_run._summary(other_inputs, also=self._summary(own_inputs).players)
        first = self._summary(own_inputs, also=second.players)
        both = pd.merge(first, second, "outer", ["players", "order"], suffixes=("_a", "_b"))
        both["difference"] = both.strength_b - both.strength_a
        # A set that only one side lists may differ by as much as its strength there.
        sizes = both.difference.abs().fillna(both.strength_a).fillna(both.strength_b)
        return both.loc[sizes.sort_values(ascending=False).index].reset_index(drop=True)

    def effects(self, players: Sequence[str] | str) -> pd.DataFrame:
        """The effect of one player, or of a set, on each input, largest first, beside those players' values.

        It is NaN where the set was cut or not measured. Of answers, it lists those that have the part, or that cite
        the pair as one.
        """
        return self.effects_of([[players] if isinstance(players, str) else players])[0]

    def effects_of(self, sets: Sequence[Sequence[str]]) -> list[pd.DataFrame]:
        """`effects` for several sets, from one pass over the folder."""
        if self.has_answers:
            return list(map(self._answers(self._select(None)).effects, sets))
        values = self._chunks("results", ["input", "players", "values"])
        return effects_by_input(values, self._chunks("sets"), self._coverage(self._select(None)), sets)

    def plot(
        self,
        kind: str = "summary",
        of: "Run | Iterable[object] | None" = None,
        *,
        ax: "Axes | None" = None,
        most: int = 15,
    ) -> "Axes":
        """Draw the run.

        Args:
            kind: "summary", "orders", the "dependence" of a set's effect on its values, or "versus".
            of: The set for "dependence", and the other run or the inputs for "versus".
            ax: The Matplotlib axes to draw on; by default those of a new figure.
            most: The most sets shown.

        Returns:
            The axes.
        """
        from interplay.views.runs import plot

        return plot(self, kind, of, ax, most)

    def to_html(self, path: FilePath | None = None) -> str:
        """A report in one file that leads from each strong set to its inputs. It is returned, and written to `path`."""
        from interplay.views.runs import to_html

        return to_html(self, path)

    def __repr__(self) -> str:
        from interplay.views.runs import as_text

        return as_text(self)
