"""Keras models and ONNX sessions, which are asked for the layout, the size and the type of their input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from interplay._utils.types import Label, Model, ModelOutput
from interplay.adapters.image.models import PIXELS, Description, ImageModel, Inputs
from interplay.adapters.image.picture import Picture, UnsuitableError
from interplay.backends.declared import DeclaredInput
from interplay.backends.keras import KerasModel, is_keras_model
from interplay.backends.onnx import OnnxModel
from interplay.core.outputs import as_real_array
from interplay.core.readout import Returns

Layout: TypeAlias = Literal["last", "first", "none", "flat"]


@dataclass(frozen=True, eq=False)
class GraphModel(ImageModel):
    """A Keras model or an ONNX session, which declares the shape and the type of its input.

    Attributes:
        layout: Where the bands go. Grey may also do without their axis, or be flat. None keeps what a processor made.
    """

    backend: KerasModel | OnnxModel
    layout: Layout | None = None

    @property
    def declared(self) -> DeclaredInput:
        return self.backend.inputs[0] if self.backend.inputs else DeclaredInput(PIXELS, np.dtype(np.float32), ())

    def layouts(self, picture: Picture) -> Iterator["GraphModel"]:
        height, width, n_bands = picture.values.shape
        shapes: dict[Layout, tuple[int, ...]] = {
            "last": (height, width, n_bands),
            "first": (n_bands, height, width),
        }
        if self._has_bands_first_by_default():
            shapes = dict(reversed(shapes.items()))
        if n_bands == 1:
            shapes |= {"none": (height, width), "flat": (height * width,)}
        for layout, shape in shapes.items():
            if _fits(shape, self.declared.shape):
                yield GraphModel(self.model, self.score, self.backend, layout)

    def _has_bands_first_by_default(self) -> bool:
        if isinstance(self.backend, OnnxModel):
            return True
        formats = (getattr(layer, "data_format", None) for layer in _keras_layers(self.model))
        return next(filter(None, formats), None) == "channels_first"

    def takes_levels(self) -> bool:
        return self.declared.dtype.kind in "iu" or (isinstance(self.backend, KerasModel) and _divides(self.model))

    def describe(self, returns: Returns | None, classes: Sequence[Label] | None) -> Description:
        return returns or (self.backend.returns if isinstance(self.backend, KerasModel) else None), classes

    def call(self, inputs: Inputs) -> ModelOutput:
        run = self.backend if self.score is None else self.backend.run_as_is
        names = [declared.name for declared in self.backend.inputs]
        if len(names) > 1 and set(names) <= inputs.keys():
            return run(inputs)
        if len(names) > 1:
            raise UnsuitableError(
                f"The model has {len(names)} inputs. Pass a function of pictures that feeds them all."
            )
        pixels = next(iter(inputs.values()))
        if self.layout == "first":
            pixels = pixels.transpose(0, 3, 1, 2)
        elif self.layout == "none":
            pixels = pixels[..., 0]
        elif self.layout == "flat":
            pixels = pixels.reshape(len(pixels), -1)
        if self.declared.dtype.kind in "iu":  # Stand-ins and noise fall between the levels.
            limits = np.iinfo(self.declared.dtype)
            pixels = pixels.round().clip(limits.min, limits.max)
        return run(np.ascontiguousarray(pixels))

    def settings(self) -> object:
        return self.layout


def _fits(shape: tuple[int, ...], declared: tuple[int | None, ...]) -> bool:
    """Whether one input has the shape that is declared for a batch."""
    if not declared:
        return len(shape) == 3
    return len(shape) == len(declared) - 1 and all(
        wanted in (None, length) for length, wanted in zip(shape, declared[1:], strict=True)
    )


def _keras_layers(model: Model) -> Iterator[Model]:
    for layer in model.layers:
        yield from _keras_layers(layer) if is_keras_model(layer) else [layer]


def _divides(model: Model) -> bool:
    """Whether a Keras model scales its pixels down by itself, before its first layer that learns."""
    for layer in _keras_layers(model):
        if type(layer).__name__ == "Rescaling":
            return bool(np.max(layer.scale) < 1)
        if type(layer).__name__ == "Normalization":
            return float(min(np.ravel(as_real_array(layer.variance)))) > 1
        if layer.weights:
            break
    return False
