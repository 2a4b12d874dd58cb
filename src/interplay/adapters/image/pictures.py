"""Reading and resizing pictures, and cutting them into the regions that are their players.

Two kinds of array occur. Pixels have shape (height, width, 3), as 8-bit integers or as floats. Labels have shape
(height, width), and hold each pixel's player, or −1 for context.
"""

import io
import os
import warnings
from numbers import Integral
from typing import TYPE_CHECKING, cast

import numpy as np
from numpy.typing import ArrayLike

from interplay._utils.types import FilePath, ModelInput
from interplay._utils.validation import check_int, import_extra
from interplay.backends.torch import is_tensor
from interplay.core.game import MAX_PLAYERS
from interplay.core.subsets import Integers

if TYPE_CHECKING:
    from PIL.Image import Image as PILImage

# A larger picture is refused before it is decoded. This one takes 600 MB as floats.
_MAX_PIXELS = 50_000_000
# Grey, grey with alpha, colour, or colour with alpha. An axis that is longer than this is not that of the channels.
_MAX_CHANNELS = 4
# Floats that are never negative and exceed this are taken to run to 255. Standardised pixels stay well below it.
_MAX_UNSCALED_FLOAT = 16

# Superpixels are found on a copy with at most this many pixels along its longer side, which is faster.
_SLIC_SIDE = 320
# How far SLIC prefers compact regions to ones that follow the colours.
_SLIC_COMPACTNESS = 20
# SLIC first blurs by one pixel. A picture with a side shorter than this is blurred less, in proportion.
_SLIC_FULL_BLUR_SIDE = 200

# The copy that a result keeps has at most this many pixels along its longer side.
_THUMBNAIL_SIDE = 448
# From 0 to 9. Every explanation encodes a thumbnail, so speed counts for more than size.
_PNG_COMPRESSION = 3

_POSITION_NAMES = [
    ["top left", "top", "top right"],
    ["left", "centre", "right"],
    ["bottom left", "bottom", "bottom right"],
]


def as_pixels(picture: ModelInput) -> np.ndarray:
    """The pixels of a file, a PIL image, a tensor or an array.

    8-bit colour stays as it is, which takes a quarter of the memory. Anything else goes through `as_floats`.
    """
    pixels = _channels_last(_as_array(picture))
    if pixels.ndim != 3 or not 1 <= pixels.shape[-1] <= _MAX_CHANNELS or pixels.dtype.kind not in "biuf":
        raise ValueError(
            f"A picture must be a file, a PIL image, or numbers with 1 to 4 channels, not shape {pixels.shape}."
        )
    _check_size(*pixels.shape[:2])
    if pixels.dtype == np.uint8 and pixels.shape[-1] == 3:
        return pixels
    return as_floats(pixels)


def _as_array(picture: ModelInput) -> np.ndarray:
    from PIL import Image

    if isinstance(picture, str | os.PathLike):
        return _read_file(picture)
    if isinstance(picture, Image.Image):
        return _decode(picture)
    if is_tensor(picture):
        if picture.is_floating_point():
            picture = picture.float()  # NumPy has no bfloat16.
        return picture.detach().cpu().numpy()
    return np.asarray(picture)


def _read_file(path: FilePath) -> np.ndarray:
    from PIL import Image

    try:
        # Pillow's warning about a large file is not needed, because `_decode` refuses it.
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path) as image,
        ):
            return _decode(image)
    except Image.DecompressionBombError:
        raise ValueError(f"{path} has more pixels than the limit of {_MAX_PIXELS:,}. Resize it.") from None
    except OSError as error:
        raise ValueError(f"Cannot read {path} as a picture: {error}") from None


def _decode(image: "PILImage") -> np.ndarray:
    """The pixels of a PIL image, turned upright."""
    from PIL import ExifTags, Image, ImageOps

    _check_size(image.height, image.width)
    is_upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
    if not is_upright:  # `exif_transpose` would copy an upright image too.
        image = ImageOps.exif_transpose(image)
    if image.mode in ("I;16", "I;16B", "F"):  # Converting these to RGB would clip them to 8 bits.
        return np.asarray(image)
    if image.has_transparency_data:
        return np.asarray(Image.Image.convert(image, "RGBA"))
    if image.mode != "RGB":
        image = Image.Image.convert(image, "RGB")
    return np.asarray(image)


def _channels_last(array: np.ndarray) -> np.ndarray:
    """Bring a grey picture, a batch of one, or PyTorch's (channels, height, width) to (height, width, channels)."""
    if array.ndim == 2:
        array = array[..., None]
    elif array.ndim == 4 and len(array) == 1:
        array = array[0]
    if array.ndim == 3 and array.shape[0] <= _MAX_CHANNELS < array.shape[-1]:
        array = array.transpose(1, 2, 0)
    return array


def _check_size(height: int, width: int) -> None:
    if not 0 < height * width <= _MAX_PIXELS:
        raise ValueError(f"The picture has {width:,} × {height:,} pixels, and the limit is {_MAX_PIXELS:,}. Resize it.")


def as_floats(pixels: np.ndarray) -> np.ndarray:
    """Pixels with 1 to 4 channels as float32 colour, scaled so that white is 1. What is transparent becomes white."""
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ValueError("The picture holds NaN or infinite values.")
    pixels = np.divide(pixels, _white_level(pixels), dtype=np.float32)
    if pixels.shape[-1] in (2, 4):
        pixels = _on_white(pixels)
    return np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))


def _on_white(pixels: np.ndarray) -> np.ndarray:
    """Blend pixels whose last channel is alpha onto a white background."""
    alpha = pixels[..., -1:]
    return pixels[..., :-1] * alpha + (1 - alpha)


def _white_level(pixels: np.ndarray) -> int:
    """The value of white, as far as the type and the range of the pixels tell. Most floats are kept as they are."""
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize == 2:
        return 65535
    if pixels.dtype.kind in "iu":
        return 255
    if pixels.min() >= 0 and pixels.max() > _MAX_UNSCALED_FLOAT:
        return 255
    return 1


def as_bytes(pixels: np.ndarray) -> np.ndarray:
    """Pixels as 8-bit integers. Floats beyond 0 … 1, such as standardised ones, are rescaled and not clipped."""
    if pixels.dtype == np.uint8:
        return pixels
    low = min(pixels.min(), 0)
    high = max(pixels.max(), 1)
    return (255 * (pixels - low) / (high - low)).round().astype(np.uint8)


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


def check_labels(segments: ArrayLike, shape: tuple[int, ...]) -> np.ndarray | None:
    """The user's own labels for pixels of this shape, or None if `segments` is a count or a grid."""
    if isinstance(segments, Integral) or _is_grid(segments):
        return None
    labels = np.asarray(segments)
    if labels.shape != shape[:2] or labels.dtype.kind not in "biu":
        raise ValueError(f"segments must be a count, a grid's (rows, columns), or integer labels of shape {shape[:2]}.")
    return labels.astype(np.int64)


def segment(pixels: np.ndarray, segments: ArrayLike) -> Integers:
    """The labels of the players. `segments` is a count of superpixels, a grid's (rows, columns), or labels."""
    if isinstance(segments, Integral):
        return _superpixels(pixels, segments)
    if _is_grid(segments):
        return _grid(pixels, *cast(tuple[int, int], segments))
    return _renumbered(np.asarray(segments))


def _is_grid(segments: ArrayLike) -> bool:
    return np.shape(segments) == (2,)


def _superpixels(pixels: np.ndarray, count: Integral) -> Integers:
    slic = import_extra("skimage.segmentation", "image").slic
    n_segments = check_int("segments", count, minimum=1, maximum=MAX_PLAYERS)
    height, width = pixels.shape[:2]
    small = as_bytes(shrink_to(pixels, _SLIC_SIDE))
    blur = min(height, width, _SLIC_FULL_BLUR_SIDE) / _SLIC_FULL_BLUR_SIDE
    labels = slic(small, n_segments, compactness=_SLIC_COMPACTNESS, sigma=blur)
    return resized(_renumbered(labels), (height, width))


def _grid(pixels: np.ndarray, n_rows: int, n_columns: int) -> Integers:
    height, width = pixels.shape[:2]
    n_rows = check_int("A side of the grid", n_rows, minimum=1, maximum=height)
    n_columns = check_int("A side of the grid", n_columns, minimum=1, maximum=width)
    rows = np.arange(height) * n_rows // height
    columns = np.arange(width) * n_columns // width
    return rows[:, None] * n_columns + columns


def _renumbered(labels: Integers) -> Integers:
    """Number the regions from 0 without gaps. Every negative label becomes −1."""
    distinct = np.unique(labels[labels >= 0])
    return np.where(labels < 0, -1, np.searchsorted(distinct, labels))


def region_positions(labels: Integers) -> tuple[str, ...]:
    """For each region, where its centre lies in words, such as "top left"."""
    height, width = labels.shape
    n_bins = labels.max() + 2  # Bin 0 takes the context.
    sizes = np.zeros(n_bins)
    y_sums = np.zeros(n_bins)
    x_sums = np.zeros(n_bins)
    x = (np.arange(width) + 0.5) / width
    # Going row by row avoids arrays of coordinates as large as the picture.
    for row, row_labels in enumerate(labels):
        bins = row_labels + 1
        counts = np.bincount(bins, minlength=n_bins)
        sizes += counts
        y_sums += counts * (row + 0.5) / height
        x_sums += np.bincount(bins, weights=x, minlength=n_bins)
    centres = zip(y_sums[1:] / sizes[1:], x_sums[1:] / sizes[1:], strict=True)
    return tuple(_POSITION_NAMES[int(3 * centre_y)][int(3 * centre_x)] for centre_y, centre_x in centres)


def as_png(array: np.ndarray) -> bytes:
    """A thumbnail of pixels or labels for the result. Labels are stored plus 1, as 16-bit grey."""
    from PIL import Image

    small = shrink_to(array, _THUMBNAIL_SIDE)
    is_labels = small.ndim == 2
    stored = (small + 1).astype(np.uint16) if is_labels else as_bytes(small)
    file = io.BytesIO()
    Image.fromarray(stored).save(file, "PNG", compress_level=_PNG_COMPRESSION)
    return file.getvalue()
