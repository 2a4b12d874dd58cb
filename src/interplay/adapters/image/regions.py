"""Cutting a picture into the regions that are its players.

Labels have shape (height, width), and hold each pixel's player, or −1 for context.
"""

from collections import Counter
from numbers import Integral
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from interplay._utils.extras import import_extra
from interplay._utils.validation import check_int
from interplay.adapters.image.pixels import as_colours, resized, shrink_to, stretched
from interplay.core.game import MAX_PLAYERS
from interplay.core.subsets import Integers, Masks

# Superpixels are found on a copy with at most this many pixels along its longer side, which is faster.
_SLIC_SIDE = 320
# How far SLIC prefers compact regions to ones that follow the colours.
_SLIC_COMPACTNESS = 20
# SLIC first blurs by one pixel. A picture with a side shorter than this is blurred less, in proportion.
_SLIC_FULL_BLUR_SIDE = 200
# The lightness of CIELAB, in which SLIC compares colours, runs to this. Other bands run to 1.
_LAB_RANGE = 100

_POSITION_NAMES = [
    ["top left", "top", "top right"],
    ["left", "centre", "right"],
    ["bottom left", "bottom", "bottom right"],
]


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
    small = shrink_to(pixels, _SLIC_SIDE)
    blur = min(height, width, _SLIC_FULL_BLUR_SIDE) / _SLIC_FULL_BLUR_SIDE
    if small.shape[-1] in (1, 3):
        labels = slic(as_colours(small), n_segments, compactness=_SLIC_COMPACTNESS, sigma=blur)
    else:  # Every band counts alike, whatever its unit.
        bands = stretched(small, axis=(0, 1))
        compactness = np.sqrt(bands.shape[-1]) * _SLIC_COMPACTNESS / _LAB_RANGE
        labels = slic(bands, n_segments, compactness=compactness, sigma=blur)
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
    """For each region, where its centre lies in words, such as "top left". Where several share it, figures follow."""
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
    centres = list(zip(y_sums[1:] / sizes[1:], x_sums[1:] / sizes[1:], strict=True))
    names = [_POSITION_NAMES[int(3 * down)][int(3 * across)] for down, across in centres]
    n_sharing = Counter(names)
    return tuple(
        name if n_sharing[name] == 1 else f"{name} (x {100 * across:.0f} %, y {100 * down:.0f} %)"
        for name, (down, across) in zip(names, centres, strict=True)
    )


def over_pixels(chosen: Masks, labels: Integers, context: bool) -> Masks:
    """Turn a mask, or several, over regions into one over pixels, in which the context has the value `context`."""
    return with_context(chosen, context)[..., labels]


def combine(kept: Masks, labels: Integers, pixels: np.ndarray, stand_ins: np.ndarray) -> np.ndarray:
    """For each mask, the pixels where its regions are kept, and else the stand-ins (masks, height, width, bands)."""
    # Broadcasting along the few bands, or from one pixel to the next, takes several times as long as these copies.
    chosen = with_context(kept, True)[..., None].repeat(pixels.shape[-1], -1).take(labels, 1)
    if stand_ins.ndim == chosen.ndim and stand_ins.shape[2] == 1:
        stand_ins = stand_ins.repeat(labels.shape[1], 2)
    return np.where(chosen, pixels, stand_ins)


def with_context(chosen: Masks, context: bool) -> Masks:
    """One more column, which the label −1 indexes."""
    return np.concatenate([chosen, np.full((*chosen.shape[:-1], 1), context)], -1)
