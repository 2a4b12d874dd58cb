"""A run: each input's result, their matrices, and what they show as a whole."""

import operator
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pandas as pd
import pyarrow as pa

from interplay._utils.types import FilePath
from interplay._utils.validation import format_names
from interplay.batch import review, saving, targets
from interplay.batch.alignment import InputIndex
from interplay.batch.answers import Answers
from interplay.batch.effects import Names, SetEffects
from interplay.batch.folder import FolderStore
from interplay.batch.selection import Selection
from interplay.batch.store import Store
from interplay.batch.summaries import summarise
from interplay.core.subsets import Integers
from interplay.results.by_target import Explanations

if TYPE_CHECKING:
    import shap
    from matplotlib.axes import Axes

_FIGURES = ["error", "target", "prediction", "baseline", "fidelity", "near_fidelity", "churn", "masks", "calls"]


class Run(Sequence[Any]):
    """The results of `explain_many`, in memory or in a folder. It is read a chunk at a time, and needs no model.

    It is a sequence of whole results, which are built on demand: one for each input, or an `Explanations` if the run
    was made with `targets=`. Iterating skips the inputs that failed, and a slice is a `Run`. In a whole folder,
    `run[number]` goes by the input's number, which is its position unless the run has a `first=` or gaps.

    Its frames have the index that the inputs came with, and else their numbers.

    Args:
        folder: The `out` of `explain_many`.

    Attributes:
        description: The content of the folder's run.json.

    Example:
        >>> import pandas as pd
        >>> import interplay as ip
        >>> rows = pd.DataFrame({"price": [1.0, 3.0], "sold": [2.0, 4.0]}, index=["tea", "jam"])
        >>> _ = ip.explain_many(ip.tabular_many(lambda d: d.price * d.sold, rows, rows), out="run")
        >>> run = ip.Run("run")
        >>> run.totals
             price  sold
        tea   -3.0  -2.0
        jam    3.0   2.0
        >>> run[1].prediction
        12.0
    """

    def __init__(self, folder: FilePath | Store) -> None:
        store = folder if isinstance(folder, Store) else FolderStore(folder)
        self.description = store.description()
        self._slots = [Selection(store, slot) for slot in range(store.n_slots)]
        self._has_each_target = bool(self.description.get("targets"))
        self._has_own_index = True

    def _with(self, slots: list[Selection], has_each_target: bool | None = None) -> "Run":
        run = object.__new__(Run)
        run.description = self.description
        run._slots = slots
        run._has_each_target = self._has_each_target if has_each_target is None else has_each_target
        run._has_own_index = self._has_own_index
        return run

    def _of_numbers(self, numbers: Integers) -> "Run":
        return self._with([slot.of(numbers) for slot in self._slots])

    @property
    def _selection(self) -> Selection:
        """Where any target will do."""
        return self._slots[0]

    # The sequence

    def __len__(self) -> int:
        return sum(len(block.numbers) for block in self._selection.blocks)

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> "Run": ...
    def __getitem__(self, index: int | slice) -> Any:
        numbers = self._selection.numbers
        if isinstance(index, slice):
            if (index.step or 1) < 0:  # A run keeps the order of its inputs.
                return list(map(self.result, numbers[index].tolist()))
            return self._of_numbers(numbers[index])
        position = operator.index(index)
        if position >= 0 and self._selection.chosen is None and isinstance(self._selection.store, FolderStore):
            return self.result(position)
        if not -len(numbers) <= position < len(numbers):
            raise IndexError(f"The run has {len(numbers):,} inputs, so there is none at {position}.")
        return self.result(int(numbers[position]))

    def __iter__(self) -> Iterator[Any]:
        return (self._outcome(int(number)) for number in self._finished())

    def __reversed__(self) -> Iterator[Any]:
        return (self._outcome(int(number)) for number in self._finished()[::-1])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Run | list):
            return NotImplemented
        return self is other or (len(self) == len(other) and list(self) == list(other))

    __hash__ = None  # type: ignore[assignment]

    def __add__(self, other: Iterable[Any]) -> list[Any]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Any]) -> list[Any]:
        return [*other, *self]

    def result(self, number: int) -> Any:
        """Look an input up by its number.

        Args:
            number: From the column `input` of `inputs`.

        Returns:
            Its whole result.
        """
        numbers = self._selection.numbers
        position = np.searchsorted(numbers, number)
        if position == len(numbers) or numbers[position] != number:
            raise IndexError(f"{self._selection.store} does not hold input {number}.")
        return self._outcome(int(number))

    def _outcome(self, number: int) -> Any:
        outcomes: list[Any] = [slot.outcome(number) for slot in self._slots]
        if isinstance(outcomes[0], str):
            raise ValueError(f"Input {number} failed: {outcomes[0]}")
        return Explanations(dict(zip(self.targets, outcomes, strict=True))) if self._has_each_target else outcomes[0]

    def _finished(self) -> Integers:
        return self._selection.finished

    # Frames

    @cached_property
    def labels(self) -> pd.Index:
        """The index of the run's frames: the one that the inputs came with, or else their numbers."""
        data = self._selection.data([]) if self._has_own_index else None
        return pd.Index(self._selection.numbers) if data is None else data.index

    @property
    def _index(self) -> InputIndex:
        description = self.description
        if self._has_own_index and description.get("has_index"):
            return InputIndex(self.labels)
        counted = pd.RangeIndex(description["count"]) + description["first"]
        return InputIndex(self.labels, counted, description.get("is_regrouped", False))

    def by_number(self) -> "Run":
        """Forget the inputs' own index.

        Returns:
            The same run, whose frames have the inputs' numbers as their index.
        """
        run = self._with(self._slots)
        run._has_own_index = False
        return run

    def _labels_of(self, numbers: Integers) -> pd.Index:
        return self.labels[np.searchsorted(self._selection.numbers, numbers)]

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

    # Parts of a run

    def select(self, rows: Iterable[object]) -> "Run":
        """Keep some inputs.

        Args:
            rows: One truth value for each input, or labels of the index. A Series of truth values is matched by its
                index, and a missing one is false.

        Returns:
            A run of those inputs, in this run's order.
        """
        if isinstance(rows, str) or not isinstance(rows, Iterable):
            raise TypeError(f"select takes one truth value for each input, or a list of labels, as in [{rows!r}].")
        wanted = (
            rows if isinstance(rows, pd.Series | pd.Index | np.ndarray) else pd.Index(list(rows), tupleize_cols=False)
        )
        if wanted.ndim != 1:
            raise ValueError(f"select takes one truth value for each input, not an array of shape {wanted.shape}.")
        if not pd.api.types.is_bool_dtype(wanted):
            return self._of_numbers(self._selection.numbers[self._has_label(pd.Index(wanted))])
        if isinstance(wanted, pd.Series) and not wanted.index.equals(self.labels):
            if not wanted.index.is_unique or not self.labels.isin(wanted.index).all():
                raise ValueError("The index of these truth values is not the run's. Pass an array to go by position.")
            self._index.require_match(wanted.index, "these truth values")
            wanted = wanted.reindex(self.labels)
        if len(wanted) != len(self):
            raise ValueError(f"The run has {len(self):,} inputs, but there are {len(wanted):,} truth values.")
        return self._of_numbers(self._selection.numbers[pd.array(wanted).to_numpy(bool, na_value=False)])

    def _has_label(self, labels: pd.Index) -> np.ndarray:
        unknown = labels[~labels.isin(self.labels)]
        if len(unknown):
            raise KeyError(f"The run's index lacks {format_names(unknown.tolist())}.")
        return self.labels.isin(labels)

    def _of_inputs(self, inputs: Iterable[object] | None) -> "Run":
        """The inputs with these numbers or, given a truth value for each input of the whole run, the true ones."""
        if inputs is None:
            return self
        chosen = np.asarray(inputs)
        if chosen.dtype == bool:
            if len(chosen) == len(self):
                return self.select(chosen)
            count = self.description["count"]
            if len(chosen) != count:
                raise ValueError(f"The run has {len(self):,} inputs, but there are {len(chosen):,} truth values.")
            chosen = np.flatnonzero(chosen) + self.description["first"]
        numbers = self._selection.numbers
        return self._of_numbers(numbers[np.isin(numbers, chosen)])

    @cached_property
    def _by_target(self) -> dict[Hashable, "Run"]:
        """The run of each target. The key is None for inputs whose model returns one number, and for answers."""
        found = targets.split(self._slots, self.description)
        return {label: self._with([selection], has_each_target=False) for label, selection in found.items()}

    @property
    def targets(self) -> tuple[Hashable, ...]:
        """The classes or outputs that are explained: for every input with `targets=`, and else for some inputs."""
        return tuple(label for label in self._by_target if label is not None)

    def for_target(self, target: object) -> "Run":
        """Keep one target.

        Args:
            target: One of `targets`, or the name that results show for it.

        Returns:
            The run of the results for that target. Without `targets=`, those are of the inputs whose own it is.
        """
        return self._by_target[targets.find(target, self.targets)]

    # Summaries

    def summary(self, inputs: Iterable[object] | None = None) -> pd.DataFrame:
        """Rank sets of players by how much they matter, for each target apart.

        A single player's effect is its total. A larger set's merges AND and OR, and leaves out a curve.

        Args:
            inputs: Numbers of inputs, or one truth value for each; by default all.

        Returns:
            For each `target`, one row for each set, by `strength`, its mean |effect| over that target's `inputs`, with
            a 95 % interval. `positive` and `negative` count its signs. `unlisted` counts the inputs where the set was
            cut or not measured. If there are any, `strength` is a lower bound, `high` allows for the most that the set
            can be there, which may be infinite, and `effect` is the mean over the other inputs.

            For answers, one row for each name of a part instead: in how many answers it was `present`, was a `source`
            and worked `against`. Its means are over the answers that have it, without the `unlisted` ones where a focus
            left it out. `effect_low` and `effect_high` are the 95 % interval of `effect`, its mean total.
        """
        return self._of_inputs(inputs)._summary()

    def _summary(self, also: Iterable[Sequence[str]] = ()) -> pd.DataFrame:
        """The sets in `also` get a row even if no input lists them."""
        if self.has_answers:
            return self._answers().summary()
        also = list(also)
        summaries = [summarise(run._selection, also) for run in self._by_target.values()]
        labels = targets.as_index(list(self._by_target)).repeat(list(map(len, summaries)))
        return pd.concat(summaries, ignore_index=True).assign(target=labels)

    @property
    def has_answers(self) -> bool:
        """Whether all results are those of answers, so that summaries go by the names of parts."""
        return self._selection.has_answers

    def _answers(self) -> Answers:
        if not self.has_answers:
            raise ValueError("Only a run of answers has citations. Use summary() for this one.")
        return Answers(pa.concat_tables(self._selection.listed.tables("parts")).to_pandas())

    @property
    def verdicts(self) -> pd.Series:
        """For each answer: "cited", "not from the context" or "unclear". It is missing for a method without terms."""
        return self._answers().verdicts()

    def cited_pairs(self, inputs: Iterable[object] | None = None) -> pd.DataFrame:
        """Count the answers that cite two parts as one.

        Args:
            inputs: As for `summary`.

        Returns:
            One row for each such pair of names: in how many answers both were `present`, `either` was enough, both were
            needed `together`, and the two worked `against` the answer.
        """
        return self._of_inputs(inputs)._answers().pairs()

    def by_order(self) -> pd.Series:
        """The summed strength of the listed sets of each size; with several targets, by target and size.

        Returns:
            A series with one number for each size.
        """
        if self.has_answers:
            raise ValueError("A run of answers is summed up by the names of parts, not by orders. Use cited_pairs().")
        keys = ["target", "order"] if len(self._by_target) > 1 else ["order"]
        return self.summary().sort_values("order").groupby(keys, sort=False, dropna=False).strength.sum()

    def effects(self, players: Sequence[str] | str) -> pd.DataFrame:
        """The effect of one player, or of a set, on each input, largest first, beside those players' values.

        It is NaN where the set was cut or not measured. With several targets, a last column says whose effect it is.
        Of answers, it lists those that have the part, or that cite the pair as one.

        Args:
            players: A player's name, or the names of a set.

        Returns:
            A frame with one row for each input.
        """
        return self.effects_of([[players] if isinstance(players, str) else players])[0]

    def effects_of(self, sets: Sequence[Sequence[str]], most: int | None = None) -> list[pd.DataFrame]:
        """Give `effects` for several sets.

        Args:
            sets: The players of each.
            most: How many inputs to keep for each, from the largest effect down; by default all.

        Returns:
            One frame for each set.
        """
        if self.has_answers:
            return [frame.iloc[:most] for frame in map(self._answers().effects, sets)]
        stored = list(map(self._stored_names, sets))
        parts = {label: run._effects.largest(stored, most) for label, run in self._by_target.items()}
        frames = []
        for position in range(len(sets)):
            own = [part[position] for part in parts.values()]
            frame = pd.concat(own)
            if len(parts) > 1:
                labels = targets.as_index(list(parts)).repeat(list(map(len, own)))
                frame.insert(frame.shape[1], "target", labels, allow_duplicates=True)
                frame = frame.iloc[np.argsort(-np.abs(frame.iloc[:, 0].to_numpy()), kind="stable")[:most]]
            frames.append(frame.set_axis(self._labels_of(frame.index.to_numpy())))
        return frames

    # The questions of a model review

    @property
    def _reviewed(self) -> review.Reviewed:
        by_target = {label: run._selection for label, run in self._by_target.items()}
        return review.Reviewed(self._selection, by_target, self._index)

    def mistakes(self, labels: Iterable[object] | None = None, *, tolerance: float | None = None) -> pd.DataFrame:
        """Set the inputs that the model gets wrong beside correct ones.

        Args:
            labels: The true label of each input. A Series is matched by its index. A run of the loss has its own.
            tolerance: The largest error of a regressor that counts as correct; by default all but the worst tenth do.

        Returns:
            One row for each true `label`, wrongly `predicted` class, and player or pair, by its summed push. `wrong` is
            its mean effect on those inputs, positive towards the mistake, with a 95 % interval and a count. `correct`
            is the same on the inputs rightly predicted as that class or, for a loss, on those with that label.

        Example:
            >>> import interplay as ip
            >>> judge = lambda texts: [[1, 2 * ("good" in text) + 2 * ("Ada" in text)] for text in texts]
            >>> run = ip.explain_many(ip.text_many(judge, ["good film", "dull Ada film"], classes=["no", "yes"]))
            >>> run.mistakes(["yes", "no"]).loc[0, ["label", "predicted", "players"]].tolist()
            ['no', 'yes', ('ada',)]
        """
        return review.mistakes(self._reviewed, labels, tolerance)

    def cohorts(self, by: str | Iterable[object], *, bins: int | Sequence[float] | None = None) -> pd.DataFrame:
        """Compare the effects in groups of inputs.

        Args:
            by: A column of `data`, or a value for each input. A Series is matched by its index.
            bins: For numbers: how many bins of equal size, or the values to cut at. By default more than 10 distinct
                numbers are cut at their quartiles.

        Returns:
            For each `target`, one row for each player or pair and each `cohort`, from those that differ most between
            cohorts: the mean `effect` over the `n` inputs where it was measured, with a 95 % interval.

        Example:
            >>> import pandas as pd
            >>> import interplay as ip
            >>> rows = pd.DataFrame({"town": ["Ayr", "Ayr", "Ely"], "size": [1.0, 2.0, 6.0]})
            >>> run = ip.explain_many(ip.tabular_many(lambda d: d["size"], rows, rows), ip.Shapley())
            >>> run.cohorts("town").loc[:1, ["players", "cohort", "effect", "n"]]
               players cohort  effect  n
            0  (size,)    Ayr    -1.5  2
            1  (size,)    Ely     3.0  1
        """
        return review.cohorts(self._reviewed, by, bins)

    def partners(self, player: str) -> pd.DataFrame:
        """Rank the players that act together with a given one. A run that measured no such pair is refused.

        Args:
            player: A column, such as a protected one, or a word.

        Returns:
            For each `target`, one row for each `partner`. Over the `n` inputs where their pair was measured, it has the
            `strength` (mean |effect|), the mean `effect` with a 95 % interval, and the counts of its signs.

        Example:
            >>> import numpy as np
            >>> import interplay as ip
            >>> rows = np.random.default_rng(0).normal(size=(20, 3))
            >>> run = ip.explain_many(ip.tabular_many(lambda x: x[:, 0] * x[:, 2], rows, rows), ip.Shapley("SII"))
            >>> run.partners("x0").partner.tolist()
            ['x2', 'x1']
        """
        return review.partners(self._reviewed, player)

    def versus(self, other: "Run | Iterable[object]", *, paired: bool = True) -> pd.DataFrame:
        """Compare with another version of the model, or some inputs with the rest.

        Args:
            other: Another run, or some inputs of this one to set beside the rest.
            paired: Whether another run's rows are matched to these by their index. It must then have the same rows,
                scale, classes, background and masking. Answers are never paired.

        Returns:
            Both summaries, with the suffixes `_a` and `_b`, by the size of the `difference` of their strengths. A set
            that one side never lists is NaN there, unless it is known to be 0.

            Paired runs are ranked by `distance` instead, the mean |other − this| over the `n` rows where both measured
            the set. `change` is the mean of other − this, with a 95 % interval.

        Example:
            >>> import numpy as np
            >>> import interplay as ip
            >>> rows = np.array([[1.0, 1.0], [-1.0, -1.0]])
            >>> old = ip.explain_many(ip.tabular_many(lambda x: x @ [2, 1], rows, rows), ip.Shapley())
            >>> new = ip.explain_many(ip.tabular_many(lambda x: x @ [-2, 2], rows, rows), ip.Shapley())
            >>> old.versus(new)[["players", "distance", "difference"]]
              players  distance  difference
            0   (x0,)       4.0         0.0
            1   (x1,)       1.0         1.0
        """
        if not isinstance(other, Run):
            own = self._of_inputs(other)
            return own._beside(self._of_numbers(np.setdiff1d(self._selection.numbers, own._selection.numbers)))
        if not paired or self.has_answers:
            return self._beside(other)
        pairing = review.pair_up(self._reviewed, other._reviewed)
        own = self._of_numbers(pairing.own)
        other = other._of_numbers(np.sort(pairing.other))
        return review.with_changes(own._beside(other, pairing.own_target), own._reviewed, other._reviewed, pairing)

    def _beside(self, other: "Run", own_target: Mapping[Hashable, Hashable] | None = None) -> pd.DataFrame:
        """`own_target` says what this run calls each target of the other, where the two may differ."""
        second = other._summary(also=self._summary().players)
        first = self._summary(also=second.players)
        if own_target is not None:
            second["target"] = targets.as_index([own_target[target] for target in second.target])
        keys = [name for name in ("players", "order", "target") if name in first and name in second]
        both = pd.merge(first, second, "outer", keys, suffixes=("_a", "_b"))
        both["difference"] = both.strength_b - both.strength_a
        return both.loc[review.size_of_difference(both).sort_values(ascending=False).index].reset_index(drop=True)

    # Other forms

    def save(self, folder: FilePath) -> None:
        """Write the run into a folder that `Run` opens. One that was made in memory cannot go on there.

        Args:
            folder: A new or empty folder.
        """
        saving.save(self._slots, FolderStore(folder))

    def to_shap(self) -> "shap.Explanation":
        """Convert the totals for shap's plots of many rows, such as its beeswarm, scatter and bar.

        Returns:
            The inputs that did not fail × players, and × targets for a run made with `targets=`. Its `data` is numeric:
            a category has its code there, and itself in `display_data`.
        """
        from interplay.views.runs.exports import to_shap

        return to_shap(self._of_numbers(self._finished()), self._has_each_target)

    def plot(
        self,
        kind: str | None = None,
        of: "Run | Iterable[object] | None" = None,
        *,
        ax: "Axes | None" = None,
        most: int = 15,
        colour: str | bool | None = None,
        bins: int | Sequence[float] | None = None,
        names: tuple[str, str] | None = None,
    ) -> "Axes":
        """Draw the run, without showing it. No plot mixes targets, and one that draws a sample says so.

        Args:
            kind: "beeswarm", "summary", "importance", "dependence", "pair", "pairs", "partners", "cohorts",
                "mistakes", "versus" or "orders". By default a table with one target gets the first, and any other run
                the second.
            of: A player or a set for "dependence", and two players for "pair". For "partners", "cohorts", "mistakes"
                and "versus", the first argument of the method of that name.
            ax: The Matplotlib axes to draw on; by default those of a new figure.
            most: The most players or sets shown.
            colour: For "dependence": the column that colours the points, or False for none. By default it is the
                strongest partner.
            bins: For "cohorts", as in `cohorts`.
            names: For "versus": what the two sides are called.

        Returns:
            The axes.

        Example:
            >>> import pandas as pd
            >>> import interplay as ip
            >>> rows = pd.DataFrame({"price": [1.0, 3.0], "sold": [2.0, 4.0]})
            >>> run = ip.explain_many(ip.tabular_many(lambda d: d.price * d.sold, rows, rows))
            >>> run.plot("dependence", "price", colour="sold").get_xlabel()
            'price'
        """
        from interplay.views.plots.runs import plot_run

        return plot_run(self, kind, of, ax, most, colour=colour, bins=bins, names=names)

    def to_html(
        self, path: FilePath | None = None, *, labels: Iterable[object] | None = None, tolerance: float | None = None
    ) -> str:
        """Make a page to explore the run in. It is one file, which makes no network request.

        Args:
            path: Where to write it, if anywhere.
            labels: The true labels, to set the mistakes beside the correct inputs. A run of the loss has its own.
            tolerance: As for `mistakes`.

        Returns:
            The page. It holds the values or texts of the inputs that it shows.

        Example:
            >>> import numpy as np
            >>> import interplay as ip
            >>> rows = np.random.default_rng(0).normal(size=(20, 2))
            >>> run = ip.explain_many(ip.tabular_many(lambda x: x[:, 0], rows, rows), ip.Shapley())
            >>> "What matters most is x0" in run.to_html(labels=rows.sum(axis=1))
            True
        """
        from interplay.views.pages.rendering import write_page
        from interplay.views.pages.runs.page import run_page
        from interplay.views.runs.story import RunStory

        reviewed = self._reviewed
        page = run_page(RunStory(self, reviewed.by_target), review.errors(reviewed, labels, tolerance))
        return write_page(page, path)

    def __repr__(self) -> str:
        from interplay.views.runs.story import RunStory
        from interplay.views.terminal.run import as_text

        return as_text(RunStory(self, {label: run._selection for label, run in self._by_target.items()}))
