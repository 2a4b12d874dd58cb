"""From the outputs for each input to scores that are means over the inputs."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

# Every class is a target too, for a model with at most this many.
_MAX_CLASS_TARGETS = 100
# Plain outputs are all targets, and each has a column for each input.
MAX_OUTPUTS_TIMES_INPUTS = 1 << 26

Columns = tuple[int, int | None]  # An output, and the one that it is contrasted with.


@dataclass(frozen=True, eq=False)
class Scoring:
    """The targets of a game.

    Attributes:
        readout: From `ip.readout`.
        names: The targets' names. There are none for a single nameless number.
        columns: For each target, what is read for each input.
        default: The index of the target that is explained unless another is chosen.
        n_common: How many of the last targets are the outputs themselves, the same for each input.
    """

    readout: Any
    names: list[Hashable]
    columns: list[list[Columns]]
    default: int | None
    n_common: int = 0

    def sums(self, outputs: np.ndarray, rows: slice) -> np.ndarray:
        """The sums (masks, targets) over some inputs, from their outputs (masks, inputs, width)."""
        n_masks, _, width = outputs.shape
        sums = np.zeros((n_masks, len(self.columns)))
        n_own = len(self.columns) - self.n_common
        if self.n_common:
            sums[:, n_own:] = self._common_sums(outputs)
        for target, of_inputs in enumerate(self.columns[:n_own]):
            inputs_by_columns: dict[Columns, list[int]] = {}
            for index, columns in enumerate(of_inputs[rows]):
                inputs_by_columns.setdefault(columns, []).append(index)
            for (column, rival), inputs in inputs_by_columns.items():
                read = self.readout.with_columns(column, rival) if self.readout.labels else self.readout
                sums[:, target] += read(outputs[:, inputs].reshape(-1, width)).reshape(n_masks, -1).sum(1)
        return sums

    def _common_sums(self, outputs: np.ndarray) -> np.ndarray:
        if self.readout.returns == "values":
            return outputs.sum(1)
        flat = outputs.reshape(-1, outputs.shape[2])
        rows = np.arange(len(flat))
        notes: dict[Hashable, np.ndarray] = {}
        scores = np.stack([read.of_rows(flat, rows, notes) for read in self._common_readouts])
        return scores.reshape(self.n_common, len(outputs), -1).sum(2).T

    @cached_property
    def _common_readouts(self) -> list[Any]:
        return [self.readout.with_columns(column) for column in range(self.n_common)]

    def identity(self) -> object:
        return self.readout.returns, self.readout.scale, list(self.readout.floors), self.columns


def choose_scoring(readout: Any, predicted: Sequence[int], target: Any) -> Scoring:
    """The scoring of a classifier's or a regressor's outputs. `predicted` has each input's largest."""
    n_inputs = len(predicted)
    labels = list(readout.labels)
    if not labels:
        if target is not None:
            readout.with_target(target)  # It says why there is nothing to choose.
        return Scoring(readout, [], [[(0, None)] * n_inputs], None)

    def columns_of(one: Any) -> Columns:
        chosen = readout.with_target(one)
        return chosen.column, chosen.rival

    names: list[Hashable] = labels if len(labels) <= _MAX_CLASS_TARGETS or readout.returns == "values" else []
    if len(names) * n_inputs > MAX_OUTPUTS_TIMES_INPUTS:
        raise ValueError(
            f"The model has {len(names):,} outputs for each of {n_inputs:,} inputs, and the limit is "
            f"{MAX_OUTPUTS_TIMES_INPUTS:,} in all. Make one number of them with score=, or pass fewer inputs."
        )
    columns: list[list[Columns]] = [[(column, None)] * n_inputs for column in range(len(names))]
    if target is None and readout.returns == "values":
        return Scoring(readout, names, columns, None, len(names))
    if target is None:
        own: list[Columns] = [(column, None) for column in predicted]
    else:
        own = _for_each_input(target, n_inputs, columns_of)
    if own in columns:
        return Scoring(readout, names, columns, columns.index(own), len(names))
    name = "each input's predicted class" if target is None else "each input's own target"
    if len(set(own)) == 1:
        name = readout.with_columns(*own[0]).name
    return Scoring(readout, [name, *names], [own, *columns], 0, len(names))


def choose_token_scoring(readout: Any, predicted: Sequence[int], target: Any, tokenizer: Any) -> Scoring:
    """The scoring of a language model's next token."""

    def columns_of(one: Any) -> Columns:
        ids = [_token_id(token, tokenizer, len(readout.labels)) for token in (one if isinstance(one, tuple) else [one])]
        if len(ids) not in (1, 2) or len(set(ids)) < len(ids):
            raise ValueError(f"target must be a token or a pair of different tokens, not {one!r}.")
        return ids[0], ids[1] if len(ids) == 2 else None

    own: list[Columns] = [(token, None) for token in predicted]
    name = "each input's likeliest next token"
    if target is not None:
        own = _for_each_input(target, len(predicted), columns_of)
        name = "each input's own next token"
    if len(set(own)) == 1:
        ids = [token for token in own[0] if token is not None]
        name = " vs ".join(f"token {token}" if tokenizer is None else repr(tokenizer.decode([token])) for token in ids)
    return Scoring(readout, [name], [own], 0)


def _for_each_input(target: Any, n_inputs: int, columns_of: Callable[[Any], Columns]) -> list[Columns]:
    """A tuple is a contrast, and a list or an array has a target for each input."""
    if hasattr(target, "tolist"):
        target = target.tolist()
    if not isinstance(target, list):
        return [columns_of(target)] * n_inputs
    if len(target) != n_inputs:
        raise ValueError(
            f"A list in target= has one entry for each of the {n_inputs} inputs, not {len(target)}. To contrast two "
            "classes, pass a tuple."
        )
    return [columns_of(tuple(one) if isinstance(one, list) else one) for one in target]


def _token_id(token: Any, tokenizer: Any, n_tokens: int) -> int:
    if isinstance(token, Integral) and 0 <= int(token) < n_tokens:
        return int(token)
    if not isinstance(token, str) or tokenizer is None:
        raise ValueError(f"A token is an id below {n_tokens:,} or, with tokenizer=, a text, not {token!r}.")
    ids = tokenizer(token, add_special_tokens=False)["input_ids"]
    if len(ids) != 1:
        pieces = [tokenizer.decode([each]) for each in ids]
        raise ValueError(f"{token!r} is not one token but {pieces}. Pass the first, and mind a leading space.")
    return int(ids[0])
