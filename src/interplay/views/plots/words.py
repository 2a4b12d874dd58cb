"""A text with its interacting words linked."""

from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np
import regex
from matplotlib.patches import Rectangle
from rich.cells import cell_len, chop_cells

from interplay.views import formatting, layout
from interplay.views.plots import canvas

_COLUMNS, _MARGIN, _MOST_LINES = 84, 16, 30
_CELL = 0.602 * canvas.FONT_SIZE / 72  # inches: the width of a character of DejaVu Sans Mono


class _Word(NamedTuple):
    text: str
    start: int
    player: int | None

    @property
    def middle(self) -> float:
        return self.start + cell_len(self.text) / 2


def _lines(result: Any) -> list[list[_Word]]:
    lines, column = [list[_Word]()], 0
    for piece, player in layout.text_pieces(result):
        for run in regex.findall(r"\n|[^\S\n]+|\S+", piece):
            for text in [" "] if run.isspace() else chop_cells(formatting.printable(run), _COLUMNS):
                if (
                    run == "\n"
                    or (column + cell_len(text) > _COLUMNS and text != " " and len(text) > 1)
                    or column > _COLUMNS
                ):
                    lines, column = [*lines, []], 0
                if text != " ":
                    lines[-1].append(_Word(text, column, player))
                column += cell_len(text) if column or text != " " else 0
    return [line for line in lines if line]


def text(result: Any, ax: Any, most: int = 10) -> Any:
    """Below each line, a row for every term that has words in it. A letter follows a term across lines."""
    (listed, left_out), totals, scale = (
        result.listed.largest(most),
        result.player_totals(),
        (result.effect_scale or 1.0),
    )
    every, members = _lines(result), {player for row in listed for player in row.members}
    wanted = sorted(
        range(len(every)),
        key=lambda at: -max((1 + (w.player in members) for w in every[at] if w.player is not None), default=0),
    )
    lines = [every[at] for at in sorted(wanted[:_MOST_LINES])]
    below = [[row for row in listed if any(word.player in row.members for word in line)] for line in lines]
    spanning = [row for row in listed if sum(row in found for found in below) > 1]
    height = sum(1.7 + len(found) for found in below)
    columns = max(max(line[-1].start + cell_len(line[-1].text) for line in lines) + 2, 50)
    given, ax = ax, canvas.axes_or_new(ax, (columns + _MARGIN) * _CELL + 0.15, 1.15 * canvas.LINE_HEIGHT * height + 1.1)
    size: float = canvas.FONT_SIZE
    if given is not None:
        box = ax.get_window_extent()
        size *= min(
            box.width / ax.figure.dpi / (columns + _MARGIN) / _CELL,
            box.height / ax.figure.dpi / height / canvas.LINE_HEIGHT,
            1.3,
        )
    style, y = canvas.font(result.facts.texts, "DejaVu Sans Mono", size), 0.0
    for line, found in zip(lines, below, strict=True):
        y += 1.2
        for word in line:
            ax.text(
                word.middle, y, canvas.literal(word.text), ha="center", va="center_baseline", in_layout=False, **style
            )
            if word.player is not None:
                share, end = totals[word.player] / (np.abs(totals).max() or 1), word.start + cell_len(word.text)
                ax.add_patch(
                    Rectangle(
                        (word.start - 0.1, y - 0.5),
                        end - word.start + 0.2,
                        1,
                        color=canvas.DIVERGING(0.5 + share / 4),
                        linewidth=0,
                    )
                )
                if abs(share) > 0.05:
                    ax.plot(
                        [word.start, end],
                        [y + 0.5] * 2,
                        "-" if share > 0 else ":",
                        color=canvas.colour(share),
                        linewidth=1.3,
                    )
        top, y = y + 0.6, y + 0.3
        for row in found:
            y += 1
            xs, colour = [word.middle for word in line if word.player in row.members], canvas.colour(row.effect)
            letter = ascii_uppercase[spanning.index(row) % 26] if row in spanning else " "
            holding = [other for other, rows_below in zip(lines, below, strict=True) if row in rows_below]
            reach = [min(xs) if line is holding[0] else 0, max(xs) if line is holding[-1] else columns]
            ax.vlines(xs, top, y, color="#dddddd", linewidth=0.6, zorder=0)
            ax.plot(reach, [y, y], "--" if row.kind == "or" else "-", color=colour, linewidth=1.2)
            ax.plot(
                xs,
                [y] * len(xs),
                "o" if row.kind == "or" else "s",
                color=colour,
                markersize=size / 9 * (3 + 4 * abs(row.effect) / scale),
            )
            ax.text(
                -1,
                y,
                f"{letter} {formatting.signed(row.effect, scale)} {row.joiner:3}",
                ha="right",
                va="center",
                in_layout=False,
                **style,
            )
        y += 0.2
    ax.set(xlim=(-_MARGIN, columns), ylim=(height + 0.5, 0))
    ax.set_axis_off()
    notes = [
        canvas.omitted(left_out),
        formatting.count(len(every) - len(lines), "line") + " left out" if len(every) > len(lines) else "",
    ]
    canvas.result_title(ax, result, "; ".join(filter(None, ["underlined by total: solid +, dotted −", *notes])))
    return ax
