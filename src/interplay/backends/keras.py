"""Running a Keras 3 model on any of its backends, on any kind of input. The library is not imported here."""

from collections.abc import Mapping

import numpy as np

from interplay._utils.types import Model, ModelInput, ModelOutput
from interplay.backends.declared import DeclaredInput, NamedOutputs
from interplay.backends.torch import is_tensor
from interplay.backends.wrappers import derives_from
from interplay.core.readout import Returns

_CLASS_LOSSES = ("categorical_crossentropy", "sparse_categorical_crossentropy", "categorical_focal_crossentropy")
_LABEL_LOSSES = ("binary_crossentropy", "binary_focal_crossentropy")


def is_keras_model(thing: object) -> bool:
    """On the PyTorch backend such a model is also a module, so ask this first."""
    return any(base.__name__ == "Model" and base.__module__.startswith("keras.") for base in type(thing).__mro__)


class KerasModel:
    """A model as a function of a batch: of one array, or of a mapping from each input's name to its array.

    Attributes:
        inputs: What the model declares. A subclassed model declares none.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        tensors = getattr(model, "inputs", None) or ()
        self.inputs = tuple(_declared(tensor) for tensor in tensors)

    def __call__(self, inputs: ModelInput) -> ModelOutput:
        """What `predict` returns. Several outputs come by name, for `pick_output` or `score=`."""
        outputs = self.run_as_is(inputs)
        if isinstance(outputs, NamedOutputs):
            return dict(zip(outputs.names, outputs, strict=True))
        return tuple(outputs) if isinstance(outputs, list) else outputs

    def run_as_is(self, inputs: ModelInput) -> ModelOutput:
        """What `predict` returns, in its own container."""
        if isinstance(inputs, Mapping):
            arrays = [declared.cast(inputs[declared.name]) for declared in self.inputs]
            n_rows = len(arrays[0])
            batch = self._as_structure(arrays)
        else:
            batch = np.asarray(inputs.detach().cpu() if is_tensor(inputs) else inputs)
            n_rows = len(batch)
            if len(self.inputs) == 1:
                batch = self._as_structure([self.inputs[0].cast(batch)])
        outputs = self.model.predict(batch, batch_size=n_rows, verbose=0)
        if not isinstance(outputs, list | tuple):
            return outputs
        names = getattr(self.model, "output_names", None) or ()
        return NamedOutputs(names, outputs) if len(set(names)) == len(outputs) else outputs

    def _as_structure(self, arrays: list[np.ndarray]) -> ModelInput:
        """The arrays of `inputs`, in the list or under the keys that the model was built with."""
        structure = getattr(self.model, "input", None)
        if isinstance(structure, Mapping):
            by_name = {declared.name: values for declared, values in zip(self.inputs, arrays, strict=True)}
            return {key: by_name[tensor.name] for key, tensor in structure.items()}
        return arrays if isinstance(structure, list | tuple) or len(arrays) > 1 else arrays[0]

    @property
    def activation(self) -> str | None:
        """The name of the function that makes the model's one output, such as "softmax", if the model shows it."""
        layer = self.last_layer
        if type(layer).__name__ == "Softmax":
            return "softmax"
        return getattr(getattr(layer, "activation", None), "__name__", None)

    @property
    def last_layer(self) -> Model | None:
        """The layer that makes the model's one output. A subclassed model does not show which that is."""
        layer = self.model
        while is_keras_model(layer):
            outputs = getattr(layer, "outputs", None) or ()
            if len(outputs) != 1:
                return None
            made_by = [part for part in layer.layers if part.name in getattr(layer, "output_names", ())]
            if derives_from(layer, "Sequential"):
                made_by = layer.layers[-1:]
            layer = made_by[0] if made_by else None
        return layer

    @property
    def returns(self) -> Returns | None:
        """What the outputs are, if a last softmax or the loss says so.

        Sigmoids of several labels are "values": they are neither logits nor the shares of rival classes.
        """
        loss: Model = getattr(self.model, "loss", None)
        config = loss.get_config() if hasattr(loss, "get_config") else {}
        name = loss if isinstance(loss, str) else getattr(getattr(loss, "fn", loss), "__name__", None)
        shape = getattr(self.model, "output_shape", None)
        is_single = isinstance(shape, tuple) and shape[1:] in ((), (1,))
        if self.activation == "softmax":
            return "probabilities"
        if self.activation == "sigmoid" and not is_single:
            return "values"
        if self.activation == "sigmoid":
            return "probabilities" if name in _LABEL_LOSSES else None
        if config.get("from_logits") and name in _CLASS_LOSSES:
            return "logits"
        if config.get("from_logits") and name in _LABEL_LOSSES:
            return "logits" if is_single else "labels"
        return None


def _declared(tensor: Model) -> DeclaredInput:
    numpy_name = {"string": "object", "bfloat16": "float32"}.get(tensor.dtype, tensor.dtype)
    return DeclaredInput(tensor.name, np.dtype(numpy_name), tuple(tensor.shape))
