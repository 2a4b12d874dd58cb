"""Resizing and showing pixels: float32 arrays (height, width, bands) of any range and any number of bands."""

import io

import numpy as np

from interplay.core.subsets import Integers

# The copy that a result keeps has at most this many pixels along its longer side.
_THUMBNAIL_SIDE = 448
# From 0 to 9. Every explanation encodes a thumbnail, so speed counts for more than size.
_PNG_COMPRESSION = 3

# Interpolation takes pixels up to this far beyond black and white.
_OVERSHOOT = 0.25
# For showing only: a picture is too dark to see if it stays below this share of white.
_DARK = 1 / 16


def resized(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resize to the height and width that `shape` starts with.

    Floats are interpolated. Integers, such as labels, take the nearest value.
    """
    height, width = shape[:2]
    if array.shape[:2] == (height, width):
        return array
    if array.dtype.kind != "f":
        rows = _nearest_indices(array.shape[0], height)
        columns = _nearest_indices(array.shape[1], width)
        return array[np.ix_(rows, columns)]
    from PIL import Image

    # Pillow holds floats only in images of one channel.
    channels = [
        Image.fromarray(channel).resize((width, height), Image.Resampling.BILINEAR)
        for channel in array.astype(np.float32, copy=False).transpose(2, 0, 1)
    ]
    return np.stack([np.asarray(channel) for channel in channels], axis=-1)


def _nearest_indices(old_length: int, new_length: int) -> Integers:
    """For each new pixel along an axis, the old one that its centre falls in."""
    centres = np.arange(new_length) + 0.5
    return (centres * old_length / new_length).astype(int)


def shrink_to(array: np.ndarray, side: int) -> np.ndarray:
    """Shrink pixels or labels, in proportion, until neither side is longer than `side`."""
    scale = min(side / max(array.shape[:2]), 1)
    shape = tuple(max(round(length * scale), 1) for length in array.shape[:2])
    return resized(array, shape)


def runs_to(pixels: np.ndarray, white: float) -> bool:
    """Whether the pixels lie between 0 and `white`, give or take what interpolation adds."""
    return bool(pixels.min() >= -_OVERSHOOT * white and pixels.max() <= (1 + _OVERSHOOT) * white)


def is_plain_colour(pixels: np.ndarray) -> bool:
    """Whether these are three bands from 0 to 1."""
    return bool(pixels.shape[-1] == 3 and pixels.min() >= 0 and pixels.max() <= 1)


def stretched(pixels: np.ndarray, axis: tuple[int, ...] | None = None) -> np.ndarray:
    """The pixels from 0 at their lowest to 1 at their highest, along these axes."""
    spread = np.ptp(pixels, axis)
    return (pixels - pixels.min(axis)) / np.where(spread > 0, spread, 1)


def as_colours(pixels: np.ndarray) -> np.ndarray:
    """8-bit colour to look at. The model never gets it, so here the values may tell what white is.

    Of four bands it shows the first three. Two, or more than four, have no colours, and are shown as their mean.
    """
    if pixels.shape[-1] in (1, 3, 4):
        shown = _from_black_to_white(pixels[..., :3])
    else:
        shown = stretched(stretched(pixels, axis=(0, 1)).mean(-1, keepdims=True))
    levels = (255 * shown.clip(0, 1)).round().astype(np.uint8)
    return np.ascontiguousarray(np.broadcast_to(levels, (*pixels.shape[:2], 3)))


def _from_black_to_white(pixels: np.ndarray) -> np.ndarray:
    if runs_to(pixels, 1) and pixels.max() > _DARK:
        return pixels
    if pixels.min() >= 0 and _DARK * 255 < pixels.max() <= 255:
        return pixels / 255
    return stretched(pixels)


def picture_png(pixels: np.ndarray) -> bytes:
    """A thumbnail for the result."""
    return _png(as_colours(shrink_to(pixels, _THUMBNAIL_SIDE)))


def labels_png(labels: Integers) -> bytes:
    """A thumbnail of labels, plus 1, as 16-bit grey."""
    return _png((shrink_to(labels, _THUMBNAIL_SIDE) + 1).astype(np.uint16))


def _png(levels: np.ndarray) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(levels).save(file, "PNG", compress_level=_PNG_COMPRESSION)
    return file.getvalue()
