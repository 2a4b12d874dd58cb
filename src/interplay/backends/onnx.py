"""Running an ONNX Runtime session, on any kind of input. The library is not imported here."""

from collections.abc import Mapping

import numpy as np

from interplay._utils.types import Label, Model, ModelInput, ModelOutput
from interplay._utils.validation import format_names
from interplay.backends.declared import DeclaredInput, NamedOutputs, run_in_fixed_batches

# The element types that NumPy calls by another name.
_NUMPY_NAMES = {"float": "float32", "double": "float64", "string": "object"}


def is_session(thing: object) -> bool:
    return any(
        base.__name__ == "InferenceSession" and base.__module__.startswith("onnxruntime")
        for base in type(thing).__mro__
    )


class OnnxModel:
    """A session as a function of a batch: of one array, or of a mapping from each input's name to its array.

    Inputs are cast to their declared types. A graph with a fixed batch size is run on as many batches as it takes.
    A graph does not say whether its outputs are logits or probabilities.

    Attributes:
        inputs: What the graph declares.
    """

    def __init__(self, session: Model) -> None:
        self.session = session
        self.inputs = tuple(_declared(node) for node in session.get_inputs())

    def __call__(self, inputs: ModelInput) -> ModelOutput:
        """The graph's one output of scores. If it has several, they come by name, for `pick_output` or `score=`."""
        outputs = self.run(inputs)
        scores = {name: values for name, values in outputs.items() if values.dtype.kind == "f"}
        if not scores:
            raise ValueError(
                f"The ONNX graph gives only labels ({format_names(outputs)}), which cannot be averaged. Export it with "
                "its scores, or say what to explain with score=."
            )
        return next(iter(scores.values())) if len(scores) == 1 else scores

    def run(self, inputs: ModelInput) -> dict[str, np.ndarray]:
        """All outputs by name. A ZipMap's list of mappings becomes a matrix, in the order of `classes`."""
        outputs = run_in_fixed_batches(self._run_as_arrays, self._arrays(inputs), self._batch_size)
        return {node.name: values for node, values in zip(self.session.get_outputs(), outputs, strict=True)}

    def run_as_is(self, inputs: ModelInput) -> NamedOutputs:
        """What `session.run(None, ...)` returns."""
        outputs = run_in_fixed_batches(self._run_once, self._arrays(inputs), self._batch_size)
        return NamedOutputs([node.name for node in self.session.get_outputs()], outputs)

    def classes(self, inputs: ModelInput) -> list[Label] | None:
        """The keys of the graph's ZipMap, or None if it has none. It is run on the first of the inputs to see them."""
        if not any(node.type.startswith("seq(map(") for node in self.session.get_outputs()):
            return None
        first = [values[[0] * (self._batch_size or 1)] for values in self._arrays(inputs)]
        return next(list(output[0]) for output in self._run_once(first) if _is_zip_map(output))

    @property
    def _batch_size(self) -> int | None:
        shape = self.inputs[0].shape
        return shape[0] if shape else None

    def _arrays(self, inputs: ModelInput) -> list[np.ndarray]:
        if isinstance(inputs, Mapping):
            return [declared.cast(inputs[declared.name]) for declared in self.inputs]
        if len(self.inputs) > 1:
            names = format_names(declared.name for declared in self.inputs)
            raise ValueError(f"The ONNX graph has several inputs ({names}). Pass a function that feeds them.")
        return [self.inputs[0].cast(inputs)]

    def _run_once(self, arrays: list[np.ndarray]) -> list[ModelOutput]:
        feed = {declared.name: values for declared, values in zip(self.inputs, arrays, strict=True)}
        return list(self.session.run(None, feed))

    def _run_as_arrays(self, arrays: list[np.ndarray]) -> list[np.ndarray]:
        return [_as_array(output) for output in self._run_once(arrays)]


def _declared(node: Model) -> DeclaredInput:
    element = node.type.removeprefix("tensor(").removesuffix(")")
    try:
        dtype = np.dtype(_NUMPY_NAMES.get(element, element))
    except (TypeError, ValueError, SyntaxError):
        raise ValueError(
            f"The ONNX graph's input {node.name!r} is a {node.type}, which NumPy cannot hold. Pass a function that "
            "feeds it."
        ) from None
    shape = tuple(length if isinstance(length, int) and length > 0 else None for length in node.shape or ())
    return DeclaredInput(node.name, dtype, shape)


def _is_zip_map(output: ModelOutput) -> bool:
    return isinstance(output, list) and isinstance(output[0], dict)


def _as_array(output: ModelOutput) -> np.ndarray:
    if _is_zip_map(output):
        classes = list(output[0])
        return np.array([[row[label] for label in classes] for row in output])
    if isinstance(output, list):  # A sequence holds one tensor for each of several targets.
        return np.hstack([np.reshape(part, (len(part), -1)) for part in output])
    return np.atleast_1d(output)
