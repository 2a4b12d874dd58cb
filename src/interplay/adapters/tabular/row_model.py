"""A table's model as a function of rows that are encoded as floats."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeAlias, cast

import numpy as np

from interplay._utils.types import Model, ModelInput, ScoreFunction
from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.columns import Columns
from interplay.adapters.tabular.matrices import Matrices, call_on_matrices
from interplay.backends.bfloat16 import Bfloat16Copy, gains_from_bfloat16, score_in_float32
from interplay.backends.boosters import listed_categories
from interplay.backends.estimators import Predictor, library
from interplay.backends.graphs import as_graph
from interplay.backends.modules import ModuleCall
from interplay.backends.predictor import Predict
from interplay.backends.torch import is_module
from interplay.core.batching import FIRST_PAID_BATCH, Batcher
from interplay.core.outputs import as_outputs
from interplay.core.subsets import Floats

# A batch has at most this many rows: fewer for a network, whose layers should stay in the processor's cache.
_BATCH_ROWS = 32768
_NETWORK_BATCH_ROWS = 8192
_MAX_BATCH_VALUES = 1 << 22
# Up to this many rows go to the model as a matrix, once that is known to give the same outputs as their frame.
_MATRIX_ROWS = 64
_MATRIX_TOLERANCE = 1e-12

# Gives `model(rows)`, where the model takes up to a number of rows at once. `explain_many` passes one that merges
# the calls of many rows' games.
CallModel: TypeAlias = Callable[[Callable[[Floats], Floats], Floats, int], Floats]


def call_directly(model: Callable[[Floats], Floats], rows: Floats, batch_size: int) -> Floats:
    return model(rows)


class RowModel:
    """Decodes rows, calls the model, applies the user's `score`, and checks the outputs.

    Attributes:
        is_users_own: Whether the model is a function, or comes from no library that we know.
    """

    def __init__(
        self,
        model: Model,
        predictor: Predictor,
        score: ScoreFunction | None,
        background: Background,
        batch_size: int | None,
    ) -> None:
        self.model = model
        self.predictor = predictor
        self.score = score
        self._background = background
        is_network = is_module(model) or as_graph(model) is not None
        size = _NETWORK_BATCH_ROWS if is_network else _BATCH_ROWS
        size = min(size, _MAX_BATCH_VALUES // len(background.columns.names))
        self.is_users_own = not is_network and library(model) is None
        self.batcher = Batcher(size, batch_size, FIRST_PAID_BATCH if self.is_users_own else None)
        self._call_on_matrices: Predict | None = None

    def try_matrices(self, rows: Floats) -> None:
        """From now on skip the frame for a few rows, if the model gives these encoded rows the same outputs so."""
        try:
            call = None if self.score is not None else call_on_matrices(self.model, self.predictor)
            if call is None or self._matrices is None:
                return
            found = as_outputs(call(self._matrices(rows.copy())), len(rows))
            expected = self.run(rows)
        except Exception:  # The frame remains.
            return
        allowed = _MATRIX_TOLERANCE * np.abs(expected).max()
        if found.shape == expected.shape and np.abs(found - expected).max() <= allowed:
            self._call_on_matrices = call

    @cached_property
    def _matrices(self) -> Matrices | None:
        return Matrices.of(self._background.columns, listed_categories(self.model))

    def as_numbers(self, rows: Floats) -> ModelInput:
        """Encoded rows as the matrix that the model's library makes of them, where that is known; else as its input."""
        return self._background.columns.decode(rows.copy()) if self._matrices is None else self._matrices(rows)

    def outputs(self, rows: Floats, call: CallModel = call_directly) -> Floats:
        """The outputs for one batch, which the model may write to."""
        return call(self._outputs_of_encoded, rows, self.batcher.size)

    def gains_from_bfloat16(self, n_rows: int) -> bool:
        return isinstance(self.predictor.final, ModuleCall) and gains_from_bfloat16(self.model, n_rows, n_positions=1)

    @cached_property
    def in_bfloat16(self) -> "RowModel":
        """The same calls to a module's copy in bfloat16, which the games of all rows share."""
        quick = copy.copy(self)
        quick.model = Bfloat16Copy(self.model).get()
        call = replace(cast(ModuleCall, self.predictor.final), module=quick.model)
        quick.predictor = replace(self.predictor, final=call)
        quick.score = self.score and partial(score_in_float32, self.score)
        return quick

    def with_background(self, background: Background) -> "RowModel":
        """The same calls, on rows that another background's columns decode."""
        other = copy.copy(self)
        for name in "in_bfloat16", "_matrices":
            vars(other).pop(name, None)
        other._background = background
        return other

    def run(self, rows: Floats) -> Floats:
        """The outputs for any number of rows, which stay as they are."""
        return self.batcher.run(len(rows), lambda part: self.outputs(rows[part].copy()))

    def predict(self, inputs: ModelInput) -> Floats:
        """The outputs for rows of the user's, which may hold values that the background does not."""
        one_row = self._background.columns.decode(self._background.sample[:1].copy())
        columns = Columns(one_row, inputs)

        def work(part: slice) -> Floats:
            rows = columns.rows[part]
            return self._outputs_of_inputs(columns.decode(rows), len(rows))

        return self.batcher.run(len(columns.rows), work)

    def _outputs_of_encoded(self, rows: Floats) -> Floats:
        if self._call_on_matrices is not None and len(rows) <= _MATRIX_ROWS and self._matrices is not None:
            return as_outputs(self._call_on_matrices(self._matrices(rows)), len(rows))
        return self._outputs_of_inputs(self._background.columns.decode(rows), len(rows))

    def _outputs_of_inputs(self, inputs: ModelInput, n_rows: int) -> Floats:
        outputs = self.predictor(inputs)
        return as_outputs(outputs if self.score is None else self.score(outputs), n_rows)
