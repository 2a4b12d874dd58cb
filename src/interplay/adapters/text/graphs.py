"""Keras models and ONNX Runtime sessions, as functions of a tokenizer's outputs."""

from collections.abc import Callable, Mapping

import numpy as np

from interplay._utils.types import Model, ModelInput, ModelOutput
from interplay._utils.validation import format_names
from interplay.adapters.text.encoding import IDS
from interplay.backends.keras import KerasModel
from interplay.backends.onnx import OnnxModel
from interplay.core.subsets import Integers, Masks


class Graph:
    """Each declared input gets the tokenizer's output of its name, and a single input gets the token ids.

    Args:
        model: The user's.
        backend: Its wrapper.
        has_score: Whether the outputs go to a `score` function, and so must stay as the library gives them.
    """

    embedding = None
    is_on_cpu = True
    keeps_rows_apart = False

    def __init__(self, model: Model, backend: KerasModel | OnnxModel, has_score: bool) -> None:
        self.model = model
        self.attends = any(declared.name == "attention_mask" for declared in backend.inputs)
        self._inputs = backend.inputs
        self._run: Callable[[ModelInput], ModelOutput] = backend.run_as_is if has_score else backend

    def __call__(self, inputs: Mapping[str, Integers], noise: None = None) -> ModelOutput:
        length = inputs[IDS].shape[1]
        for declared in self._inputs:
            if declared.shape[1:] not in ((), (None,), (length,)):
                raise ValueError(
                    f"The model's input {declared.name!r} has the shape {declared.shape}, and the text has {length} "
                    "tokens. Pad as in training, with tokenizer_options={'padding': 'max_length', 'max_length': ...}, "
                    "or pass a function from a list of texts to outputs."
                )
        if len(self._inputs) <= 1:
            return self._run(inputs[IDS])
        inputs = {"attention_mask": np.ones_like(inputs[IDS]), **inputs}
        missing = [declared.name for declared in self._inputs if declared.name not in inputs]
        if missing:
            raise ValueError(
                f"The model takes {format_names(missing)}, but the tokenizer gives {format_names(inputs)}. Ask it for "
                "more with tokenizer_options=, or pass a function from a list of texts to outputs."
            )
        return self._run(inputs)

    def takes_noise(self, example: Mapping[str, Integers]) -> bool:
        return False

    def draw_noise(self, std: float, is_noisy: Masks, seeds: tuple[int, ...]) -> None:
        return None
