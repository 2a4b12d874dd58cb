"""A picture with the depth and the bands that it came in."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

# A larger picture is refused before it is decoded. This one takes 600 MB as floats.
MAX_PIXELS = 50_000_000


class UnsuitableError(ValueError):
    """The picture or an option does not suit the model, whatever is done to the bands."""


class Given(NamedTuple):
    """How the user held a picture, so that their own processor gets each masked one alike.

    Attributes:
        dtype: The name of its type in NumPy or PyTorch.
        channels: Where the axis of channels was, if there was one.
        exif: Those of a PIL image that is not stored upright.
    """

    dtype: str
    channels: Literal["first", "last"] | None
    exif: bytes | None = None


@dataclass(frozen=True, eq=False)
class Picture:
    """What was read from a file, a PIL image, an array or a tensor.

    Attributes:
        values: Shape (height, width, bands), as they were stored.
        white: The value of white, which their type decides: 255 or 65,535. Floats have 1, and so are never rescaled.
        has_alpha: Whether a file or a PIL image says that the last band is opacity. An array cannot say so.
        kind: What it came as, which is what a user's own `processor` gets. A file counts as an image.
        given: Set if the user's processor is to get it just as it came.
    """

    values: np.ndarray
    white: int
    has_alpha: bool = False
    kind: Literal["image", "array", "tensor"] = "image"
    given: Given | None = None

    @property
    def n_bands(self) -> int:
        return self.values.shape[-1]

    def pixels(self) -> np.ndarray:
        """The values as float32, with white at 1."""
        return np.divide(self.values, self.white, dtype=np.float32, order="C")

    def stored(self) -> np.ndarray:
        """A copy of the values in their own type, which blending or masking may have left."""
        if self.white == 1:
            return self.values.astype(np.float32, order="C")
        levels = self.values
        if levels.dtype.kind == "f":
            levels = levels.round()
            levels.clip(0, self.white, out=levels)
        return levels.astype(np.min_scalar_type(self.white), order="C")

    def with_pixels(self, pixels: np.ndarray) -> "Picture":
        """Another picture of this type, from what `pixels` gives."""
        return self._with(pixels * np.float32(self.white))

    def with_opaque_alpha(self) -> "Picture":
        return self._with(np.dstack([self.values, np.full_like(self.values[..., 0], self.white)]))

    def forms(self, drop_alpha: bool = False, preferred: int | None = None) -> Iterator["Picture"]:
        """The same picture with other numbers of bands, starting with the one nearest to what was given.

        Args:
            drop_alpha: Whether what is transparent keeps its colour, and does not become white.
            preferred: A number of bands to start with instead.
        """
        if preferred is not None:
            yield from (form for form in self.forms(drop_alpha) if form.n_bands == preferred)
            yield from (form for form in self.forms(drop_alpha) if form.n_bands != preferred)
        elif self.has_alpha:
            yield from self._with(self.values[..., :-1] if drop_alpha else self._on_white()).forms()
            yield self._with(self.values)
        else:
            yield self
            yield from self._lossless_forms()

    def _lossless_forms(self) -> Iterator["Picture"]:
        values = self.values
        if self.n_bands == 1:
            yield self._with(np.broadcast_to(values, (*values.shape[:2], 3)))
        elif self.n_bands == 3 and (values == values[..., :1]).all():
            yield self._with(values[..., :1])
        elif self.n_bands in (2, 4) and (values[..., -1] == self.white).all():  # An alpha band that hides nothing.
            yield from self._with(values[..., :-1]).forms()

    def _on_white(self) -> np.ndarray:
        opacity = np.divide(self.values[..., -1:], self.white, dtype=np.float32)
        return self.values[..., :-1] * opacity + self.white * (1 - opacity)

    def _with(self, values: np.ndarray) -> "Picture":
        return replace(self, values=values, has_alpha=False)


def from_stored(values: np.ndarray, has_alpha: bool = False) -> Picture:
    """The picture of an array (height, width, bands). Types that have no white keep their values, as floats."""
    check_size(*values.shape[:2])
    if values.dtype.kind == "b":
        return Picture(values.astype(np.uint8) * np.uint8(255), 255, has_alpha)
    if values.dtype.kind == "u" and values.dtype.itemsize <= 2:
        return Picture(values, int(np.iinfo(values.dtype).max), has_alpha)
    if not np.isfinite(values).all():
        raise ValueError("The picture holds NaN or infinite values.")
    return Picture(values, 1, has_alpha)


def check_size(height: int, width: int) -> None:
    if not 0 < height * width <= MAX_PIXELS:
        raise ValueError(f"The picture has {width:,} × {height:,} pixels, and the limit is {MAX_PIXELS:,}. Resize it.")
