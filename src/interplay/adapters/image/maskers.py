"""What stands in for the removed regions of a picture.

Each masker's `fill` gets the picture and masks over its regions. It returns a picture for each row, or one for all.
"""

import hashlib
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias, TypeGuard

import numpy as np

from interplay._utils.extras import import_extra
from interplay._utils.types import ModelInput
from interplay._utils.validation import check_choice
from interplay.adapters.image.pixels import resized, shrink_to
from interplay.adapters.image.reading import read_picture
from interplay.adapters.image.regions import over_pixels
from interplay.backends.torch import is_tensor
from interplay.core.adapter import check_stand_ins
from interplay.core.masker import ConvertingMasker, Masker, SamplingMasker, SupportsSample
from interplay.core.subsets import Floats, Integers, Masks, runs_of_equal_masks

ImputerOption: TypeAlias = str | Masker | SupportsSample | Sequence[ModelInput]

_DEFAULT_DRAWS = 16
# Blurring and inpainting are smooth, so little is lost by computing them with this many pixels along the longer side.
_BLURRED_SIDE = 256
_INPAINTED_SIDE = 48
_BLUR_WIDTHS_PER_SIDE = 20
# Example pictures stay decoded up to this many numbers.
_MAX_DECODED_VALUES = 1 << 26


class _MeanColour(Masker):
    name = "the picture's mean colour"

    def __init__(self, pixels: np.ndarray, labels: Integers) -> None:
        means = [pixels[..., channel].mean(dtype=float) for channel in range(pixels.shape[-1])]
        self._colour = np.array(means, np.float32).reshape(1, 1, 1, -1)

    def fill(self, original: np.ndarray, removed: Masks, samples: Floats) -> np.ndarray:
        return self._colour

    def identity(self) -> object:
        return "mean"


class _Blur(Masker):
    name = "a blurred copy"

    def __init__(self, pixels: np.ndarray, labels: Integers) -> None:
        from scipy.ndimage import gaussian_filter

        small = shrink_to(pixels, _BLURRED_SIDE)
        blurred = gaussian_filter(small, max(small.shape) / _BLUR_WIDTHS_PER_SIDE, axes=(0, 1))
        self._blurred = resized(blurred, pixels.shape)[None]

    def fill(self, original: np.ndarray, removed: Masks, samples: Floats) -> np.ndarray:
        return self._blurred

    def identity(self) -> object:
        return "blur"


class _Histogram(Masker):
    """A sample names one pixel for each region, which takes that pixel's colour."""

    name = "colours drawn from the picture (marginal)"
    n_samples = _DEFAULT_DRAWS

    def __init__(self, pixels: np.ndarray, labels: Integers) -> None:
        self._labels = labels

    def draw(self, n_samples: int, rng: np.random.Generator) -> Floats:
        return rng.integers(self._labels.size, size=(n_samples, self._labels.max() + 1)).astype(float)

    def fill(self, original: np.ndarray, removed: Masks, samples: Floats) -> np.ndarray:
        colours = original.reshape(-1, original.shape[-1])[samples.astype(np.intp)]
        return colours.take(self._labels, 1)

    def identity(self) -> object:
        return "histogram"


class _Inpainting(Masker):
    name = "inpainting (conditional)"

    def __init__(self, pixels: np.ndarray, labels: Integers) -> None:
        self._labels = labels

    def fill(self, original: np.ndarray, removed: Masks, samples: Floats) -> np.ndarray:
        inpaint = import_extra("skimage.restoration", "image").inpaint_biharmonic
        small = shrink_to(original, _INPAINTED_SIDE)
        filled = np.empty((len(removed), *original.shape), np.float32)
        for rows, mask in runs_of_equal_masks(removed):
            gaps = over_pixels(mask, self._labels, context=False)[..., None].astype(np.float32)
            small_gaps = resized(gaps, small.shape)[..., 0] > 0
            if small_gaps.all() or not small_gaps.any():
                filled[rows] = small.mean((0, 1))
            else:
                filled[rows] = resized(inpaint(small, small_gaps, channel_axis=-1), original.shape)
        return filled

    def identity(self) -> object:
        return "inpainting"


class _Examples(Masker):
    """A sample is the index of one of the user's other pictures."""

    def __init__(self, examples: Sequence[ModelInput], prepare: Callable[[ModelInput], np.ndarray]) -> None:
        if not len(examples):
            raise ValueError("The imputer is an empty list. It needs at least one picture.")
        self.n_samples = min(len(examples), _DEFAULT_DRAWS)
        self.name = f"{self.n_samples} of {len(examples):,} other pictures (marginal)"
        self.independent_name = f"draws from {len(examples):,} other pictures (marginal)"
        self._examples = examples
        self._prepare = prepare
        self._decoded: dict[int, np.ndarray] = {}

    def draw(self, n_samples: int, rng: np.random.Generator) -> Floats:
        return rng.integers(len(self._examples), size=(n_samples, 1)).astype(float)

    def draw_for_game(self, rng: np.random.Generator) -> Floats:
        return rng.choice(len(self._examples), (self.n_samples, 1), replace=False).astype(float)

    def fill(self, original: np.ndarray, removed: Masks, samples: Floats) -> np.ndarray:
        indices = samples[:, 0].astype(int).tolist()
        if sum(picture.size for picture in self._decoded.values()) > _MAX_DECODED_VALUES:
            self._decoded.clear()
        for index in set(indices) - self._decoded.keys():
            self._decoded[index] = self._prepare(self._examples[index])
        return np.stack([self._decoded[index] for index in indices])

    def identity(self) -> object:
        return [picture_content(self._examples[index]) for index in range(len(self._examples))]


def picture_content(picture: ModelInput) -> object:
    """What identifies a picture: a file's bytes and not its name, and an image's pixels."""
    if isinstance(picture, str | os.PathLike):
        with Path(picture).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    if isinstance(picture, np.ndarray) or is_tensor(picture):
        return picture
    return read_picture(picture, as_given=True)


def _sample(
    imputer: SupportsSample,
    labels: Integers,
    original: np.ndarray,
    removed: Masks,
    n_draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    drawn = np.asarray(imputer.sample(original.copy(), over_pixels(removed, labels, context=False), n_draws, rng))
    if drawn.shape not in [(n_draws, *labels.shape, n_bands) for n_bands in (1, original.shape[-1])]:
        raise ValueError(f"The imputer must return shape {(n_draws, *original.shape)}, not {drawn.shape}.")
    return drawn


def _fill(masker: Masker, labels: Integers, original: np.ndarray, removed: Masks, samples: Floats) -> np.ndarray:
    filled = masker.fill(original.copy(), over_pixels(removed, labels, context=False)[..., None], samples)
    return check_stand_ins(filled, (len(removed), *original.shape)).astype(np.float32, copy=False)


_BY_NAME: dict[str, Callable[[np.ndarray, Integers], Masker]] = {
    "mean": _MeanColour,
    "blur": _Blur,
    "histogram": _Histogram,
    "inpainting": _Inpainting,
}


def is_list_of_pictures(imputer: ImputerOption | None) -> TypeGuard[Sequence[ModelInput]]:
    return hasattr(imputer, "__len__") and not isinstance(imputer, str | Masker | SupportsSample)


def make_masker(
    imputer: ImputerOption, pixels: np.ndarray, labels: Integers, prepare: Callable[[ModelInput], np.ndarray]
) -> Masker:
    """The masker for a user's `imputer=`. `prepare` brings another picture to the size of this one."""
    if isinstance(imputer, str):
        check_choice("imputer", imputer, _BY_NAME)
        return _BY_NAME[imputer](pixels, labels)
    if isinstance(imputer, Masker):
        return ConvertingMasker(imputer, partial(_fill, imputer, labels))
    if isinstance(imputer, SupportsSample):
        return SamplingMasker(imputer, _DEFAULT_DRAWS, partial(_sample, imputer, labels))
    if is_list_of_pictures(imputer):
        return _Examples(imputer, prepare)
    raise TypeError(
        "imputer must be a name, a list of pictures, an ip.Masker, or an object with "
        "sample(picture, removed, draws, rng)."
    )
