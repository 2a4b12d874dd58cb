"""How each library's models take a batch of pictures, and what they say about their outputs."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from interplay._utils.types import Label, Model, ModelInput, ModelOutput, ScoreFunction
from interplay.adapters.image.picture import Picture
from interplay.adapters.image.regions import combine, with_context
from interplay.backends import huggingface
from interplay.backends.bfloat16 import Bfloat16Copy, score_in_float32
from interplay.backends.declared import run_in_fixed_batches
from interplay.backends.passes import Queued, queued
from interplay.backends.torch import Placement, evaluating, placement, to_device
from interplay.core.outputs import as_outputs
from interplay.core.readout import Returns
from interplay.core.subsets import Floats, Masks

if TYPE_CHECKING:
    import torch

# A batch of model input by name. The first entry holds the pixels; a processor may add more, such as a padding mask.
Inputs: TypeAlias = Mapping[str, ModelInput]
PIXELS = "pixel_values"
Description: TypeAlias = tuple[Returns | None, Sequence[Label] | None]


@dataclass(frozen=True, eq=False)
class ImageModel:
    """A function of float32 pictures (m, height, width, bands). Subclasses call other kinds of model."""

    model: Model
    score: ScoreFunction | None

    @property
    def is_on_cpu(self) -> bool:
        return True

    @property
    def is_function(self) -> bool:
        return type(self) is ImageModel

    @property
    def fixed_batch(self) -> int | None:
        """The one batch size that `call` takes, if there is only one."""
        return None

    def layouts(self, picture: Picture) -> Iterator["ImageModel"]:
        """This model for each way in which the picture fits the input that it declares."""
        yield self

    def takes_levels(self) -> bool:
        """Whether the model says that it takes integers as they are stored, where others take them from 0 to 1."""
        return False

    def describe(self, returns: Returns | None, classes: Sequence[Label] | None) -> Description:
        """What the outputs are, and their labels: as the user says, or else as the model does."""
        return returns, classes

    def to_device(self, array: np.ndarray) -> ModelInput:
        return array

    def arrange(self, pixels: np.ndarray) -> ModelInput:
        """Pictures (m, height, width, bands) in the form in which masked ones are put together."""
        return pixels

    def combine(self, kept: Masks, labels: ModelInput, picture: ModelInput, stand_ins: ModelInput) -> ModelInput:
        """The picture where its regions are kept, and else the stand-ins. All but `kept` are on the device."""
        return combine(kept, labels, picture, stand_ins)

    def call(self, inputs: Inputs) -> ModelOutput:
        return self.model(inputs[PIXELS])

    def outputs(self, inputs: Inputs) -> Floats:
        def run(rows: list[np.ndarray]) -> list[Floats]:
            return [self.read(self.call(_take(inputs, rows[0])), len(rows[0])).copy()]

        n_rows = len(next(iter(inputs.values())))
        if self.fixed_batch is None:
            return self.read(self.call(inputs), n_rows)
        return run_in_fixed_batches(run, [np.arange(n_rows)], self.fixed_batch)[0]

    def queue(self, inputs: Inputs) -> Queued:
        """Like `outputs`, but without waiting for the model's device."""
        if self.fixed_batch is not None:
            return self.outputs(inputs)
        returned = self.call(inputs)
        return queued(returned if self.score is None else self.score(returned), len(next(iter(inputs.values()))))

    def as_one_batch(self, inputs: Inputs) -> Inputs:
        """One picture's inputs, as often as a call needs them."""
        return inputs if self.fixed_batch is None else _take(inputs, np.zeros(self.fixed_batch, int))

    def read(self, returned: ModelOutput, n_rows: int) -> Floats:
        return as_outputs(returned if self.score is None else self.score(returned), n_rows)

    def settings(self) -> object:
        """What decides the outputs for some inputs, besides the model and the score."""
        return None


class TorchModel(ImageModel):
    """A PyTorch module, which takes (m, bands, height, width). Masked inputs are put together on its device."""

    @cached_property
    def _placement(self) -> Placement:
        return placement(self.model)

    @property
    def is_on_cpu(self) -> bool:
        return bool(self._placement["device"].type == "cpu")

    def in_bfloat16(self, copy: Bfloat16Copy, example: Inputs) -> "TorchModel":
        """The same calls to the module's `copy`, given the inputs for one picture."""
        from interplay.backends.graph_optimisation import ExampleInput

        def run(copied: Model) -> ModelOutput:
            tensors = {name: self._to_tensor(values).clone() for name, values in example.items()}
            pixels = next(iter(tensors))
            tensors[pixels] = tensors[pixels].requires_grad_().clone()  # A model may write into its input.
            return self._with_module(copied).call(tensors)

        reads_only_logits = self.score is None and huggingface.is_stock_classifier(self.model)
        return self._with_module(copy.get(ExampleInput(run, reads_only_logits)))

    def _with_module(self, copied: Model) -> "TorchModel":
        quick = TorchModel(copied, self.score and partial(score_in_float32, self.score))
        vars(quick)["_placement"] = self._placement  # Pixels are rounded only where they meet the first weights.
        return quick

    def describe(self, returns: Returns | None, classes: Sequence[Label] | None) -> Description:
        return huggingface.describe_outputs(self.model, returns, classes)

    def to_device(self, array: ModelInput) -> "torch.Tensor":
        import torch

        device = self._placement["device"]
        if isinstance(array, np.ndarray) and device.type != "cpu":
            return to_device(array, device)
        return torch.as_tensor(array, device=device)

    def arrange(self, pixels: np.ndarray) -> "torch.Tensor":
        return self.to_device(np.ascontiguousarray(pixels.transpose(0, 3, 1, 2)))

    def combine(self, kept: Masks, labels: ModelInput, picture: ModelInput, stand_ins: ModelInput) -> "torch.Tensor":
        return picture.where(self.to_device(with_context(kept, True))[:, None, labels], stand_ins)

    def call(self, inputs: Inputs) -> ModelOutput:
        tensors = {name: self._to_tensor(values) for name, values in inputs.items()}
        with evaluating(self.model, gradients=any(tensor.requires_grad for tensor in tensors.values())):
            if huggingface.is_transformer(self.model):
                return self.model(**tensors)
            # A module of the user's gets the pixels first, and of the rest what it has a parameter for.
            (name, pixels), *others = tensors.items()
            named = {other: values for other, values in others if self._takes(other)}
            return self.model(pixels, **named) if self._takes_positional else self.model(**{name: pixels}, **named)

    def _to_tensor(self, values: ModelInput) -> "torch.Tensor":
        tensor = self.to_device(values)
        return tensor.to(self._placement["dtype"]) if tensor.is_floating_point() else tensor

    @cached_property
    def _parameters(self) -> list[inspect.Parameter] | None:
        try:
            return list(inspect.signature(huggingface.unwrap(self.model).forward).parameters.values())
        except (TypeError, ValueError):  # A scripted method has no signature.
            return None

    def _takes(self, name: str) -> bool:
        return any(each.name == name or each.kind is each.VAR_KEYWORD for each in self._parameters or ())

    @property
    def _takes_positional(self) -> bool:
        return not self._parameters or self._parameters[0].kind < inspect.Parameter.KEYWORD_ONLY

    @cached_property
    def fixed_batch(self) -> int | None:
        """The one batch size that an exported program takes, unless it was exported with a dynamic one."""
        graph = vars(self.model).get("_graph")
        inputs = [node.meta.get("val") for node in getattr(graph, "nodes", ()) if node.op == "placeholder"]
        shape = getattr(inputs[0], "shape", ()) if inputs else ()
        return shape[0] if shape and type(shape[0]) is int else None


def _take(inputs: Inputs, rows: np.ndarray) -> Inputs:
    return {name: values[rows] for name, values in inputs.items()}
