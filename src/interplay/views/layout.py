"""Where a result's players are in its text or its picture."""

import io
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from interplay.core.subsets import Floats, Integers, Masks
from interplay.results.result import Result
from interplay.views import formatting

_CONTEXT = -1  # The owner of a pixel that belongs to no player.


def player_of_place(result: Result) -> dict[int, int]:
    """The player of each of the input's own places. Those that a focus left as context have none."""
    return {place: player for player, places in enumerate(result.places) for place in places}


def text_pieces(result: Result) -> Iterator[tuple[str, int | None]]:
    """The texts from start to end, in pieces, each with its player or None for context. A newline parts two texts.

    Neighbouring words of one player are one piece, with the spaces and the punctuation between them.
    """
    for player, pieces in groupby(_words_and_gaps(result), key=lambda piece: piece[1]):
        yield "".join(text for text, _ in pieces), player


def _words_and_gaps(result: Result) -> Iterator[tuple[str, int | None]]:
    player_of = player_of_place(result)
    texts = result.facts.texts
    for number, text in enumerate(texts):
        end = 0
        for place, span in enumerate(result.facts.spans):
            if span.text == number and place in player_of:
                player = player_of[place]
                gap = text[end : span.start]
                goes_on = end > 0 and player_of.get(place - 1) == player and not any(map(str.isalnum, gap))
                yield gap, player if goes_on else None
                yield text[span.start : span.end], player
                end = span.end
        separator = "\n" if number + 1 < len(texts) else ""
        yield text[end:] + separator, None


def picture(result: Result) -> tuple[np.ndarray, Integers]:
    """The pixels, and the owner of each: its player, or −1 for context."""
    pixels = _decode_png(result.facts.picture)
    segments = _decode_png(result.facts.segments)
    player_of = player_of_place(result)
    # Segment 0 is context, and segment k is the place k − 1.
    owners = [_CONTEXT] + [player_of.get(place, _CONTEXT) for place in range(segments.max())]
    return pixels, np.array(owners)[segments]


def _decode_png(content: bytes) -> np.ndarray:
    from PIL import Image

    try:
        return np.asarray(Image.open(io.BytesIO(content), formats=["PNG"]))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"The result's picture is damaged: {error}") from None


def region_numbers(result: Result) -> list[str]:
    """What stands in each player's region: its name, of which "region 7" needs only the 7."""
    return [name.removeprefix("region ") for name in formatting.names(result)]


def deepest_point(region: Masks) -> tuple[int, int] | None:
    """The (x, y) that lies furthest from the region's border, or None if the thumbnail has no pixel of it."""
    from scipy.ndimage import distance_transform_edt

    if not region.any():
        return None
    # With a margin, the edge of the picture counts as a border too.
    depths = distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]
    ys, xs = np.nonzero(depths == depths.max())  # In a rectangle they form a line, whose middle is wanted.
    return int(xs[len(xs) // 2]), int(ys[len(ys) // 2])


def outlines(region: Masks) -> list[Floats]:
    """The borders of a region, as closed lines of (x, y) with pixel centres at whole numbers."""
    from contourpy import contour_generator

    rows = np.flatnonzero(region.any(axis=1))
    columns = np.flatnonzero(region.any(axis=0))
    if not len(rows):
        return []
    # Tracing only the bounding box is quicker, and a margin of one pixel closes the lines.
    box = np.pad(region[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], 1)
    corner = np.array([columns[0] - 1, rows[0] - 1])
    return [np.asarray(line) + corner for line in contour_generator(z=box, line_type="Separate").lines(0.5)]
