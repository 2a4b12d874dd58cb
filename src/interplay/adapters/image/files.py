"""Decoding picture files and PIL images, upright and at their full depth.

Pillow cuts colour to 8 bits and knows at most four bands, so files with more go to other libraries.
"""

import io
import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from interplay._utils.extras import import_extra
from interplay._utils.types import FilePath
from interplay.adapters.image.picture import MAX_PIXELS, Picture, check_size, from_stored

if TYPE_CHECKING:
    from PIL.Image import Image as PILImage
    from PIL.ImageFile import ImageFile

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# The place in a PNG file of the byte that holds the bits for each band.
_PNG_DEPTH_OFFSET = 24
# The number of the EXIF and TIFF tag, and its values that swap the sides, and then reverse the rows or the columns.
_ORIENTATION = 274
_TRANSPOSED = (5, 6, 7, 8)
_ROWS_REVERSED = (3, 4, 7, 8)
_COLUMNS_REVERSED = (2, 3, 6, 7)


def is_file(source: object) -> bool:
    """Whether this is a path, an open file, or a file's bytes."""
    return isinstance(source, str | os.PathLike | bytes) or hasattr(source, "read")


def read_file(source: FilePath | bytes | BinaryIO) -> Picture:
    from PIL import Image

    path = source if isinstance(source, str | os.PathLike) else "the file"
    try:
        with _open(source) as file:
            return _decode(file, path)
    except Image.DecompressionBombError:
        raise ValueError(f"{path} has more pixels than the limit of {MAX_PIXELS:,}. Resize it.") from None
    except (OSError, RuntimeError) as error:  # The errors of imagecodecs are RuntimeErrors.
        raise ValueError(f"Cannot read {path} as a picture: {error}") from None


def _open(source: FilePath | bytes | BinaryIO) -> BinaryIO:
    """A file of our own. The user's is read from its start, and stays open."""
    if isinstance(source, str | os.PathLike):
        return Path(source).open("rb")
    if isinstance(source, bytes):
        return io.BytesIO(source)
    return io.BytesIO(_rewound(source).read() if source.seekable() else source.read())


def _rewound(file: BinaryIO) -> BinaryIO:
    file.seek(0)
    return file


def _decode(file: BinaryIO, path: FilePath) -> Picture:
    from PIL import Image

    header = file.read(_PNG_DEPTH_OFFSET + 1)
    if header.startswith(_TIFF_SIGNATURES) and (picture := _read_deep_tiff(_rewound(file), path)) is not None:
        return picture
    # Pillow's warning about a large file is not needed, because `check_size` refuses it.
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning), Image.open(file) as image:
        check_size(image.height, image.width)
        if image.format == "PNG" and header[_PNG_DEPTH_OFFSET] == 16 and image.mode in ("RGB", "RGBA"):
            return _read_deep_png(_rewound(file).read(), image)
        if image.format == "PPM" and image.mode == "RGB" and _ppm_white(image) > 255:
            return _read_deep_ppm(_rewound(file).read(), image)
        return from_pil(image)


def orientation_exif(image: "PILImage") -> bytes | None:
    """The EXIF data that say how to turn an image, unless it is upright."""
    from PIL import Image

    orientation = image.getexif().get(_ORIENTATION, 1)
    exif = Image.Exif()
    exif[_ORIENTATION] = orientation
    return None if orientation == 1 else exif.tobytes()


def from_pil(image: "PILImage", upright: bool = True) -> Picture:
    from PIL import Image, ImageOps

    check_size(image.height, image.width)
    # Pillow scales a PGM of more than 8 bits to 16, but holds it in 32.
    is_deep_pgm = image.format == "PPM" and image.mode == "I"
    if upright and orientation_exif(image):  # `exif_transpose` would copy an upright image too.
        image = ImageOps.exif_transpose(image)
    if image.mode == "F" or image.mode.startswith("I"):  # Converting these would clip them to 8 bits.
        return from_stored(np.asarray(image, np.uint16 if is_deep_pgm else None)[..., None])
    has_alpha = image.has_transparency_data
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    if has_alpha:
        mode += "A"
    if image.mode != mode:
        image = Image.Image.convert(image, mode)
    return from_stored(np.atleast_3d(np.asarray(image)), has_alpha)


def _read_deep_png(content: bytes, image: "ImageFile") -> Picture:
    values = import_extra("imagecodecs", "image").png_decode(content)
    return from_stored(_upright(values, image.getexif().get(_ORIENTATION, 1)), has_alpha=values.shape[-1] in (2, 4))


def _ppm_white(image: "ImageFile") -> int:
    """Pillow passes the header's largest value to its decoder, unless that value is 255."""
    arguments = image.tile[0][3]
    return int(arguments[-1]) if isinstance(arguments, tuple) else 255


def _read_deep_ppm(content: bytes, image: "ImageFile") -> Picture:
    decoder, _, offset, _ = image.tile[0]
    content = content[offset:]
    n_values = 3 * image.height * image.width
    if decoder == "ppm_plain":
        values = np.array(content.split()[:n_values], np.uint16)
    else:
        values = np.frombuffer(content, ">u2", min(n_values, len(content) // 2))
    if len(values) < n_values:
        raise OSError("it is cut short")
    # As Pillow does for grey.
    full_range = (values * (65535 / _ppm_white(image))).round().astype(np.uint16)
    return from_stored(full_range.reshape(image.height, image.width, 3))


def _read_deep_tiff(stream: BinaryIO, path: FilePath) -> Picture | None:
    """A TIFF of measured bands. It is None for what Pillow reads better: 8-bit pictures, palettes, inks and so on."""
    tifffile = import_extra("tifffile", "image")
    with tifffile.TiffFile(stream) as file:
        if not file.series:
            raise OSError("it holds no page")
        series = file.series[0]
        page = series.keyframe
        if series.axes not in ("YX", "YXS", "SYX", "CYX"):
            raise ValueError(
                f"{path} holds a stack of shape {series.shape}, and does not say that one axis is channels. "
                "Read it with tifffile.imread, and pass one picture as an array."
            )
        n_colours = {"MINISBLACK": 1, "RGB": 3}.get(page.photometric.name)
        has_alpha = [int(kind) for kind in page.extrasamples] in ([1], [2])  # Premultiplied, or not.
        n_bands = series.size // (page.imagelength * page.imagewidth)
        if n_colours is None or (page.bitspersample <= 8 and n_bands == n_colours + has_alpha):
            return None
        check_size(page.imagelength, page.imagewidth)
        values = series.asarray()
        if values.dtype.kind not in "biuf":
            raise OSError(f"its pixels are {values.dtype}")
        if has_alpha and page.extrasamples[0] == 1:
            raise OSError("its alpha is premultiplied. Read it with tifffile.imread, and pass the array")
        values = np.atleast_3d(values) if series.axes.startswith("YX") else values.transpose(1, 2, 0)
        return from_stored(_upright(values, page.tags.valueof(_ORIENTATION, 1)), has_alpha)


def _upright(values: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in _TRANSPOSED:
        values = values.swapaxes(0, 1)
    if orientation in _ROWS_REVERSED:
        values = values[::-1]
    if orientation in _COLUMNS_REVERSED:
        values = values[:, ::-1]
    return values
