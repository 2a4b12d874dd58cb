"""A model's own preprocessing, cut in two: what resizes and crops the picture, and the rest.

Regions are masked between the two, so that nothing is cropped twice. A cut is kept only if the two parts give what
the whole does. Otherwise regions are masked in the picture as it came, and the whole runs on each masked picture.
"""

import copy
import pickle
import random
import sys
from abc import ABC, abstractmethod
from contextlib import suppress

import numpy as np

from interplay._utils.types import ModelInput, Preprocessor
from interplay.adapters.image.models import PIXELS, Inputs
from interplay.adapters.image.picture import Given, Picture, UnsuitableError
from interplay.backends.torch import is_tensor
from interplay.core.subsets import Integers

# Two ways to the same inputs may differ by this share of their size, which is a few roundings in float32.
INPUT_TOLERANCE = 2e-5
_PROBE_SIDE = 64
_TRIES_AFTER_A_DRAW = 128
_TRIES_OF_A_FUNCTION = 8


class Geometry:
    """How a picture becomes the pixels in which regions are masked. This one leaves it as it is."""

    def adopt(self, picture: Picture) -> Picture:
        """The picture in a type that the processor reads rightly."""
        return picture

    def view(self, picture: Picture) -> np.ndarray:
        """The pixels in which regions are masked."""
        return picture.pixels()

    def view_labels(self, labels: Integers) -> Integers:
        """The regions' labels of those pixels, from those of the picture."""
        return labels


class Preprocessing(Geometry):
    """The user's function of one picture, which gets it in the kind that it came in. It is never cut."""

    def __init__(self, processor: Preprocessor, picture: Picture) -> None:
        self.processor = processor
        self.picture = self.adopt(picture)

    def inputs(self, views: np.ndarray) -> dict[str, np.ndarray]:
        """What the processor makes of a batch of views."""
        rows = [self._from_view(view) for view in views]
        return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}

    def require_repeatable(self) -> None:
        """Refuse a processor that augments at random. One that is seen to draw numbers is tried many times."""
        pixels = self.picture.pixels()
        pixels[: len(pixels) // 2, : pixels.shape[1] // 3] = pixels.min()  # A flip must show on a symmetric picture.
        probe = self.picture.with_pixels(pixels)
        state = _random_state()
        first = self._whole(probe)
        is_function = type(self) is Preprocessing  # It may have a generator of its own.
        n_tries = _TRIES_AFTER_A_DRAW if _random_state() != state else _TRIES_OF_A_FUNCTION * is_function
        if not all(are_same(self._whole(probe), first) for _ in range(n_tries)):
            raise UnsuitableError(
                "The processor's results for the same picture differ between calls, and that would show as "
                "interactions. Pass the transform for evaluation, without random steps such as RandomHorizontalFlip."
            )

    def _from_view(self, view: np.ndarray) -> Inputs:
        return self._whole(self.picture.with_pixels(view))

    def _whole(self, picture: Picture) -> Inputs:
        """The processor's own call, as a batch of one."""
        return as_inputs(self.processor(as_kind(picture)))


class CutPreprocessing(Preprocessing, ABC):
    """A library's processor, which may run in two parts."""

    def __init__(self, processor: Preprocessor, picture: Picture) -> None:
        super().__init__(processor, picture)
        self._is_cut = self._can_cut()

    def view(self, picture: Picture) -> np.ndarray:
        return self._crop(picture) if self._is_cut else picture.pixels()

    def view_labels(self, labels: Integers) -> Integers:
        """The labels of the view. They are resized as the three bytes of a colour, and black is padding."""
        if not self._is_cut:
            return labels
        values, codes = np.unique(labels, return_inverse=True)
        colours = (1 + codes.reshape(*labels.shape, 1) >> np.array([0, 8, 16]) & 255).astype(np.uint8)
        moved = (255 * self._crop(Picture(colours, 255), interpolate=False)).round() @ [1, 256, 65536]
        if moved.max() > len(values):
            raise ValueError("The processor blends the labels as it resizes them. Pass a count or a grid as segments.")
        return np.append(-1, values)[moved.astype(np.intp)]

    def _from_view(self, view: np.ndarray) -> Inputs:
        return self._finish(view) if self._is_cut else super()._from_view(view)

    def _can_cut(self) -> bool:
        expected = self._whole(self.picture)
        # A step that cannot be switched off must not hide in the view, where it would change the colours.
        colour = np.linspace(0.2, 0.8, self.picture.n_bands, dtype=np.float32)
        flat = self.picture.with_pixels(np.tile(colour, (_PROBE_SIDE, _PROBE_SIDE, 1)))
        with suppress(TypeError, ValueError, RuntimeError, KeyError):  # The processor does not work in parts.
            seen = self._crop(flat)
            keeps_colours = np.allclose(seen[len(seen) // 2, seen.shape[1] // 2], colour, atol=1 / 255)
            return keeps_colours and are_same(self._finish(self._crop(self.picture)), expected)
        return False

    @abstractmethod
    def _crop(self, picture: Picture, interpolate: bool = True) -> np.ndarray:
        """The first part, as pixels."""

    @abstractmethod
    def _finish(self, view: np.ndarray) -> Inputs:
        """The second part, as a batch of one."""


def _random_state() -> object:
    """That of the global generators of Python, NumPy and PyTorch."""
    torch = sys.modules.get("torch")
    numpy_state = np.random.get_state()  # noqa: NPY002
    return random.getstate(), pickle.dumps(numpy_state), torch and torch.get_rng_state().numpy().tobytes()


def are_same(found: Inputs, expected: Inputs) -> bool:
    return found.keys() == expected.keys() and all(
        found[name].shape == values.shape
        and np.abs(np.subtract(found[name], values, dtype=float)).max() <= INPUT_TOLERANCE * np.abs(values).max()
        for name, values in expected.items()
    )


def with_attributes(thing: Preprocessor, **attributes: object) -> Preprocessor:
    """A copy with other values for those of these attributes that it has."""
    changed = copy.copy(thing)
    for name, value in attributes.items():
        if hasattr(thing, name):
            setattr(changed, name, value)
    return changed


def as_kind(picture: Picture) -> ModelInput:
    if picture.given is not None:
        return _as_given(picture, picture.given)
    values = picture.stored()
    if picture.kind == "tensor":
        import torch

        return torch.from_numpy(values).permute(2, 0, 1)
    if picture.n_bands == 1:
        values = values[..., 0]
    if picture.kind == "image" and picture.white == 255 and picture.n_bands <= 4:
        from PIL import Image

        return Image.fromarray(values)
    return values


def _as_given(picture: Picture, given: Given) -> ModelInput:
    values = picture.stored()
    if given.dtype == "bool":
        values = values > picture.white / 2
    elif "int" in given.dtype and picture.white == 1:
        values = values.round()
    if given.channels != "last":
        values = values[..., 0] if given.channels is None else values.transpose(2, 0, 1)
    if picture.kind == "tensor":
        import torch

        return torch.from_numpy(values).to(getattr(torch, given.dtype))
    values = values.astype(given.dtype, copy=False)
    if picture.kind == "array":
        return values
    from PIL import Image

    image = Image.fromarray(values)
    if given.exif is not None:
        image.info["exif"] = given.exif
    return image


def as_inputs(processed: ModelInput) -> Inputs:
    values = np.asarray(processed.detach().cpu() if is_tensor(processed) else processed)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"The processor must return one array or tensor, not {type(processed).__name__}.")
    return {PIXELS: values[None]}
