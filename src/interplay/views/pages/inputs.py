"""A result's input as what it is: a text, a chat, a picture, a grid, or a row of values."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from interplay.core.facts import Grid, Turn
from interplay.core.subsets import Masks
from interplay.results.result import Result
from interplay.views import formatting, layout
from interplay.views.shortening import short_labels

_MAX_FULL_OUTLINE = 60  # A longer outline keeps every second point.
_MAX_ROW_LABELS = 24
_MAX_TICKS = 6
_MAX_TRACE_POINTS = 400
_TRACE_HEIGHT = 0.8  # of a row
_ROW_LABEL_WIDTH = 16
_MAX_SHORT_LENGTH = 400  # An input of this many characters leaves room below it.

Piece = tuple[str, int | None]  # Some text, and its player or None for context.


class Message(NamedTuple):
    """A message of a chat, or a text without a role."""

    role: str
    pieces: list[Piece]


class Shape(NamedTuple):
    """A player's area as an SVG path, and the place for its mark as shares of the width and the height."""

    player: int
    path: str
    x: float
    y: float
    number: str = ""


@dataclass(frozen=True)
class TextView:
    kind: ClassVar[str] = "text"
    messages: list[Message]

    @property
    def is_short(self) -> bool:
        return sum(len(text) for message in self.messages for text, _ in message.pieces) <= _MAX_SHORT_LENGTH


@dataclass(frozen=True)
class RowView:
    """Each cell has a player, its name and its value. `n_left_out` players with smaller totals have no cell."""

    kind: ClassVar[str] = "row"
    cells: list[tuple[int, str, str]]
    n_left_out: int

    @property
    def is_short(self) -> bool:
        return sum(len(name) + len(value) for _, name, value in self.cells) <= _MAX_SHORT_LENGTH


@dataclass(frozen=True)
class PictureView:
    kind: ClassVar[str] = "picture"
    is_short: ClassVar[bool] = False
    source: str  # The PNG in base64.
    width: int
    height: int
    shapes: list[Shape]


@dataclass(frozen=True)
class GridView:
    """The labels of rows and ticks come with their places, as shares of the height or the width."""

    kind: ClassVar[str] = "grid"
    is_short: ClassVar[bool] = False
    width: int
    height: int
    shapes: list[Shape]
    rows: list[tuple[float, str]]
    ticks: list[tuple[float, str]]
    axis: str
    traces: list[str]  # The points of SVG polylines.


def view_of(result: Result, listed: Sequence[int]) -> TextView | RowView | PictureView | GridView:
    """How to show the input. A row has cells for the `listed` players only."""
    facts = result.facts
    if facts.texts:
        return _text(result)
    if facts.picture:
        return _picture(result)
    if facts.grid is not None:
        return _grid(result, facts.grid)
    names = formatting.full_names(result)
    values = facts.values or [""] * len(names)
    cells = [(player, names[player], formatting.printable(values[player])) for player in sorted(listed)]
    return RowView(cells, len(names) - len(cells))


def _text(result: Result) -> TextView:
    pieces = list(layout.text_pieces(result))
    return TextView([_message(turn, pieces) for turn in result.facts.turns] or [Message("", pieces)])


def _message(turn: Turn, pieces: list[Piece]) -> Message:
    if turn.start is None:
        return Message(turn.role, [(turn.text, None)])
    return Message(turn.role, list(_between(pieces, turn.start, turn.start + len(turn.text))))


def _between(pieces: Iterable[Piece], start: int, end: int) -> Iterator[Piece]:
    """What the pieces have of the characters from `start` to `end`."""
    offset = 0
    for text, player in pieces:
        inside = text[max(start - offset, 0) : max(end - offset, 0)]
        offset += len(text)
        if inside:
            yield inside, player


def _picture(result: Result) -> PictureView:
    _, owners = layout.picture(result)
    height, width = owners.shape
    shapes = []
    for player, number in enumerate(layout.region_numbers(result)):
        region = owners == player
        if point := layout.deepest_point(region):
            x, y = point
            shapes.append(Shape(player, _svg_path(region), (x + 0.5) / width, (y + 0.5) / height, number))
    return PictureView(base64.b64encode(result.facts.picture).decode(), width, height, shapes)


def _svg_path(region: Masks) -> str:
    loops = []
    for outline in layout.outlines(region):
        points = outline[::2] if len(outline) > _MAX_FULL_OUTLINE else outline
        # SVG puts a pixel's corner, not its centre, at whole numbers.
        loops.append("M" + " ".join(f"{x + 0.5:g},{y + 0.5:g}" for x, y in points) + "Z")
    return "".join(loops)


def _grid(result: Result, grid: Grid) -> GridView:
    width, height = grid.n_columns, len(grid.rows)
    player_of = layout.player_of_place(result)
    shapes: dict[int, Shape] = {}
    for place, top, bottom, left, right in grid.blocks:
        if place in player_of:
            player = player_of[place]
            shape = shapes.get(player, Shape(player, "", (left + right) / 2 / width, (top + bottom) / 2 / height))
            shapes[player] = shape._replace(path=f"{shape.path}M{left},{top}H{right}V{bottom}H{left}Z")
    rows = [((row + 0.5) / height, label) for row, label in enumerate(short_labels(grid.rows, _ROW_LABEL_WIDTH))]
    ticks = grid.ticks or [(column + 0.5, str(column)) for column in range(width)]
    return GridView(
        width=width,
        height=height,
        shapes=list(shapes.values()),
        rows=rows[:: _stride(height, _MAX_ROW_LABELS)],
        ticks=[
            (place / width, formatting.printable(text)) for place, text in ticks[:: _stride(len(ticks), _MAX_TICKS)]
        ],
        axis=formatting.printable(grid.axis),
        traces=[_trace(values, row, width) for row, values in enumerate(grid.traces) if values],
    )


def _stride(n_items: int, most: int) -> int:
    return -(-n_items // most)


def _trace(trace: Sequence[float], row: int, width: int) -> str:
    values = np.array(trace)
    centred = (values - (values.min() + values.max()) / 2) / (np.ptp(values) or 1)
    places = (np.arange(len(values)) + 0.5) * width / len(values)
    points = np.column_stack([places, row + 0.5 - _TRACE_HEIGHT * centred])
    return " ".join(f"{x:.3f},{y:.3f}" for x, y in points[:: _stride(len(values), _MAX_TRACE_POINTS)])
