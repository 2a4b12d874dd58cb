"""Giving a table's rows to a Keras model or an ONNX Runtime session: as one matrix, or a column for each input."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from interplay._utils.types import Label, Model, ModelInput, ModelOutput
from interplay._utils.validation import format_names
from interplay.backends.declared import DeclaredInput
from interplay.backends.keras import KerasModel, is_keras_model
from interplay.backends.onnx import OnnxModel, is_session
from interplay.backends.predictor import Predict, Predictor, are_shares, as_matrix, sum_to_one
from interplay.core.outputs import pick_output
from interplay.core.readout_choice import PREDICTED


def as_graph(model: Model) -> KerasModel | OnnxModel | None:
    """The wrapper of a session, or of a Keras model or its `predict`. None for any other model."""
    if is_session(model):
        return OnnxModel(model)
    if getattr(model, "__name__", None) == "predict":
        model = getattr(model, "__self__", None)
    return KerasModel(model) if is_keras_model(model) else None


def column_names(graph: KerasModel | OnnxModel, present: Sequence[Label]) -> list[Label] | None:
    """The columns of a graph that has an input for each."""
    if len(graph.inputs) < 2:
        return None
    wide = [declared.name for declared in graph.inputs if declared.shape[1:] not in ((), (1,))]
    if wide:
        raise ValueError(
            f"The model has several inputs, and {format_names(wide)} takes more than one column. Pass a function that "
            "says which columns go where."
        )
    # Exporters replace what is not a letter or a digit.
    columns = {re.sub(r"\W", "_", str(column)): column for column in present} | {str(each): each for each in present}
    return [columns.get(declared.name, declared.name) for declared in graph.inputs]


def own_call(graph: KerasModel | OnnxModel) -> Predict:
    return partial(_feed, graph.run_as_is, graph.inputs)


def graph_predictor(graph: KerasModel | OnnxModel, sample: ModelInput) -> Predictor:
    call = partial(_feed, graph, graph.inputs)
    if isinstance(graph, KerasModel):
        return Predictor(call, "predict", graph.returns)
    plain = Predictor(call, "run")
    inputs = _as_inputs(graph.inputs, sample)
    labels = [values for values in graph.run(inputs).values() if values.dtype.kind != "f"]
    classes = graph.classes(inputs)
    if classes is None and len(labels) != 1:
        return plain
    # A converter names a classifier's scores "probabilities" even where they are margins, so only their sums count.
    scores = as_matrix(pick_output(call(sample)))
    if scores.shape[1] > 1 and are_shares(scores) and sum_to_one(scores):
        return replace(plain, classes=classes or _classes_of_columns(labels[0].ravel(), scores))
    if classes is None:
        return replace(plain, returns="values")
    return replace(plain, returns="values", classes=classes, target=classes[1] if len(classes) == 2 else PREDICTED)


def _classes_of_columns(labels: np.ndarray, probabilities: np.ndarray) -> list[Label] | None:
    """Without a ZipMap, a column's class is the label that comes with it where it is the largest."""
    winners = probabilities.argmax(1)
    if len(labels) != len(winners) or np.array_equal(labels, winners):
        return None
    is_clear = (probabilities == probabilities.max(1, keepdims=True)).sum(1) == 1
    seen = [set(labels[is_clear & (winners == column)].tolist()) for column in range(probabilities.shape[1])]
    if all(found <= {column} for column, found in enumerate(seen)):
        return None
    return [found.pop() if len(found) == 1 else f"column {column}" for column, found in enumerate(seen)]


def _feed(run: Predict, inputs: Sequence[DeclaredInput], rows: ModelInput) -> ModelOutput:
    return run(_as_inputs(inputs, rows))


def _as_inputs(inputs: Sequence[DeclaredInput], rows: ModelInput) -> ModelInput:
    if len(inputs) < 2:
        matrix = np.asarray(rows)
        if matrix.dtype == object and not inputs:  # A frame that mixes numbers and booleans.
            return matrix.astype(float)
        return matrix.ravel() if inputs and len(inputs[0].shape) == 1 and matrix.shape[1:] == (1,) else matrix
    # The columns are in the order of `column_names`.
    columns = [np.asarray(rows[label]) for label in rows.columns]
    return {
        declared.name: values[:, None] if len(declared.shape) == 2 else values
        for declared, values in zip(inputs, columns, strict=True)
    }
