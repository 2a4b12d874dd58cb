"""Where a result's players are in its text or its picture."""

import io
from collections.abc import Iterator

import numpy as np

from interplay.core.subsets import Integers
from interplay.results.result import Result


def _owners(result: Result) -> dict[int, int]:
    return {place: player for player, places in enumerate(result.places) for place in places}


def pieces(result: Result) -> Iterator[tuple[str, int | None]]:
    """The text from start to end, in stretches that are a player's or context."""
    owners = _owners(result)
    for number, text in enumerate(result.facts.texts):
        end = 0
        for place, span in enumerate(result.facts.spans):
            if span.text == number and place in owners:
                yield text[end : span.start], None
                yield text[span.start : span.end], owners[place]
                end = span.end
        yield text[end:] + "\n" * (number + 1 < len(result.facts.texts)), None


def picture(result: Result) -> tuple[np.ndarray, Integers]:
    """The pixels, and each one's player or −1."""
    from PIL import Image

    try:
        pixels, labels = (
            np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]))
            for png in (result.facts.picture, result.facts.segments)
        )
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"The result's picture is damaged: {error}") from None
    owners = _owners(result)
    return pixels, np.array([owners.get(place, -1) for place in range(-1, labels.max())])[labels]


def outlines(inside: np.ndarray) -> list[np.ndarray]:
    """The borders of a region, as closed lines of (x, y) with pixel centres at whole numbers."""
    from contourpy import contour_generator

    rows, columns = (np.flatnonzero(inside.any(axis)) for axis in (1, 0))
    if not len(rows):
        return []
    box = np.pad(inside[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], 1)
    return [
        np.asarray(line) + np.array([columns[0] - 1, rows[0] - 1])
        for line in contour_generator(z=box, line_type="Separate").lines(0.5)
    ]
