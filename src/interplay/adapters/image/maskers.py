"""What stands in for the removed regions of a picture."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from interplay._utils.validation import (
    check_choice,
    import_extra,
)
from interplay.adapters.image import pictures
from interplay.core.imputed_game import Masker, call_seeds
from interplay.core.subsets import Floats, Integers, Masks, runs_of_equal_masks

_DRAWS, _INPAINTED = 16, 48  # pixels along the longer side


class Painter(Masker):
    n_samples = 1

    def __init__(self, pixels: np.ndarray, labels: Integers) -> None:
        self.pixels, self.labels = pixels, labels

    def fill(self, *a: Any) -> None: ...
    @abstractmethod
    def paint(self, hidden: Masks, seeds: Floats) -> np.ndarray:
        """A picture for each row, or one for all. Only its hidden regions are read."""

    def gaps(self, mask: Masks) -> Masks:
        return np.append(mask, False)[self.labels]


class _Mean(Painter):
    name = "the picture's mean colour"

    def __init__(self, pixels: np.ndarray, labels: Integers) -> None:
        self._colour = np.array([[[[pixels[..., channel].mean(dtype=float) for channel in range(3)]]]], np.float32)

    def paint(self, hidden: Masks, seeds: Floats) -> np.ndarray:
        return self._colour


class _Blur(Painter):
    name = "a blurred copy"

    def __init__(self, pixels: np.ndarray, labels: Integers) -> None:
        from scipy.ndimage import gaussian_filter

        small = pictures.at_most(pixels, 256)
        self._blurred = pictures.resized(gaussian_filter(small, max(small.shape) / 20, axes=(0, 1)), pixels.shape)[None]

    def paint(self, hidden: Masks, seeds: Floats) -> np.ndarray:
        return self._blurred


class _Histogram(Painter):
    name, n_samples = "colours drawn from the picture (marginal)", _DRAWS

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.integers(self.labels.size, size=(count, self.labels.max() + 1)).astype(float)

    def paint(self, hidden: Masks, seeds: Floats) -> np.ndarray:
        return self.pixels.reshape(-1, 3)[seeds.astype(np.intp)].take(self.labels, 1)


class _Inpainting(Painter):
    name = "inpainting (conditional)"

    def paint(self, hidden: Masks, seeds: Floats) -> np.ndarray:
        """Biharmonic inpainting is smooth, so little is lost by solving it on a small copy."""
        inpaint = import_extra("skimage.restoration", "image").inpaint_biharmonic
        small, out = pictures.at_most(self.pixels, _INPAINTED), np.empty((len(hidden), *self.pixels.shape), np.float32)
        for rows, mask in runs_of_equal_masks(hidden):
            gaps = pictures.resized(self.gaps(mask)[..., None].astype(np.float32), small.shape)[..., 0] > 0
            if gaps.all() or not gaps.any():
                out[rows] = small.mean((0, 1))
            else:
                out[rows] = pictures.resized(inpaint(small, gaps, channel_axis=-1), self.pixels.shape)
        return out


class _Examples(Painter):
    def __init__(self, examples: Sequence[Any], prepare: Callable[[Any], np.ndarray]) -> None:
        if not len(examples):
            raise ValueError("The imputer is an empty list. It needs at least one picture.")
        self._examples, self._prepare, self._ready = examples, prepare, dict[int, np.ndarray]()
        self.n_samples = min(len(examples), _DRAWS)
        self.name = f"{self.n_samples} of {len(examples):,} other pictures (marginal)"
        self.independent_name = f"draws from {len(examples):,} other pictures (marginal)"

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.integers(len(self._examples), size=(count, 1)).astype(float)

    def draw_for_game(self, rng: np.random.Generator) -> Floats:
        return rng.choice(len(self._examples), (self.n_samples, 1), replace=False).astype(float)

    def paint(self, hidden: Masks, seeds: Floats) -> np.ndarray:
        picks = seeds[:, 0].astype(int).tolist()
        if sum(picture.size for picture in self._ready.values()) > 1 << 26:
            self._ready.clear()
        self._ready |= {pick: self._prepare(self._examples[pick]) for pick in set(picks) - self._ready.keys()}
        return np.stack([self._ready[pick] for pick in picks])


class _Generative(Painter):
    n_samples = _DRAWS

    def __init__(self, imputer: Any, pixels: np.ndarray, labels: Integers) -> None:
        super().__init__(pixels, labels)
        self._imputer, self.name = imputer, f"draws from {type(imputer).__name__}"

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return call_seeds(count, rng)

    def paint(self, hidden: Masks, seeds: Floats) -> np.ndarray:
        out = np.empty((len(hidden), *self.pixels.shape), np.float32)
        for rows, mask in runs_of_equal_masks(hidden):
            seed, count = map(int, seeds[rows.start, :2])
            drawn = np.asarray(
                self._imputer.sample(self.pixels.copy(), self.gaps(mask), count, np.random.default_rng(seed))
            )
            if drawn.shape not in [(count, *self.pixels.shape[:2], channels) for channels in (1, 3)]:
                raise ValueError(f"The imputer must return shape {(count, *self.pixels.shape)}, not {drawn.shape}.")
            out[rows] = drawn[seeds[rows, 2].astype(np.intp)]
        return out


_NAMED: dict[str, type[Painter]] = {"mean": _Mean, "blur": _Blur, "histogram": _Histogram, "inpainting": _Inpainting}


def painter(imputer: Any, pixels: np.ndarray, labels: Integers, prepare: Callable[[Any], np.ndarray]) -> Painter:
    if isinstance(imputer, str):
        check_choice("imputer", imputer, _NAMED)
        return _NAMED[imputer](pixels, labels)
    if hasattr(imputer, "sample"):
        return _Generative(imputer, pixels, labels)
    if hasattr(imputer, "__len__"):
        return _Examples(imputer, prepare)
    raise TypeError(
        "imputer must be a name, a list of pictures, or an object with sample(picture, removed, draws, rng)."
    )
