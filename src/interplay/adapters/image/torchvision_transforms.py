"""The transforms of torchvision and timm."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from interplay._utils.types import Model, ModelInput, Preprocessor
from interplay.adapters.image.models import Inputs
from interplay.adapters.image.picture import Picture, UnsuitableError
from interplay.adapters.image.preprocessing import CutPreprocessing, as_inputs, as_kind, with_attributes
from interplay.adapters.image.transformers_processors import as_levels_or_shares, is_image_processor
from interplay.backends.torch import is_tensor

# The steps of torchvision and timm that move pixels, and those that only turn 8-bit pixels into floats from 0 to 1.
_GEOMETRY_STEPS = ("Resize", "CenterCrop", "ResizeKeepRatio")
_TO_TENSOR_STEPS = ("ToTensor", "MaybeToTensor")


class Transforms(CutPreprocessing):
    """A list of torchvision's or timm's transforms. They take 8-bit PIL images, and tensors."""

    def __init__(self, processor: Preprocessor, steps: Sequence[Model], picture: Picture) -> None:
        self._steps = list(steps)
        self._is_as_given = picture.given is not None
        self._n_geometric = next(
            (index for index, step in enumerate(steps) if type(step).__name__ not in _GEOMETRY_STEPS), len(steps)
        )
        super().__init__(processor, picture)

    def adopt(self, picture: Picture) -> Picture:
        if self._is_as_given:
            return picture
        if is_image_processor(self.processor):
            picture = as_levels_or_shares(picture)
        is_image = picture.white == 255 and picture.n_bands <= 4
        if is_image and (picture.kind != "tensor" or any(map(_is_to_tensor, self._steps))):
            return replace(picture, kind="image")
        return replace(picture, kind="tensor") if picture.kind == "tensor" and is_image else _as_float_tensor(picture)

    def view(self, picture: Picture) -> np.ndarray:
        is_other = self._is_as_given and picture is not self.picture
        return super().view(self.picture.with_pixels(picture.pixels()) if is_other else picture)

    def _can_cut(self) -> bool:
        # The steps that move pixels pass over an array, or refuse it.
        return not (self.picture.kind == "array" and self._n_geometric) and super()._can_cut()

    def _whole(self, picture: Picture) -> Inputs:
        return super()._whole(picture) if self._is_as_given else as_inputs(_apply(self._steps, picture))

    def _crop(self, picture: Picture, interpolate: bool = True) -> np.ndarray:
        from torchvision.transforms import InterpolationMode

        steps = self._steps[: self._n_geometric]
        if not interpolate:
            steps = [with_attributes(step, interpolation=InterpolationMode.NEAREST) for step in steps]
        cropped = _apply(steps, picture)
        values = cropped.permute(1, 2, 0).numpy() if is_tensor(cropped) else np.atleast_3d(np.asarray(cropped))
        return Picture(values, picture.white).pixels()

    def _finish(self, view: np.ndarray) -> Inputs:
        rest = self._steps[self._n_geometric :]
        takes_floats = bool(rest) and _is_to_tensor(rest[0])
        picture = _as_float_tensor(Picture(view, 1)) if takes_floats else self.picture.with_pixels(view)
        return as_inputs(_apply(rest, picture))


def _as_float_tensor(picture: Picture) -> Picture:
    return Picture(picture.pixels(), 1, kind="tensor")


def _is_to_tensor(step: Model) -> bool:
    return type(step).__name__ in _TO_TENSOR_STEPS


def _apply(steps: Sequence[Model], picture: Picture) -> ModelInput:
    current = as_kind(picture)
    for step in steps:
        if not (is_tensor(current) and _is_to_tensor(step)):
            current = step(current)
    return current


def steps_of(processor: Preprocessor) -> Sequence[Model] | None:
    """The steps of a transform of torchvision, or of Transformers' processor for timm. Anything else has none."""
    transform: Preprocessor = getattr(processor, "val_transforms", processor)
    if not type(transform).__module__.startswith("torchvision."):
        return None
    if type(transform).__name__ == "Compose":
        return list(transform.transforms)
    if type(transform).__name__ != "ImageClassification":
        return [transform]
    # This is what `weights.transforms()` returns. It holds its settings, but not its steps.
    from torchvision import transforms

    return [
        transforms.Resize(transform.resize_size, transform.interpolation, antialias=transform.antialias),
        transforms.CenterCrop(transform.crop_size),
        transforms.ToTensor(),
        transforms.Normalize(transform.mean, transform.std),
    ]


def own_transform(model: Model, picture: Picture) -> Preprocessor:
    """The transform that a timm module records, if the picture has 8 bits, and so no preprocessing has touched it."""
    config = getattr(model, "pretrained_cfg", None)
    if not isinstance(config, dict) or picture.white != 255:
        return None
    has_weights = any(config.get(source) for source in ("hf_hub_id", "url", "file"))
    if not has_weights:
        return None
    if _takes_other_input(model, config):
        raise UnsuitableError(
            "The timm model takes other channels or another size than the transform that it records makes. Pass the "
            "one that it was trained with as processor=, or normalise=(mean, std); (0, 1) gives pixels from 0 to 1."
        )
    import timm

    return timm.data.create_transform(**timm.data.resolve_data_config(config))


def _takes_other_input(model: Model, config: Mapping[str, Any]) -> bool:
    """Whether a timm module takes other channels or another size than its published weights."""
    n_bands, *size = config["input_size"]
    own_size = getattr(getattr(model, "patch_embed", None), "img_size", None) or size
    return getattr(model, "in_chans", n_bands) != n_bands or bool(np.any(np.not_equal(own_size, size)))
