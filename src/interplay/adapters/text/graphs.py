"""Keras models and ONNX Runtime sessions, as functions of a tokenizer's outputs or of strings."""

from collections.abc import Mapping, Sequence

import numpy as np

from interplay._utils.types import Model, ModelInput, ModelOutput
from interplay._utils.validation import format_names
from interplay.adapters.text.encoding import IDS
from interplay.backends.keras import KerasModel, is_keras_model
from interplay.backends.onnx import OnnxModel, is_session
from interplay.core.subsets import Integers, Masks


def is_graph(model: Model) -> bool:
    return is_keras_model(model) or is_session(model)


class Graph:
    """Each declared input gets the tokenizer's output of its name, and a single input gets the token ids.

    Attributes:
        returns: What the outputs are, if the model says.
        takes_strings: Whether the model tokenises by itself.
    """

    embedding = None
    is_on_cpu = True
    keeps_rows_apart = False

    def __init__(self, model: Model, gives_all_outputs: bool) -> None:
        self.model = model
        self.backend = KerasModel(model) if is_keras_model(model) else OnnxModel(model)
        self.returns = getattr(self.backend, "returns", None)
        self.takes_strings = [declared.dtype for declared in self.backend.inputs] == [np.dtype(object)]
        self.attends = any(declared.name == "attention_mask" for declared in self.backend.inputs)
        self._run = getattr(self.backend, "run", self.backend) if gives_all_outputs else self.backend

    def __call__(self, inputs: Mapping[str, Integers], noise: None = None) -> ModelOutput:
        declared_inputs = self.backend.inputs
        length = inputs[IDS].shape[1]
        for declared in declared_inputs:
            if declared.shape[1:] not in ((), (None,), (length,)):
                raise ValueError(
                    f"The model's input {declared.name!r} has the shape {declared.shape}, and the text has {length} "
                    "tokens. Pad as in training, with tokenizer_options={'padding': 'max_length', 'max_length': ...}, "
                    "or pass a function from a list of texts to outputs."
                )
        if len(declared_inputs) <= 1:
            return self._run(inputs[IDS])
        inputs = {"attention_mask": np.ones_like(inputs[IDS]), **inputs}
        missing = [declared.name for declared in declared_inputs if declared.name not in inputs]
        if missing:
            raise ValueError(
                f"The model takes {format_names(missing)}, but the tokenizer gives {format_names(inputs)}. Ask it for "
                "more with tokenizer_options=, or pass a function from a list of texts to outputs."
            )
        return self._run(inputs)

    def on_strings(self, texts: Sequence[ModelInput]) -> ModelOutput:
        return self._run(self.as_strings(texts))

    def as_strings(self, texts: Sequence[ModelInput]) -> np.ndarray:
        strings = np.array(texts, object)
        return strings.reshape(len(texts), -1) if len(self.backend.inputs[0].shape) == 2 else strings

    def takes_noise(self, example: Mapping[str, Integers]) -> bool:
        return False

    def draw_noise(self, std: float, is_noisy: Masks, seeds: tuple[int, ...]) -> None:
        return None
