"""The image processors of Transformers."""

import inspect
from dataclasses import replace

import numpy as np

from interplay._utils.types import Preprocessor
from interplay.adapters.image.models import PIXELS, Inputs
from interplay.adapters.image.picture import Picture, UnsuitableError
from interplay.adapters.image.preprocessing import CutPreprocessing, with_attributes

# A Hugging Face processor has a switch do_… for each step. These move pixels; the others change their values.
_GEOMETRY_SWITCHES = ("do_resize", "do_center_crop", "do_thumbnail", "do_align_long_axis")
_NEAREST = 0  # Pillow's code for resizing without interpolation.


def is_image_processor(processor: Preprocessor) -> bool:
    """Whether it is called in the way of Transformers."""
    return "images" in inspect.signature(processor).parameters


def as_levels_or_shares(picture: Picture) -> Picture:
    """A picture for a processor of 8-bit pictures. Transformers reads floats by the same rule when it resizes.

    Fractions can only be shares of white, and numbers above 1 only levels, so nothing is left to a guess.
    """
    if picture.white != 1:
        return picture
    low, high = picture.values.min(), picture.values.max()
    levels = picture.values.astype(np.float32) * (255 if high <= 1 else 1)
    if low >= 0 and high <= 255 and np.allclose(levels, levels.round(), rtol=0, atol=1e-3):
        return replace(picture, values=levels.round().astype(np.uint8), white=255)
    if low >= 0 and high <= 1:
        return picture
    raise UnsuitableError(
        f"The picture's floats run from {low:.3g} to {high:.3g}, but the processor rescales and normalises 8-bit "
        "pictures. Pass the picture from before any preprocessing, as uint8 or as floats from 0 to 1, or pass ready "
        "pixel_values with the loaded model and no processor=."
    )


class TransformersProcessor(CutPreprocessing):
    """An image processor of Transformers. Its parts are copies of it with some steps switched off."""

    def __init__(self, processor: Preprocessor, picture: Picture) -> None:
        switches = [name for name in dir(processor) if name.startswith("do_") and getattr(processor, name) is True]
        # EfficientNet's include_top normalises a second time.
        on_values = {*switches, "include_top"} - {*_GEOMETRY_SWITCHES, "do_convert_rgb"}
        self._cropper = with_attributes(processor, **dict.fromkeys(on_values, False))
        self._finisher = with_attributes(processor, **dict.fromkeys(_GEOMETRY_SWITCHES, False))
        # Any other processor gets the values as they are stored.
        self._takes_bytes = "do_rescale" in switches and 256 * getattr(processor, "rescale_factor", 1) >= 1
        # Pillow resizes in 8 bits only.
        self._resizes_floats = getattr(processor, "backend", None) == "torchvision" or "do_resize" not in switches
        super().__init__(processor, picture)

    def adopt(self, picture: Picture) -> Picture:
        return as_levels_or_shares(picture) if self._takes_bytes else picture

    def _white(self, picture: Picture) -> int:
        return 255 if self._takes_bytes else picture.white

    def _values(self, picture: Picture) -> np.ndarray:
        if picture.white == self._white(picture):
            return picture.stored()
        levels = Picture(255 * picture.pixels(), 255)
        return levels.values if self._resizes_floats else levels.stored()

    def _whole(self, picture: Picture) -> Inputs:
        return _process(self.processor, self._values(picture))

    def _crop(self, picture: Picture, interpolate: bool = True) -> np.ndarray:
        cropper = self._cropper if interpolate else with_attributes(self._cropper, resample=_NEAREST)
        values = _process(cropper, self._values(picture))[PIXELS][0].transpose(1, 2, 0)
        return Picture(values, self._white(picture)).pixels()

    def _finish(self, view: np.ndarray) -> Inputs:
        return _process(self._finisher, view * np.float32(self._white(self.picture)))


def _process(processor: Preprocessor, values: np.ndarray) -> Inputs:
    processed = processor(images=values, return_tensors="np", input_data_format="channels_last")
    return {name: np.asarray(processed[name]) for name in sorted(processed, key=lambda name: name != PIXELS)}
