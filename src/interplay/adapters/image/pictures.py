"""Pictures in any form as one: an array of shape (height, width, 3). And the regions that are their players."""

import io
import os
import warnings
from numbers import Integral
from typing import Any

import numpy as np

from interplay._utils.validation import (
    check_int,
    import_extra,
)
from interplay.backends.torch import is_torch
from interplay.core.game import MAX_PLAYERS
from interplay.core.subsets import Integers

MOST_PIXELS = 50_000_000
_SHOWN, _SEGMENTED = 448, 320  # pixels along the longer side
_PLACES = [["top left", "top", "top right"], ["left", "centre", "right"], ["bottom left", "bottom", "bottom right"]]


def _check_size(height: int, width: int) -> None:
    if not 0 < height * width <= MOST_PIXELS:
        raise ValueError(f"The picture has {width:,} × {height:,} pixels, and the limit is {MOST_PIXELS:,}. Resize it.")


def _decoded(picture: Any) -> np.ndarray:
    from PIL import ExifTags, Image, ImageOps

    _check_size(picture.height, picture.width)
    if picture.getexif().get(ExifTags.Base.Orientation, 1) != 1:  # it would copy the picture for nothing
        picture = ImageOps.exif_transpose(picture)
    plain = picture.mode in ("I;16", "I;16B", "F") or (picture.mode == "RGB" and not picture.has_transparency_data)
    return np.asarray(
        picture if plain else Image.Image.convert(picture, "RGBA" if picture.has_transparency_data else "RGB")
    )


def as_pixels(picture: Any) -> np.ndarray:
    """Shape (height, width, 3): 8-bit colour as it is, which is a quarter of the size, and the rest `as_floats`."""
    from PIL import Image

    if isinstance(picture, str | os.PathLike):
        try:
            with (
                warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
                Image.open(picture) as opened,
            ):
                picture = _decoded(opened)
        except Image.DecompressionBombError:
            raise ValueError(f"{picture} has more pixels than the limit of {MOST_PIXELS:,}. Resize it.") from None
        except OSError as error:
            raise ValueError(f"Cannot read {picture} as a picture: {error}") from None
    elif isinstance(picture, Image.Image):
        picture = _decoded(picture)
    elif is_torch(picture, "Tensor"):
        picture = (picture.float() if picture.is_floating_point() else picture).detach().cpu().numpy()
    pixels = np.asarray(picture)
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels[0] if pixels.ndim == 4 and len(pixels) == 1 else pixels
    if pixels.ndim == 3 and pixels.shape[-1] > 4 >= len(pixels):
        pixels = pixels.transpose(1, 2, 0)
    if pixels.ndim != 3 or not 1 <= pixels.shape[-1] <= 4 or pixels.dtype.kind not in "biuf":
        raise ValueError(
            f"A picture must be a file, a PIL image, or numbers with 1 to 4 channels, not shape {pixels.shape}."
        )
    _check_size(*pixels.shape[:2])
    return pixels if pixels.dtype == np.uint8 and pixels.shape[-1] == 3 else as_floats(pixels)


def as_floats(pixels: np.ndarray) -> np.ndarray:
    """Integers are scaled to 0 … 1, and floats kept. What is transparent becomes white."""
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ValueError("The picture holds NaN or infinite values.")
    sixteen, eight = (
        pixels.dtype.str[1:] == "u2",
        pixels.dtype.kind in "iu" or (pixels.min() >= 0 and pixels.max() > 16),
    )
    pixels = np.divide(pixels, 65535 if sixteen else 255 if eight else 1, dtype=np.float32)
    if pixels.shape[-1] in (2, 4):
        pixels = pixels[..., :-1] * pixels[..., -1:] + (1 - pixels[..., -1:])
    return np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))


def resized(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Labels take the nearest one, and pixels are interpolated."""
    if array.shape[:2] == shape[:2]:
        return array
    if array.dtype.kind != "f":
        return array[
            np.ix_(
                *(
                    ((np.arange(new) + 0.5) * old / new).astype(int)
                    for new, old in zip(shape[:2], array.shape, strict=False)
                )
            )
        ]
    from PIL import Image

    planes = [
        Image.fromarray(plane).resize((shape[1], shape[0]), Image.Resampling.BILINEAR)
        for plane in array.astype(np.float32, copy=False).transpose(2, 0, 1)
    ]
    return np.stack([np.asarray(plane) for plane in planes], -1)


def at_most(array: np.ndarray, side: int) -> np.ndarray:
    return resized(
        array, tuple(max(round(length * min(side / max(array.shape[:2]), 1)), 1) for length in array.shape[:2])
    )


def as_bytes(pixels: np.ndarray) -> np.ndarray:
    """Pixels that were normalised are stretched back into view."""
    if pixels.dtype == np.uint8:
        return pixels
    low, high = min(pixels.min(), 0), max(pixels.max(), 1)
    return (255 * (pixels - low) / (high - low)).round().astype(np.uint8)


def segment(pixels: np.ndarray, segments: Any) -> Integers:
    """Each pixel's player, or −1 for context. `segments` is a count of superpixels, a grid's shape, or labels."""
    height, width = pixels.shape[:2]
    if isinstance(segments, Integral):
        slic = import_extra("skimage.segmentation", "image").slic
        count, small = check_int("segments", segments, 1, MAX_PLAYERS), as_bytes(at_most(pixels, _SEGMENTED))
        return resized(
            _numbered(slic(small, count, compactness=20, sigma=min(height, width, 200) / 200)), (height, width)
        )
    if np.shape(segments) == (2,):
        rows, columns = (
            check_int("A side of the grid", count, 1, most)
            for count, most in zip(segments, (height, width), strict=True)
        )
        return (np.arange(height) * rows // height)[:, None] * columns + np.arange(width) * columns // width
    return _numbered(np.asarray(segments))


def _numbered(labels: Integers) -> Integers:
    return np.where(labels < 0, -1, np.searchsorted(np.unique(labels[labels >= 0]), labels))


def check_labels(segments: Any, shape: tuple[int, ...]) -> np.ndarray | None:
    """The user's own labels, if `segments` is that."""
    if isinstance(segments, Integral) or np.shape(segments) == (2,):
        return None
    labels = np.asarray(segments)
    if labels.shape != shape[:2] or labels.dtype.kind not in "biu":
        raise ValueError(f"segments must be a count, a grid's (rows, columns), or integer labels of shape {shape[:2]}.")
    return labels.astype(np.int64)


def whereabouts(labels: Integers) -> tuple[str, ...]:
    """Where each region's centre lies."""
    (height, width), count = labels.shape, labels.max() + 2
    sums, across = np.zeros((3, count)), (np.arange(width) + 0.5) / width
    for row, line in enumerate(labels):
        sizes = np.bincount(line + 1, minlength=count)
        sums += sizes, sizes * (row + 0.5) / height, np.bincount(line + 1, across, count)
    centres = sums[1:, 1:] / sums[0, 1:]
    return tuple(_PLACES[int(3 * row)][int(3 * column)] for row, column in zip(*centres, strict=True))


def as_png(array: np.ndarray) -> bytes:
    """A small copy for the result: of pixels, or of labels."""
    from PIL import Image

    small, file = at_most(array, _SHOWN), io.BytesIO()
    Image.fromarray(as_bytes(small) if small.ndim == 3 else (small + 1).astype(np.uint16)).save(
        file, "PNG", compress_level=3
    )
    return file.getvalue()
