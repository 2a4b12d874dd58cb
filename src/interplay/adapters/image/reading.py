"""Reading the user's picture. What its numbers mean follows from its type, and never from their values."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np

from interplay._utils.types import ModelInput
from interplay._utils.validation import check_choice
from interplay.adapters.image.files import from_pil, is_file, orientation_exif, read_file
from interplay.adapters.image.models import PIXELS
from interplay.adapters.image.picture import Given, Picture, from_stored
from interplay.backends.torch import is_tensor

Channels: TypeAlias = Literal["first", "last"]

# An axis that is no longer than this is too short for a side of a picture, unless the other candidate is too.
_FEW_CHANNELS = 4


def read_picture(source: ModelInput, channels: Channels | None = None, as_given: bool = False) -> Picture:
    """The picture in a file, a PIL image, a tensor or an array.

    Args:
        channels: Places the channels of a tensor or an array.
        as_given: Whether it is for the user's own processor. It is then not turned, and any integers will do.
    """
    from PIL import Image

    if is_file(source):
        return read_file(source)
    if isinstance(source, Image.Image):
        picture = from_pil(source, upright=not as_given)
        return replace(picture, given=_as_image(source, picture)) if as_given else picture
    source = one_picture(source)
    values = _as_array(source)
    if values.ndim not in (2, 3) or values.dtype.kind not in "biuf" or not values.size:
        raise ValueError(
            "A picture must be a file, a PIL image, or numbers with a height, a width and perhaps channels, not "
            f"{values.dtype} of shape {values.shape}."
        )
    place = None if values.ndim == 2 else channels or _find_channels(values.shape, is_tensor(source))
    given = Given(str(source.dtype).removeprefix("torch."), place) if as_given else None
    values = values.transpose(1, 2, 0) if place == "first" else np.atleast_3d(values)
    picture = from_stored(_narrowed(values, keeps_wide=as_given))
    return replace(picture, kind="tensor" if is_tensor(source) else "array", given=given)


def one_picture(source: ModelInput) -> ModelInput:
    """An array or a tensor, out of a batch of one or what a processor of Transformers returns."""
    if isinstance(source, Mapping) and set(source) == {PIXELS}:
        source = source[PIXELS]
    values = source if is_tensor(source) else np.asarray(source)
    return values[0] if values.ndim == 4 and len(values) == 1 else values


def _as_image(image: ModelInput, picture: Picture) -> Given:
    dtype = "bool" if image.mode == "1" else picture.values.dtype.name
    return Given(dtype, None if picture.n_bands == 1 else "last", orientation_exif(image))


def check_channels(channels: Channels | None, source: ModelInput) -> None:
    if channels is None:
        return
    check_choice("place of the channels", channels, ("first", "last"))
    if is_file(source) or hasattr(source, "getbands") or one_picture(source).ndim < 3:
        raise ValueError("channels= applies only to an array or a tensor that has an axis of channels. Leave it out.")


def _as_array(source: ModelInput) -> np.ndarray:
    if not is_tensor(source):
        return np.asarray(source)
    if source.is_floating_point():
        source = source.float()  # NumPy has no bfloat16.
    return source.detach().cpu().numpy()


def _find_channels(shape: tuple[int, ...], is_tensor: bool) -> Channels:
    """A tensor has them first and an array last, unless the shape leaves no doubt that it is the other way."""
    usual: Channels = "first" if is_tensor else "last"
    other: Channels = "last" if is_tensor else "first"
    n_usual, middle, n_other = shape if is_tensor else shape[::-1]
    if n_usual <= _FEW_CHANNELS or n_usual != middle == n_other:
        return usual
    if n_other <= _FEW_CHANNELS:
        return other
    if n_usual < min(middle, n_other):
        return usual
    raise ValueError(
        f"The picture has shape {shape}, so its channels could be first or last. "
        "Pass channels='first' or channels='last'."
    )


def _narrowed(values: np.ndarray, keeps_wide: bool) -> np.ndarray:
    """Python's integers, and other wide or signed ones, stand for 8-bit levels."""
    if values.dtype.kind not in "iu" or (values.dtype.kind == "u" and values.dtype.itemsize <= 2):
        return values
    if values.min() < 0 or values.max() > 255:
        if keeps_wide:
            return values
        raise ValueError(
            f"The picture is {values.dtype} from {values.min()} to {values.max()}, and that type does not say what "
            "white is. Pass it as floats to keep its values, or as uint16 to divide them by 65,535."
        )
    return values.astype(np.uint8)
