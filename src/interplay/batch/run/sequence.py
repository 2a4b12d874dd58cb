"""A run as a sequence of results, and its parts: some of its inputs, or one of its targets."""

import operator
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self, overload

import numpy as np
import pandas as pd

from interplay._utils.types import FilePath
from interplay._utils.validation import format_names
from interplay.batch import targets
from interplay.batch.alignment import InputIndex
from interplay.batch.folder import FolderStore
from interplay.batch.selection import Selection
from interplay.batch.store import Store
from interplay.core.subsets import Integers
from interplay.results.by_target import Explanations


class RunSequence(Sequence[Any]):
    """The members of `Run` that choose inputs and give their results."""

    def __init__(self, folder: FilePath | Store) -> None:
        store = folder if isinstance(folder, Store) else FolderStore(folder)
        self.description = store.description()
        self._slots = [Selection(store, slot) for slot in range(store.n_slots)]
        self._has_each_target = bool(self.description.get("targets"))
        self._has_own_index = True

    def _with(self, slots: list[Selection], has_each_target: bool | None = None) -> Self:
        run = object.__new__(type(self))
        run.description = self.description
        run._slots = slots
        run._has_each_target = self._has_each_target if has_each_target is None else has_each_target
        run._has_own_index = self._has_own_index
        return run

    def _of_numbers(self, numbers: Integers) -> Self:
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
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Any:
        numbers = self._selection.numbers
        if isinstance(index, slice):
            if (index.step or 1) < 0:  # A run keeps the order of its inputs.
                return list(map(self.result, numbers[index].tolist()))
            return self._of_numbers(numbers[index])
        if not hasattr(index, "__index__"):
            raise TypeError(f"A run takes an input's position, not {index!r}. For a label, use run.totals.loc.")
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
        if not isinstance(other, RunSequence | list):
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

    # The index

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

    def by_number(self) -> Self:
        """Forget the inputs' own index.

        Returns:
            The same run, whose frames have the inputs' numbers as their index.
        """
        run = self._with(self._slots)
        run._has_own_index = False
        return run

    def _labels_of(self, numbers: Integers) -> pd.Index:
        return self.labels[np.searchsorted(self._selection.numbers, numbers)]

    # Parts of a run

    def select(self, rows: Iterable[object]) -> Self:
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

    def _of_inputs(self, inputs: Iterable[object] | None) -> Self:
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
    def _by_target(self) -> dict[Hashable, Self]:
        """The run of each target. The key is None for inputs whose model returns one number, and for answers."""
        found = targets.split(self._slots, self.description)
        return {label: self._with([selection], has_each_target=False) for label, selection in found.items()}

    @property
    def targets(self) -> tuple[Hashable, ...]:
        """The classes or outputs that are explained: for every input with `targets=`, and else for some inputs."""
        return tuple(label for label in self._by_target if label is not None)

    def for_target(self, target: object) -> Self:
        """Keep one target.

        Args:
            target: One of `targets`, or the name that results show for it.

        Returns:
            The run of the results for that target. Without `targets=`, those are of the inputs whose own it is.
        """
        return self._by_target[targets.find(target, self.targets)]
